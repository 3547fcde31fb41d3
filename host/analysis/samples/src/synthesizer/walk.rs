//! The walk through one window, and the way that every sample takes to the sink.

use super::{StreamState, Synthesizer};
use crate::cycles::SampleKind;
use crate::sample::{Address, Ipc, Sample};
use crate::sink::{SampleSink, Stamp};
use ptframe_engine::{At, Consumer, EdgeTable, Event, Gap, RealAddresses};
use ptframe_perf_data::{Record, kind};
use ptframe_sdk::abi::token;
use ptframe_sdk::{branch, event};

/// Past this many, the answers about addresses are forgotten, which keeps memory flat.
const MAX_SELECTED_ADDRESSES: usize = 1 << 20;

/// Makes the samples of one window.
pub(super) struct Walk<'w, 'a, S> {
    pub state: &'w mut Synthesizer<'a>,
    pub table: &'w EdgeTable,
    pub sink: &'w mut S,
    /// The event of branches, if a step gives the same samples whenever it runs.
    repeated_event: Option<usize>,
}

impl<'w, 'a, S: SampleSink> Walk<'w, 'a, S> {
    pub fn new(state: &'w mut Synthesizer<'a>, table: &'w EdgeTable, sink: &'w mut S) -> Self {
        let has_only_branches =
            state.period.is_none() && !state.is_stateful() && !state.itrace.runs;
        let repeated_event = if has_only_branches {
            state.events.branches
        } else {
            None
        };
        Walk {
            state,
            table,
            sink,
            repeated_event,
        }
    }

    /// A sample with only its event, its thread and its time.
    #[inline]
    pub fn blank_sample(&self, event: usize, at: &At, ticks: u64) -> Sample<'w> {
        let time = self.state.decoding.timing().sample_time(ticks);
        Sample {
            thread_id: Some(at.thread),
            ..Sample::new(event, self.table.thread(at.thread), time)
        }
    }

    #[inline]
    pub fn stream(&mut self, at: &At) -> &mut StreamState {
        &mut self.state.streams[at.stream as usize]
    }

    /// Counts a sample against `--itrace=s`, and says whether it is left out.
    #[inline]
    pub fn skip_sample(&mut self) -> bool {
        let skips = self.state.skipped < self.state.itrace.skip;
        self.state.skipped += u64::from(skips);
        skips
    }

    #[inline]
    pub fn ipc(&mut self, at: &At, kind: SampleKind) -> Option<Ipc> {
        let accuracy = self.state.accuracy?;
        self.stream(at).counters.report(kind, accuracy)
    }

    /// Takes a sample from the trace. `is_selected` says whether its thread and time are.
    #[inline]
    pub fn deliver(&mut self, sample: &Sample, is_selected: bool) -> Result<(), S::Stop> {
        if !is_selected || !self.state.decoding.selection().has_level(sample.level) {
            return Ok(());
        }
        let needs_real_addresses = !S::TAKES_RELOCATED && sample.thread.family.is_some();
        if self.state.history.is_some() || needs_real_addresses {
            return self.complete_and_deliver(sample);
        }
        let is_at_selected_address = self.selects_address(sample.ip);
        send(self.sink, sample, is_at_selected_address)
    }

    /// Gives a sample its real addresses and its thread's history, as far as they are needed.
    #[inline(never)]
    fn complete_and_deliver(&mut self, sample: &Sample) -> Result<(), S::Stop> {
        let is_at_selected_address = self.selects_address(sample.ip);
        let real = RealAddresses::of(self.state.decoding.session(), sample.thread);
        let Synthesizer {
            history,
            sample_history,
            itrace,
            events,
            ..
        } = self.state;
        let mut sample = *sample;
        if !S::TAKES_RELOCATED {
            sample.ip = sample.ip.in_thread(real);
            sample.addr = sample.addr.in_thread(real);
        }
        if let Some(history) = history {
            // An event's thread need not be that of the last edge.
            let is_of_event = sample.details.is_some();
            let thread = if is_of_event {
                history.thread_of(sample.thread)
            } else {
                Some(history.current())
            };
            sample.depth = history.depth(thread);
            if Some(sample.event) != events.branches {
                history.at_sample(
                    thread,
                    sample.ip.in_thread(real),
                    self.table,
                    sample_history,
                );
                sample.chain = itrace.chains.then_some(&sample_history.chain);
                if itrace.last_branches {
                    sample.branches.get_or_insert(&sample_history.branches);
                }
            }
        }
        send(self.sink, &sample, is_at_selected_address)
    }

    /// Whether an address is in the selected binaries and symbols.
    #[inline]
    pub fn selects_address(&mut self, address: Address) -> bool {
        !self.state.decoding.selection().filters_addresses() || self.look_up_address(address)
    }

    fn look_up_address(&mut self, address: Address) -> bool {
        let Synthesizer {
            decoding,
            selected_addresses,
            ..
        } = self.state;
        if selected_addresses.len() > MAX_SELECTED_ADDRESSES {
            selected_addresses.clear();
        }
        let ask = || {
            decoding
                .selection()
                .has_address(decoding.session(), address.space, address.value)
        };
        *selected_addresses.entry(address).or_insert_with(ask)
    }

    /// Tells the sink which edges of a step gave samples, so that it can repeat them by itself.
    fn offer_to_keep(&mut self, number: u32, event: usize) {
        let table = self.table;
        let edges = table.edges_of(table.step(number));
        if edges
            .iter()
            .any(|&id| self.crosses_machines(table.edge(id)))
        {
            return;
        }
        let wanted = self.state.wanted_branches;
        let gave_sample = |&id: &_| {
            super::flow::gives_sample(table.edge(id), wanted) && table.edge_selection(id).branch
        };
        self.sink
            .keep_step(number, event, edges.iter().copied().filter(gave_sample));
    }
}

