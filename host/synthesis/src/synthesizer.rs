//! Walks a window, and makes the samples that `--itrace` asks for.

use crate::cycles::{Accuracy, Counters, Reader};
use crate::history::{History, Past};
use crate::instructions::Instructions;
use crate::period::Sampler;
use crate::recorded::{Parts, Readings};
use crate::{Address, EventList, Ipc, Itrace, Period, Sample, SampleSink, Site, Stamp};
use ptframe_engine::{ActorId, At, Catalog, Decoding, EdgeId, Event, Order, Visitor, Window};
use ptframe_perf_data::{AuxtraceError, PerfData, Record, aux_flag, kind, sample_type};
use ptframe_sdk::{Description, Edge, branch, error, event, wants};

/// perf's type for every error of a branch trace.
const INSTRUCTION_TRACE_ERROR: u32 = 1;
/// perf numbers lost data differently for this AUXTRACE type.
const BTS_TRACE: u32 = 2;
const BTS_LOST_DATA: u32 = 9;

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
        let wanted_branches = when(itrace.calls, branch::CALL | branch::ASYNC | branch::TRACE_END)
            | when(itrace.returns, branch::RETURN | branch::TRACE_BEGIN)
            | when(itrace.branches && !itrace.calls && !itrace.returns, branch::TAKEN);
        let accuracy = match decoding.description().flags & Description::CYCLE_ACCURATE {
            _ if itrace.approximate_ipc => Accuracy::Approximate,
            0 => Accuracy::Estimated,
            _ => Accuracy::Exact,
        };
        let last_aux_record = || decoding.recording().records().iter().rev().find(|record| record.kind == kind::AUX);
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
        self.period.is_some_and(|period| period != Period::Instructions(1))
            || self.accuracy.is_some()
            || self.itrace.skip != 0
            || self.history.is_some()
            || self.events.attrs.iter().any(|attr| attr.samples(sample_type::READ))
    }

    pub fn run(&mut self, window: &Window, catalog: &Catalog, sink: &mut impl SampleSink) {
        let filter = &self.decoding.settings().filter;
        self.shown.extend(catalog.actors().iter().skip(self.shown.len()).map(|actor| filter.shows_actor(actor)));
        let only_branches = self.period.is_none() && !self.is_stateful() && filter.levels.is_empty();
        let repeated_event = self.events.branches.filter(|_| only_branches);
        window.visit(Order::Time, &mut Walk { state: self, catalog, sink, repeated_event });
    }
}

struct Walk<'w, 'a, S> {
    state: &'w mut Synthesizer<'a>,
    catalog: &'w Catalog,
    sink: &'w mut S,
    /// The event of branches, if a step gives the same samples whenever it runs.
    repeated_event: Option<usize>,
}

