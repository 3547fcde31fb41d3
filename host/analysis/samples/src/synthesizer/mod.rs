//! Walks a window, and makes the samples that `--itrace` asks for.

mod errors;
mod events;
mod flow;

use crate::cycles::{Accuracy, Counters, Reader};
use crate::history::{History, Past};
use crate::instructions::Instructions;
use crate::period::Sampler;
use crate::recorded::Readings;
use crate::{EventList, Ipc, Itrace, Period, Sample, SampleSink, Stamp};
use ptframe_engine::{At, Decoding, EdgeTable, Event, Order, ThreadContextId, Visitor, Window};
use ptframe_perf_data::{AuxtraceError, Record, aux_flag, kind, sample_type};
use ptframe_sdk::abi::token;
use ptframe_sdk::{Description, Edge, branch, error, event, wants};

pub struct Synthesizer<'a> {
    decoding: &'a Decoding<'a>,
    itrace: &'a Itrace,
    events: &'a EventList,
    /// A branch gives a sample if it has one of these flags.
    wanted_branches: u32,
    /// `None` if neither instructions nor cycles are sampled.
    period: Option<Period>,
    /// `None` if cycles are not counted.
    accuracy: Option<Accuracy>,
    /// The one time that samples show when the trace's clock is not the kernel's.
    fixed_time: Option<u64>,
    streams: Vec<StreamState>,
    /// Whether the filter lets each actor through.
    shown: Vec<bool>,
    instructions: Instructions,
    skipped: u64,
    history: Option<Box<History<'a>>>,
    past: Past,
    readings: Readings,
}

#[derive(Clone)]
struct StreamState {
    sampler: Sampler,
    counters: Counters,
    instructions_at_last_sample: u64,
}

impl<'a> Synthesizer<'a> {
    pub fn new(decoding: &'a Decoding<'a>, itrace: &'a Itrace, events: &'a EventList) -> Self {
        let when = |wanted: bool, flags: u32| if wanted { flags } else { 0 };
        let wanted_branches = when(
            itrace.calls,
            branch::CALL | branch::ASYNC | branch::TRACE_END,
        ) | when(itrace.returns, branch::RETURN | branch::TRACE_BEGIN)
            | when(
                itrace.branches && !itrace.calls && !itrace.returns,
                branch::TAKEN,
            );
        let accuracy = match decoding.description().flags & Description::CYCLE_ACCURATE {
            _ if itrace.approximate_ipc => Accuracy::Approximate,
            0 => Accuracy::Estimated,
            _ => Accuracy::Exact,
        };
        let last_aux_record = || {
            decoding
                .recording()
                .records()
                .iter()
                .rev()
                .find(|record| record.kind == kind::AUX)
        };
        let timing = decoding.timing();
        let period = itrace.period_in(decoding);
        let stream = StreamState {
            sampler: Sampler::new(period),
            counters: Counters::default(),
            instructions_at_last_sample: 0,
        };
        Synthesizer {
            decoding,
            itrace,
            events,
            wanted_branches,
            period: events.instructions.or(events.cycles).map(|_| period),
            accuracy: (decoding.settings().wants & wants::CYCLES != 0).then_some(accuracy),
            fixed_time: match (timing.orders_streams, timing.matches_records) {
                (true, true) => None,
                (true, false) => Some(last_aux_record().map_or(0, |record| record.time)),
                (false, _) => Some(0),
            },
            streams: vec![stream; decoding.streams().len()],
            shown: Vec::new(),
            instructions: Instructions::default(),
            skipped: 0,
            history: (itrace.needs_history() && decoding.instance().is_some())
                .then(|| Box::new(History::new(decoding, itrace))),
            past: Past::default(),
            readings: Readings::default(),
        }
    }

    /// Whether a window's samples depend on the windows before it. If so, one synthesizer must see them all in order.
    pub fn is_stateful(&self) -> bool {
        self.period
            .is_some_and(|period| period != Period::Instructions(1))
            || self.accuracy.is_some()
            || self.itrace.skip != 0
            || self.history.is_some()
            || self
                .events
                .attrs
                .iter()
                .any(|attr| attr.samples(sample_type::READ))
    }

    pub fn run(&mut self, window: &Window, edge_table: &EdgeTable, sink: &mut impl SampleSink) {
        let filter = &self.decoding.settings().filter;
        self.shown.extend(
            edge_table
                .actors()
                .iter()
                .skip(self.shown.len())
                .map(|actor| filter.shows_actor(actor)),
        );
        let only_branches =
            self.period.is_none() && !self.is_stateful() && filter.levels.is_empty();
        let repeated_event = self.events.branches.filter(|_| only_branches);
        window.visit(
            Order::Time,
            &mut Walk {
                state: self,
                edge_table,
                sink,
                repeated_event,
            },
        );
    }
}

struct Walk<'w, 'a, S> {
    state: &'w mut Synthesizer<'a>,
    edge_table: &'w EdgeTable,
    sink: &'w mut S,
    /// The event of branches, if a step gives the same samples whenever it runs.
    repeated_event: Option<usize>,
}