/// Hands a sample whose thread and time are selected to the sink.
#[inline]
pub(super) fn send<S: SampleSink>(
    sink: &mut S,
    sample: &Sample,
    is_at_selected_address: bool,
) -> Result<(), S::Stop> {
    if is_at_selected_address {
        sink.sample(sample)
    } else {
        sink.sample_elsewhere(sample)
    }
}

impl<S: SampleSink> Consumer for Walk<'_, '_, S> {
    type Stop = S::Stop;

    #[inline]
    fn steps(&mut self, at: &At, tokens: &[u32]) -> Result<usize, S::Stop> {
        let Some(event) = self.repeated_event else {
            return Ok(0);
        };
        if at.is_selected() {
            let stamp = Stamp {
                event,
                thread: self.table.thread(at.thread),
                thread_id: at.thread,
                time: self.state.decoding.timing().sample_time(at.time),
            };
            return self.sink.repeat_steps(tokens, &stamp);
        }
        // A way into a guest or out of it also gives a sample in the guest's thread.
        if at.time_is_selected && self.table.has_edge_with(branch::VM_ENTRY | branch::VM_EXIT) {
            return Ok(0);
        }
        Ok(tokens
            .iter()
            .take_while(|&word| word & token::KIND == token::STEP)
            .count())
    }

    #[inline]
    fn step(&mut self, at: &At, number: u32) -> Result<(), S::Stop> {
        self.sample_step(at, number)?;
        if let Some(event) = self.repeated_event
            && at.is_selected()
        {
            self.offer_to_keep(number, event);
        }
        Ok(())
    }

    fn event(&mut self, at: &At, event: &Event) -> Result<(), S::Stop> {
        match event.kind {
            event::CLOCK => self.clock(at, event.values[0]),
            event::RESTART => {
                if let Some(history) = &mut self.state.history {
                    history.restart(self.table.thread(at.thread), at.stream);
                }
                self.stream(at).sampler.trace_ended();
                let is_counted_elsewhere = event.values[0] != 0;
                if !is_counted_elsewhere {
                    self.report_restart(at)?;
                }
            }
            event::LOG => self.sink.log(&event.data)?,
            event::INSTRUCTION => self.instruction_without_flow(at, event)?,
            event::SAMPLE => self.hardware_sample(at, event)?,
            _ => self.event_sample(at, event)?,
        }
        Ok(())
    }

    #[inline]
    fn sample(&mut self, at: &At, sample: &ptframe_sdk::Sample) -> Result<(), S::Stop> {
        self.declared_samples(at, sample)
    }

    fn gap(&mut self, gap: &Gap) -> Result<(), S::Stop> {
        if let Some(history) = &mut self.state.history {
            history.gap(gap);
        }
        self.report_gap(gap)
    }

    fn gap_record(&mut self, gap: &Gap) -> Result<(), S::Stop> {
        self.report_gap(gap)
    }

    fn record(&mut self, index: usize) -> Result<(), S::Stop> {
        let Some(data) = self.state.decoding.recording().perf_data() else {
            return Ok(());
        };
        if let Some(history) = &mut self.state.history {
            history.record(self.state.decoding.recording(), index);
        }
        let record = data.records()[index];
        match record.kind {
            kind::SAMPLE => match data.parse(record) {
                Ok(Record::Sample(recorded)) => self.recorded_sample(data, index, &recorded),
                _ => Ok(()),
            },
            kind::AUX | kind::AUXTRACE_ERROR => Ok(()),
            _ => self.sink.sideband(index),
        }
    }

    #[inline]
    fn cycles(&mut self, at: &At, count: u64) {
        self.stream(at).counters.add_pending(count);
    }

    #[inline]
    fn clock(&mut self, at: &At, ticks: u64) {
        self.stream(at).sampler.set_clock(ticks);
    }
}
