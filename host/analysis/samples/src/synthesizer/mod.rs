//! Walks windows, and makes the samples that `--itrace` asks for.
//!
//! The state that lasts from window to window is here. The walk through one window is in `walk`,
//! and has its methods in `flow`, `events`, `declared` and `errors` too, by what they make samples
//! of.

mod declared;
mod errors;
mod events;
mod flow;
mod walk;
mod with_calls;

pub use with_calls::SampleAndCallSink;

use crate::cycles::{Accuracy, Counters};
use crate::event_list::EventList;
use crate::history::{History, SampleHistory};
use crate::instructions::InstructionCache;
use crate::itrace::{Itrace, Period};
use crate::period::Sampler;
use crate::recorded::CounterValues;
use crate::sample::Address;
use crate::sink::SampleSink;
use declared::DeclaredState;
use ptframe_engine::{Decoding, Order, Window};
use ptframe_perf_data::sample_type;
use ptframe_sdk::{Description, branch, wants};
use rustc_hash::FxHashMap;
use std::io;
use walk::Walk;

/// Turns decoded trace and records into samples.
pub struct Synthesizer<'a> {
    decoding: &'a Decoding<'a>,
    itrace: &'a Itrace,
    events: &'a EventList,
    /// A branch gives a sample if it has one of these flags.
    wanted_branches: u32,
    /// The sampling period, or `None` if neither instructions nor cycles are sampled.
    period: Option<Period>,
    /// Whether the end of each trace gives an instruction sample too.
    samples_trace_ends: bool,
    /// `None` if cycles are not counted.
    accuracy: Option<Accuracy>,
    streams: Vec<StreamState>,
    instructions: InstructionCache,
    /// Whether each address that has had a sample is in the selected binaries and symbols.
    selected_addresses: FxHashMap<Address, bool>,
    /// How many samples `--itrace=s` has left out.
    skipped: u64,
    history: Option<Box<History<'a>>>,
    sample_history: SampleHistory,
    counter_values: CounterValues,
    declared: DeclaredState,
}

/// What is counted for each stream separately, as perf does for each queue.
#[derive(Clone)]
struct StreamState {
    sampler: Sampler,
    counters: Counters,
    instructions_at_last_sample: u64,
}

impl<'a> Synthesizer<'a> {
    /// Starts at the beginning of the trace. `events` must have been made from the same `itrace`.
    pub fn new(decoding: &'a Decoding<'a>, itrace: &'a Itrace, events: &'a EventList) -> Self {
        let period = itrace.period_in(decoding);
        let uses_period = events.instructions.is_some() || events.cycles.is_some();
        let stream = StreamState {
            sampler: Sampler::new(period),
            counters: Counters::default(),
            instructions_at_last_sample: 0,
        };
        let keeps_history =
            itrace.needs_history() && decoding.instance().is_some() && decoding.has_flow();
        let quirks = decoding.recording().format().quirks;
        Synthesizer {
            decoding,
            itrace,
            events,
            wanted_branches: wanted_branches(itrace),
            period: uses_period.then_some(period),
            samples_trace_ends: itrace.last_branches && quirks.last_branches_end_with_trace,
            accuracy: cycle_accuracy(decoding, itrace),
            streams: vec![stream; decoding.streams().len()],
            instructions: InstructionCache::default(),
            selected_addresses: FxHashMap::default(),
            skipped: 0,
            history: keeps_history.then(|| Box::new(History::new(decoding, itrace))),
            sample_history: SampleHistory::default(),
            counter_values: CounterValues::default(),
            declared: DeclaredState::new(decoding, itrace, &events.declared),
        }
    }

    /// Whether a window's samples depend on the windows before it. If so, one synthesizer must see
    /// them all in order.
    pub fn is_stateful(&self) -> bool {
        let skips_instructions = self
            .period
            .is_some_and(|period| period != Period::Instructions(1));
        let reads_counters = self
            .events
            .attrs
            .iter()
            .any(|attr| attr.samples(sample_type::READ));
        skips_instructions
            || self.events.declared.iter().any(|event| event.period != 1)
            || reads_counters
            || self.accuracy.is_some()
            || self.itrace.skip != 0
            || self.history.is_some()
    }

    /// Hands the samples of one window to `sink`.
    pub fn walk<S: SampleSink>(&mut self, window: &Window, sink: &mut S) -> Result<(), S::Stop> {
        window.walk(Order::Time, &mut Walk::new(self, window.table(), sink))
    }

    /// Decodes the trace, and hands all samples to `sink`.
    pub fn run<S>(mut self, sink: &mut S) -> Result<(), S::Stop>
    where
        S: SampleSink<Stop: From<io::Error> + Send> + Send,
    {
        self.decoding.in_order(|window| self.walk(window, sink))
    }
}

/// The flags of which a branch needs one to give a sample.
fn wanted_branches(itrace: &Itrace) -> u32 {
    let mut flags = 0;
    if itrace.calls {
        flags |= branch::CALL | branch::ASYNC | branch::TRACE_END;
    }
    if itrace.returns {
        flags |= branch::RETURN | branch::TRACE_BEGIN;
    }
    if itrace.branches && flags == 0 {
        branch::TAKEN
    } else {
        flags
    }
}

fn cycle_accuracy(decoding: &Decoding, itrace: &Itrace) -> Option<Accuracy> {
    if decoding.settings().wants & wants::CYCLES == 0 {
        None
    } else if itrace.approximate_ipc {
        Some(Accuracy::Approximate)
    } else if decoding.description().flags & Description::CYCLE_ACCURATE != 0 {
        Some(Accuracy::Exact)
    } else {
        Some(Accuracy::Estimated)
    }
}