impl<'w, S: SampleSink> Walk<'w, '_, S> {
    #[inline]
    fn nanoseconds(&self, ticks: u64) -> u64 {
        self.state.fixed_time.unwrap_or_else(|| self.state.decoding.timing().nanoseconds(ticks))
    }

    #[inline]
    fn blank(&self, event: usize, actor: ActorId, ticks: u64) -> Sample<'w> {
        Sample { actor_id: Some(actor), ..Sample::new(event, self.catalog.actor(actor), self.nanoseconds(ticks)) }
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
        if self.state.shown[at.actor.0 as usize] && filter.shows_time(sample.time) && filter.shows_level(sample.level) {
            if self.state.history.is_some() { self.deliver_with_history(sample) } else { self.sink.sample(sample) }
        }
    }

    #[inline(never)]
    fn deliver_with_history(&mut self, sample: &Sample) {
        let Synthesizer { history: Some(history), past, itrace, events, .. } = self.state else {
            return self.sink.sample(sample);
        };
        let thread = if sample.cause.is_some() { history.thread_of(sample.actor) } else { Some(history.current()) };
        let mut sample = Sample { depth: history.depth(thread), ..*sample };
        if Some(sample.event) != events.branches {
            history.at_sample(thread, sample.ip, self.catalog, past);
            sample.chain = itrace.chains.then_some(&past.chain);
            sample.branches = sample.branches.or(itrace.last_branches.then_some(&past.branches));
        }
        self.sink.sample(&sample);
    }

    fn recorded_sample(&mut self, data: &PerfData, index: usize, recorded: &ptframe_perf_data::Sample) {
        let Synthesizer { decoding, itrace, history, readings, .. } = self.state;
        let shares = readings.shares(data, recorded);
        let (actor, mut parts) = Parts::of_record(decoding.recording(), index, recorded);
        let (mut sample, filter) =
            (Sample::new(0, &actor, recorded.origin.time.unwrap_or(0)), &decoding.settings().filter);
        if !filter.shows_actor(&actor) || !filter.shows_time(sample.time) {
            return;
        }
        if let Some(history) = history {
            let (thread, ip) = (history.thread_of(&actor), parts.ip.unwrap_or(Address::NONE));
            sample.depth = history.depth(thread);
            if itrace.add_chains {
                parts.chain.get_or_insert_with(|| history.late_chain(thread, ip));
            }
            if itrace.add_last_branches {
                parts.branches.get_or_insert_with(|| history.late_branches(thread, ip, self.catalog));
            }
        }
        for (event, period) in shares {
            self.sink.sample(&parts.lend_to(Sample { event, period, ..sample }));
        }
    }

    fn sample_step(&mut self, at: &At, number: u32) {
        let step = self.catalog.step(number);
        let gives_branches = step.flags & self.state.wanted_branches != 0;
        if self.state.period.is_none() && self.state.accuracy.is_none() {
            if gives_branches {
                self.catalog.edges_of(step).iter().for_each(|&id| self.followed_branch(at, id));
            } else {
                self.pass(at, number, step.flags);
            }
            return;
        }
        let (instructions, counts_cycles) = (step.instructions.into(), self.state.accuracy.is_some());
        let stream = self.stream(at);
        if gives_branches
            || counts_cycles
            || step.flags & branch::TRACE_END != 0
            || !stream.sampler.is_quiet_for(instructions)
        {
            let mut at = *at;
            for &id in self.catalog.edges_of(step) {
                self.counted_edge(&at, id);
                at.since = at.time;
            }
        } else {
            stream.sampler.run(instructions);
            stream.counters.instructions += instructions;
            self.pass(at, number, step.flags);
        }
    }

    /// An edge, when instructions or cycles are counted.
    fn counted_edge(&mut self, at: &At, id: EdgeId) {
        let edge = self.catalog.edge(id);
        let (mut done, mut arrived) = (0, false);
        if let Some(history) = &mut self.state.history {
            history.before_edge(at, id, self.catalog);
        }
        while done < edge.instructions {
            let (left, is_sampling) = (u64::from(edge.instructions - done), self.state.period.is_some());
            let stream = self.stream(at);
            let distance = if is_sampling { stream.sampler.distance() } else { u64::MAX };
            let run = distance.min(left);
            stream.sampler.run(run);
            stream.counters.instructions += run;
            done += run as u32;
            if distance <= left {
                stream.sampler.sampled();
                arrived = done == edge.instructions && edge.last_length != 0;
                if arrived {
                    stream.counters.arrive(true)
                } else {
                    stream.counters.pass()
                }
                self.instruction(at, id, done - 1, arrived);
            }
        }
        let stream = self.stream(at);
        if !arrived {
            stream.counters.arrive(edge.is_taken());
        }
        if edge.flags & branch::TRACE_END != 0 {
            stream.sampler.trace_ended();
        }
        self.followed_branch(at, id);
    }

    #[inline]
    fn followed_branch(&mut self, at: &At, id: EdgeId) {
        if let Some(history) = &mut self.state.history {
            history.edge(at, id, self.catalog);
        }
        self.branch(at, id);
    }

    /// A step that gives no sample.
    #[inline]
    fn pass(&mut self, at: &At, step: u32, flags: u32) {
        if let Some(history) = &mut self.state.history {
            history.step(at, step, flags, self.catalog);
        }
    }

    /// Samples the instruction at `index` of an edge, which may be the branch that ends it.
    #[inline]
    fn instruction(&mut self, at: &At, id: EdgeId, index: u32, is_branch: bool) {
        let edge = self.catalog.edge(id);
        let instruction = self.state.instructions.find(self.state.decoding, id, edge, index);
        let states = branch::IN_TRANSACTION | branch::INTERRUPTS_DISABLED;
        let sample = Sample {
            ip: Address::new(instruction.address, edge.space),
            addr: if is_branch && edge.is_taken() {
                Address::new(edge.target, edge.target_space)
            } else {
                Address::NONE
            },
            flags: if is_branch { edge.flags } else { edge.flags & states },
            level: edge.level,
            isa: edge.isa,
            instruction_length: instruction.length,
            site: instruction.site.map(Site::Instruction),
            ..self.blank(0, at.actor, if is_branch || at.since == 0 { at.time } else { at.since })
        };
        self.instruction_and_cycles(at, sample);
    }

    #[inline]
    fn instruction_and_cycles(&mut self, at: &At, sample: Sample) {
        if let Some(event) = self.state.events.instructions
            && !self.skips()
        {
            let stream = self.stream(at);
            let now = stream.counters.instructions;
            let period = now - std::mem::replace(&mut stream.instructions_at_last_sample, now);
            let ipc = self.ipc(at, Reader::Instructions);
            self.deliver(at, &Sample { event, period: period.max(1), ipc, ..sample });
        }
        if let Some(event) = self.state.events.cycles
            && let Some(ipc) = self.ipc(at, Reader::Cycles)
            && !self.skips()
        {
            self.deliver(at, &Sample { event, period: ipc.cycles, ipc: Some(ipc), ..sample });
        }
    }

    #[inline]
    fn branch(&mut self, at: &At, id: EdgeId) {
        let edge = self.catalog.edge(id);
        let Some(event) = self.state.events.branches else { return };
        if !gives_sample(edge, self.state.wanted_branches) {
            return;
        }
        let sample = Sample {
            ip: Address::new(edge.source(), edge.space),
            addr: Address::new(edge.target, edge.target_space),
            flags: edge.flags,
            level: edge.level,
            addr_level: edge.target_level,
            isa: edge.isa,
            instruction_length: edge.last_length,
            site: Some(Site::Branch(id)),
            ..self.blank(event, at.actor, at.time)
        };
        if edge.flags & (branch::VM_ENTRY | branch::VM_EXIT) != 0 && self.crosses_machines(edge) {
            self.branch_between_machines(at, sample);
        } else {
            self.branch_sample(at, sample);
        }
    }

    #[inline]
    fn branch_sample(&mut self, at: &At, mut sample: Sample) {
        if !self.skips() {
            sample.ipc = self.ipc(at, Reader::Branches);
            self.deliver(at, &sample);
        }
    }

    /// A sample has one machine, so perf makes one for each end. The edge's actor is the host's thread.
    #[cold]
    fn branch_between_machines(&mut self, at: &At, whole: Sample) {
        let decoding = self.state.decoding;
        let guest =
            if whole.actor.guest.is_some() { whole.actor.clone() } else { decoding.guest_of(whole.actor, at.time) };
        let source = (whole.ip, Sample { addr: Address::NONE, site: None, ..whole });
        for (end, half) in [source, (whole.addr, Sample { ip: Address::NONE, site: None, ..whole })] {
            if !decoding.session().space(end.space).machine.is_guest() {
                self.branch_sample(at, half);
            } else if !self.skips() {
                let (ipc, filter) = (self.ipc(at, Reader::Branches), &decoding.settings().filter);
                if filter.shows_actor(&guest) && filter.shows_time(half.time) && filter.shows_level(half.level) {
                    self.deliver_with_history(&Sample { actor: &guest, actor_id: None, ipc, ..half });
                }
            }
        }
    }

    fn crosses_machines(&self, edge: &Edge) -> bool {
        let machine = |space: u32| self.state.decoding.session().space(Address::new(0, space).space).machine;
        edge.source() != 0 && edge.target != 0 && machine(edge.space) != machine(edge.target_space)
    }

    /// The sample that stands for a plugin's event.
    fn sample_of<'e>(&self, index: usize, at: &At, event: &'e Event) -> Sample<'e>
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

    fn lone_instruction(&mut self, at: &At, event: &Event) {
        let sample = Sample { isa: event.values[0] as u8, ..self.sample_of(0, at, event) };
        self.stream(at).counters.instructions += 1;
        self.instruction_and_cycles(at, sample);
    }

    fn hardware_sample(&mut self, at: &At, event: &Event) {
        let index = event.values[0] as usize;
        if !self.state.itrace.hardware_samples || index >= self.state.events.recorded || self.skips() {
            return;
        }
        let (time, mut parts) = Parts::of_event(event);
        let attr = &self.state.events.attrs[index];
        // The hardware writes all registers, and the event says which were asked for.
        if let Some(registers) = &mut parts.extras.interrupt_registers {
            registers.values.retain(|&(number, _)| attr.sample_regs_intr.checked_shr(number).unwrap_or(0) & 1 != 0);
            registers.values.sort_unstable();
        }
        let period = if attr.has_flag(ptframe_perf_data::attr_flag::FREQ) { 0 } else { attr.sample_period };
        let time =
            time.map_or_else(|| self.nanoseconds(at.time), |ticks| self.state.decoding.timing().nanoseconds(ticks));
        self.deliver(at, &parts.lend_to(Sample { period, time, ..self.sample_of(index, at, event) }));
    }

    /// Errors are not filtered by thread, because a gap may hide any thread.
    fn error(&mut self, error: &AuxtraceError) {
        let (itrace, mut code) = (self.state.itrace, error.code);
        if u64::from(code) == error::LOST_DATA
            && let Some(info) = self.state.decoding.recording().perf_data().and_then(PerfData::auxtrace_info)
            && info.kind == BTS_TRACE
        {
            code = BTS_LOST_DATA;
        }
        let hidden = match error.code.into() {
            error::OVERFLOW => itrace.hide_overflow,
            error::LOST_DATA => itrace.hide_lost_data,
            _ => false,
        };
        if itrace.errors && !hidden && self.state.decoding.settings().filter.shows_time(error.time) {
            let message =
                if error.message.is_empty() { usual_message(error.code.into()).as_bytes() } else { error.message };
            self.sink.error(&AuxtraceError { kind: INSTRUCTION_TRACE_ERROR, code, message, ..*error });
        }
    }

    fn decoder_error(&mut self, at: &At, event: &Event) {
        let actor = self.catalog.actor(at.actor);
        let (machine_pid, vcpu) = actor.guest.map_or((0, -1), |(pid, vcpu)| (pid, vcpu as i32));
        self.error(&AuxtraceError {
            kind: INSTRUCTION_TRACE_ERROR,
            code: event.values[0] as u32,
            cpu: actor.cpu,
            pid: actor.pid,
            tid: actor.tid,
            ip: event.address,
            time: self.nanoseconds(at.time),
            message: &event.data,
            machine_pid,
            vcpu,
        });
    }
}

