//! Samples that stand for a plugin's event or for a record.

use super::Synthesizer;
use super::walk::{Walk, send};
use crate::details::Details;
use crate::event_list::SYNTHETIC_TYPE;
use crate::recorded::OwnedParts;
use crate::sample::{Address, Sample};
use crate::sink::SampleSink;
use ptframe_engine::{At, Event};
use ptframe_perf_data::{PerfData, attr_flag};
use ptframe_sdk::event;

impl<'w, S: SampleSink> Walk<'w, '_, S> {
    /// The sample that stands for a plugin's event. `index` is its place in the list of events.
    fn sample_of(&self, index: usize, at: &At, event: &Event) -> Sample<'w> {
        Sample {
            ip: Address::new(event.address, event.space),
            addr: Address::new(event.target, event.space),
            flags: event.flags,
            details: Some(&Details::Nothing),
            ..self.blank_sample(index, at, at.time)
        }
    }

    /// Delivers an event such as a PTWRITE, a sleep or a transaction.
    pub(super) fn event_sample(&mut self, at: &At, event: &Event) -> Result<(), S::Stop> {
        let Some(index) = self.state.events.of_kind(event.kind) else {
            return Ok(());
        };
        // A frequency is not skipped, because it holds for the samples that follow.
        if event.kind != event::FREQUENCY && self.skip_sample() {
            return Ok(());
        }
        let details = Details::of(event);
        let sample = Sample {
            details: Some(&details),
            ..self.sample_of(index, at, event)
        };
        self.deliver(&sample, at.is_selected())
    }

    /// Delivers an instruction that a quick decode has found without following the flow.
    pub(super) fn instruction_without_flow(
        &mut self,
        at: &At,
        event: &Event,
    ) -> Result<(), S::Stop> {
        let sample = Sample {
            isa: event.values[0] as u8,
            ..self.sample_of(0, at, event)
        };
        self.stream(at).counters.instructions += 1;
        self.instruction_and_cycles(at, sample, at.is_selected())
    }

    /// Delivers a sample that the hardware wrote into the trace, as PEBS does.
    pub(super) fn hardware_sample(&mut self, at: &At, event: &Event) -> Result<(), S::Stop> {
        let index = event.values[0] as usize;
        if !self.state.itrace.hardware_samples
            || index >= self.state.events.recorded
            || self.skip_sample()
        {
            return Ok(());
        }
        let decoding = self.state.decoding;
        let attr = &self.state.events.attrs[index];
        let (own_ticks, mut parts) = OwnedParts::of_event(event);
        // The hardware writes all registers, and the event says which were asked for.
        if let Some(registers) = &mut parts.extras.interrupt_registers {
            let was_asked_for =
                |number| attr.sample_regs_intr.checked_shr(number).unwrap_or(0) & 1 != 0;
            registers
                .values
                .retain(|&(number, _)| was_asked_for(number));
            registers.values.sort_unstable();
        }
        let mut sample = self.sample_of(index, at, event);
        sample.period = if attr.has_flag(attr_flag::FREQ) {
            0
        } else {
            attr.sample_period
        };
        let mut time_is_selected = at.time_is_selected;
        if let Some(ticks) = own_ticks {
            sample.time = decoding.timing().nanoseconds(ticks);
            time_is_selected = decoding.selection().has_time(sample.time);
        }
        self.deliver(
            &parts.lend_to(sample),
            at.thread_is_selected && time_is_selected,
        )
    }

    /// Delivers the sample that is the record at `index`.
    pub(super) fn recorded_sample(
        &mut self,
        data: &PerfData,
        index: usize,
        recorded: &ptframe_perf_data::Sample,
    ) -> Result<(), S::Stop> {
        let Synthesizer {
            decoding,
            itrace,
            history,
            counter_values,
            ..
        } = self.state;
        let periods = counter_values.periods(data, recorded);
        let Some((thread, mut parts)) = OwnedParts::of_selected_record(decoding, index, recorded)
        else {
            return Ok(());
        };
        let ip = parts.ip.unwrap_or(Address::NONE);
        let mut sample = Sample::new(0, &thread, recorded.origin.time.unwrap_or(0));
        if let Some(history) = history {
            let thread = history.thread_of(&thread);
            sample.depth = history.depth(thread);
            if itrace.add_chains {
                parts
                    .chain
                    .get_or_insert_with(|| history.chain_for_recorded(thread, ip));
            }
            if itrace.add_last_branches {
                parts
                    .branches
                    .get_or_insert_with(|| history.branches_for_recorded(thread, ip, self.table));
            }
        }
        let is_at_selected_address = self.selects_address(ip);
        for (event, period) in periods {
            // An earlier `inject` may have made it of an event in the trace.
            let attr = &self.state.events.attrs[event];
            let is_synthetic = attr.kind == SYNTHETIC_TYPE;
            let details = if is_synthetic {
                Details::from_raw(attr.config, parts.extras.raw)
            } else {
                None
            };
            let sample = Sample {
                event,
                period,
                details: details.as_ref(),
                ..sample
            };
            send(self.sink, &parts.lend_to(sample), is_at_selected_address)?;
        }
        Ok(())
    }
}