impl<'w, S: SampleSink> Walk<'w, '_, S> {
    #[inline]
    fn nanoseconds(&self, ticks: u64) -> u64 {
        self.state
            .fixed_time
            .unwrap_or_else(|| self.state.decoding.timing().nanoseconds(ticks))
    }

    #[inline]
    fn blank(&self, event: usize, actor: ThreadContextId, ticks: u64) -> Sample<'w> {
        Sample {
            actor_id: Some(actor),
            ..Sample::new(event, self.edge_table.actor(actor), self.nanoseconds(ticks))
        }
    }

    #[inline]
    fn stream(&mut self, at: &At) -> &mut StreamState {
        &mut self.state.streams[at.stream as usize]
    }

    /// Counts a sample against `--itrace=s`, and says whether it is left out.
    #[inline]
    fn skips(&mut self) -> bool {
        let skips = self.state.skipped < self.state.itrace.skip;
        self.state.skipped += u64::from(skips);
        skips
    }

    #[inline]
    fn ipc(&mut self, at: &At, reader: Reader) -> Option<Ipc> {
        let accuracy = self.state.accuracy?;
        self.stream(at).counters.report(reader, accuracy)
    }

    /// Hands a sample from the trace to the sink, if the filter lets it through.
    #[inline]
    fn deliver(&mut self, at: &At, sample: &Sample) {
        let filter = &self.state.decoding.settings().filter;
        if self.state.shown[at.actor.0 as usize]
            && filter.shows_time(sample.time)
            && filter.shows_level(sample.level)
        {
            if self.state.history.is_some() {
                self.deliver_with_history(sample)
            } else {
                self.sink.sample(sample)
            }
        }
    }

    #[inline(never)]
    fn deliver_with_history(&mut self, sample: &Sample) {
        let Synthesizer {
            history: Some(history),
            past,
            itrace,
            events,
            ..
        } = self.state
        else {
            return self.sink.sample(sample);
        };
        let thread = if sample.cause.is_some() {
            history.thread_of(sample.actor)
        } else {
            Some(history.current())
        };
        let mut sample = Sample {
            depth: history.depth(thread),
            ..*sample
        };
        if Some(sample.event) != events.branches {
            history.at_sample(thread, sample.ip, self.edge_table, past);
            sample.chain = itrace.chains.then_some(&past.chain);
            sample.branches = sample
                .branches
                .or(itrace.last_branches.then_some(&past.branches));
        }
        self.sink.sample(&sample);
    }
}

impl<S: SampleSink> Visitor for Walk<'_, '_, S> {
    #[inline]
    fn steps(&mut self, at: &At, tokens: &[u32]) -> usize {
        let Some(event) = self.repeated_event else {
            return 0;
        };
        let time = self.nanoseconds(at.time);
        if !self.state.shown[at.actor.0 as usize]
            || !self.state.decoding.settings().filter.shows_time(time)
        {
            return tokens
                .iter()
                .take_while(|&word| word & token::KIND == token::STEP)
                .count();
        }
        self.sink.repeat_steps(
            tokens,
            &Stamp {
                event,
                actor: self.edge_table.actor(at.actor),
                actor_id: at.actor,
                time,
            },
        )
    }

    #[inline]
    fn step(&mut self, at: &At, number: u32) {
        self.sample_step(at, number);
        if let Some(event) = self.repeated_event {
            let (edge_table, wanted) = (self.edge_table, self.state.wanted_branches);
            let edges = edge_table.edges_of(edge_table.step(number)).iter().copied();
            self.sink.keep_step(
                number,
                event,
                edges.filter(|&id| gives_sample(edge_table.edge(id), wanted)),
            );
        }
    }

    fn event(&mut self, at: &At, event: &Event) {
        if let Some(history) = &mut self.state.history {
            history.event(at, event, self.edge_table);
        }
        match event.kind {
            event::CLOCK => self.clock(at, event.values[0]),
            event::RESTART => self.stream(at).sampler.trace_ended(),
            event::ERROR => self.decoder_error(at, event),
            event::LOG => self.sink.log(&event.data),
            event::INSTRUCTION => self.lone_instruction(at, event),
            event::SAMPLE => self.hardware_sample(at, event),
            kind => {
                // A frequency is not skipped, because it holds for the samples that are shown.
                if let Some(index) = self.state.events.of_kind(kind)
                    && (kind == event::FREQUENCY || !self.skips())
                {
                    self.deliver(at, &self.sample_of(index, at, event));
                }
            }
        }
    }

    fn record(&mut self, index: usize) {
        let Some(data) = self.state.decoding.recording().perf_data() else {
            return;
        };
        let record = data.records()[index];
        if !matches!(record.kind, kind::SAMPLE | kind::AUX | kind::AUXTRACE_ERROR) {
            return self.sink.sideband(index);
        }
        match data.parse(record) {
            Ok(Record::Sample(recorded)) => self.recorded_sample(data, index, &recorded),
            Ok(Record::AuxtraceError(error)) => self.sink.error(&error),
            Ok(Record::Aux(aux)) if aux.flags & aux_flag::TRUNCATED != 0 => {
                let origin = data.origin(record);
                self.error(&AuxtraceError {
                    code: error::LOST_DATA as u32,
                    cpu: origin.cpu.map_or(-1, |cpu| cpu as i32),
                    pid: origin.pid.unwrap_or(-1),
                    tid: origin.tid.unwrap_or(-1),
                    time: origin.time.unwrap_or(0),
                    ..AuxtraceError::default()
                });
            }
            _ => {}
        }
    }

    #[inline]
    fn cycles(&mut self, at: &At, count: u64) {
        self.stream(at).counters.announce(count);
    }

    #[inline]
    fn clock(&mut self, at: &At, ticks: u64) {
        self.stream(at).sampler.set_clock(ticks);
    }
}

#[inline]
fn gives_sample(edge: &Edge, wanted_branches: u32) -> bool {
    edge.is_taken() && edge.flags & wanted_branches != 0
}