impl<S: SampleSink> Visitor for Walk<'_, '_, S> {
    #[inline]
    fn step(&mut self, at: &At, number: u32) {
        let Some(event) = self.repeated_event else { return self.sample_step(at, number) };
        let time = self.nanoseconds(at.time);
        if !self.state.shown[at.actor.0 as usize] || !self.state.decoding.settings().filter.shows_time(time) {
            return;
        }
        if !self
            .sink
            .repeat_step(number, &Stamp { event, actor: self.catalog.actor(at.actor), actor_id: at.actor, time })
        {
            self.sample_step(at, number);
            let (catalog, wanted) = (self.catalog, self.state.wanted_branches);
            let edges = catalog.edges_of(catalog.step(number)).iter().copied();
            self.sink.keep_step(number, event, edges.filter(|&id| gives_sample(catalog.edge(id), wanted)));
        }
    }

    fn event(&mut self, at: &At, event: &Event) {
        if let Some(history) = &mut self.state.history {
            history.event(at, event, self.catalog);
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
        let Some(data) = self.state.decoding.recording().perf_data() else { return };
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

/// The words of perf's error lines, which tools match.
fn usual_message(code: u64) -> &'static str {
    match code {
        error::INTERNAL => "Internal error",
        error::BAD_PACKET => "Bad packet",
        error::NO_CODE => "Failed to get instruction",
        error::MISMATCH => "Trace doesn't match instruction",
        error::OVERFLOW => "Overflow packet",
        error::LOST_DATA => "Lost trace data",
        error::ENDLESS_LOOP => "Never-ending loop (refer perf config intel-pt.max-loops)",
        error::BROKEN_PAYLOAD => "Broken emulated ptwrite",
        _ => "Unknown error!",
    }
}
