//! Samples that stand for a plugin's event or for a record.

use super::{Synthesizer, Walk};
use crate::recorded::Parts;
use crate::{Address, Sample, SampleSink};
use ptframe_engine::{At, Event};
use ptframe_perf_data::PerfData;

impl<'w, S: SampleSink> Walk<'w, '_, S> {
    /// The sample that stands for a plugin's event.
    pub(super) fn sample_of<'e>(&self, index: usize, at: &At, event: &'e Event) -> Sample<'e>
    where
        'w: 'e,
    {
        Sample {
            ip: Address::new(event.address, event.space),
            addr: Address::new(event.target, event.space),
            flags: event.flags,
            cause: Some(event),
            ..self.blank(index, at.actor, at.time)
        }
    }

    pub(super) fn lone_instruction(&mut self, at: &At, event: &Event) {
        let sample = Sample {
            isa: event.values[0] as u8,
            ..self.sample_of(0, at, event)
        };
        self.stream(at).counters.instructions += 1;
        self.instruction_and_cycles(at, sample);
    }

    pub(super) fn hardware_sample(&mut self, at: &At, event: &Event) {
        let index = event.values[0] as usize;
        if !self.state.itrace.hardware_samples
            || index >= self.state.events.recorded
            || self.skips()
        {
            return;
        }
        let (time, mut parts) = Parts::of_event(event);
        let attr = &self.state.events.attrs[index];
        // The hardware writes all registers, and the event says which were asked for.
        if let Some(registers) = &mut parts.extras.interrupt_registers {
            registers.values.retain(|&(number, _)| {
                attr.sample_regs_intr.checked_shr(number).unwrap_or(0) & 1 != 0
            });
            registers.values.sort_unstable();
        }
        let period = if attr.has_flag(ptframe_perf_data::attr_flag::FREQ) {
            0
        } else {
            attr.sample_period
        };
        let time = time.map_or_else(
            || self.nanoseconds(at.time),
            |ticks| self.state.decoding.timing().nanoseconds(ticks),
        );
        self.deliver(
            at,
            &parts.lend_to(Sample {
                period,
                time,
                ..self.sample_of(index, at, event)
            }),
        );
    }

    pub(super) fn recorded_sample(
        &mut self,
        data: &PerfData,
        index: usize,
        recorded: &ptframe_perf_data::Sample,
    ) {
        let Synthesizer {
            decoding,
            itrace,
            history,
            readings,
            ..
        } = self.state;
        let shares = readings.shares(data, recorded);
        let (actor, mut parts) = Parts::of_record(decoding.recording(), index, recorded);
        let (mut sample, filter) = (
            Sample::new(0, &actor, recorded.origin.time.unwrap_or(0)),
            &decoding.settings().filter,
        );
        if !filter.shows_actor(&actor) || !filter.shows_time(sample.time) {
            return;
        }
        if let Some(history) = history {
            let (thread, ip) = (history.thread_of(&actor), parts.ip.unwrap_or(Address::NONE));
            sample.depth = history.depth(thread);
            if itrace.add_chains {
                parts
                    .chain
                    .get_or_insert_with(|| history.late_chain(thread, ip));
            }
            if itrace.add_last_branches {
                parts
                    .branches
                    .get_or_insert_with(|| history.late_branches(thread, ip, self.edge_table));
            }
        }
        for (event, period) in shares {
            self.sink.sample(&parts.lend_to(Sample {
                event,
                period,
                ..sample
            }));
        }
    }
}
