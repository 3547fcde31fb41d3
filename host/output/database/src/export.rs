//! Takes samples and calls, and makes the rows of `samples`, of the events' own tables, and of
//! `context_switches`.

use crate::calls::{Call, Calls};
use crate::names::{AddressIds, NameTables, ThreadIds};
use crate::schema::Table;
use crate::store::{Store, row};
use ptframe_engine::{At, Decoding, EdgeId, Order, ThreadContext, ThreadContextId};
use ptframe_perf_data::{CpuMode, Record, SampleId, Switch, kind};
use ptframe_samples::{
    Details, EventList, Itrace, Sample, SampleAndCallSink, SampleSink, Site, Synthesizer,
};
use ptframe_sdk::{Edge, branch};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, Now, Observer, Selected, ThreadId,
};
use std::io;

/// The samples of a database: those of `decode --itrace=bwpo`.
pub(crate) const ITRACE: Itrace = Itrace {
    branches: true,
    payloads: true,
    power: true,
    hardware_samples: true,
    ..Itrace::NONE
};

pub(crate) fn export(decoding: &Decoding, store: impl Store) -> io::Result<()> {
    let events = EventList::new(decoding, &ITRACE);
    let mut export = Export {
        decoding,
        events: &events,
        calls: Calls::new(
            NameTables::new(decoding.session(), store),
            decoding.timing(),
        ),
        event_ids: vec![None; events.attrs.len()],
        thread_ids: Vec::new(),
        branches: Vec::new(),
        running: None,
        edge: None,
        cycles: vec![0; decoding.streams().len()],
        switches: 0,
    };
    Synthesizer::new(decoding, &ITRACE, &events).run_with_calls(&mut export)?;
    let mut rows = export.calls.names.finish();
    rows.check()?;
    rows.store.finish()
}

struct Export<'a, S> {
    decoding: &'a Decoding<'a>,
    events: &'a EventList,
    calls: Calls<'a, S>,
    /// The database's ids for events, thread contexts and edges, once they have been looked up.
    event_ids: Vec<Option<u64>>,
    thread_ids: Vec<Option<ThreadIds>>,
    branches: Vec<Option<Branch>>,
    /// The thread context of the current edge.
    running: Option<ThreadContext>,
    /// The current edge, if it is a taken branch.
    edge: Option<TakenEdge>,
    /// For each stream, those of its next edge.
    cycles: Vec<u64>,
    switches: u64,
}

/// The columns of a sample that say where it is.
#[derive(Clone, Copy, Default)]
struct Branch {
    from: AddressIds,
    to: AddressIds,
    kind: u32,
}

#[derive(Clone, Copy)]
struct TakenEdge {
    thread: ThreadId,
    /// Since the thread's last taken branch. If the edge has two samples, the first gets them.
    cost: Cost,
}

#[derive(Clone, Copy, Default)]
struct Cost {
    instructions: u64,
    cycles: u64,
}

/// The slot at `index`, for which the list grows if it must.
fn slot<T: Clone>(list: &mut Vec<Option<T>>, index: u32) -> &mut Option<T> {
    let index = index as usize;
    if index >= list.len() {
        list.resize(index + 1, None);
    }
    &mut list[index]
}

impl<S: Store> Export<'_, S> {
    fn branch_of(&mut self, sample: &Sample) -> Branch {
        let names = &mut self.calls.names;
        let mut look_up = || {
            let mut branch = Branch {
                from: names.end(sample.ip.space, sample.ip.value),
                ..Branch::default()
            };
            // A recorded sample has no flags, and seldom a second address.
            if !is_recorded(sample) || sample.addr.value != 0 {
                branch.to = names.end(sample.addr.space, sample.addr.value);
            }
            if !is_recorded(sample) {
                branch.kind = names.branch_type(sample.flags);
            }
            branch
        };
        match sample.site {
            Some(Site::Branch(edge)) => {
                *slot(&mut self.branches, edge.0).get_or_insert_with(look_up)
            }
            _ => look_up(),
        }
    }

    fn add_details(&mut self, id: u64, details: &Details) {
        let rows = &mut self.calls.names.rows;
        match *details {
            Details::Payload {
                value,
                has_exact_ip,
            } => rows.add(Table::Ptwrite, row![id, value, has_exact_ip]),
            Details::Frequency(frequency) => {
                let percent = frequency.percent().unwrap_or(0);
                rows.add(
                    Table::Cbr,
                    row![id, frequency.ratio, frequency.megahertz(), percent],
                );
            }
            Details::SleepRequest(request) => rows.add(
                Table::Mwait,
                row![id, request.hints(), request.extensions()],
            ),
            Details::SleepEntry(entry) => {
                rows.add(
                    Table::Pwre,
                    row![
                        id,
                        entry.c_state(),
                        entry.sub_c_state(),
                        entry.is_by_hardware()
                    ],
                );
            }
            Details::ExecutionStop { has_exact_ip } => {
                rows.add(Table::Exstop, row![id, has_exact_ip])
            }
            Details::SleepExit(exit) => {
                rows.add(
                    Table::Pwrx,
                    row![
                        id,
                        exit.deepest_c_state(),
                        exit.last_c_state(),
                        exit.wake_reason()
                    ],
                );
            }
            _ => {}
        }
    }

    /// One side of the switch that is the record at `index`.
    fn thread_at_switch(&self, index: usize, id: &SampleId) -> ThreadContext {
        let session = self.decoding.session();
        let pid = id.pid.unwrap_or(-1);
        let tid = id.tid.unwrap_or(-1);
        let placement = session.place_sample(
            session.position_after(index),
            pid,
            tid,
            CpuMode::Kernel,
            id.machine_pid,
        );
        ThreadContext::of_record(id, placement.thread.comm)
    }

    /// A switch is kept if either of its threads is selected.
    fn add_switch(&mut self, index: usize, id: &SampleId, switch: Switch) {
        let own = self.thread_at_switch(index, id);
        let other = switch.other.map(|(pid, tid)| {
            self.thread_at_switch(
                index,
                &SampleId {
                    pid: Some(pid),
                    tid: Some(tid),
                    ..*id
                },
            )
        });
        let selection = self.decoding.selection();
        if !selection.has_thread(&own)
            && !other
                .as_ref()
                .is_some_and(|other| selection.has_thread(other))
        {
            return;
        }
        let names = &mut self.calls.names;
        let time = id.time.unwrap_or(0);
        let own_ids = names.who(&own, time);
        let other_ids = other
            .map(|other| names.who(&other, time))
            .unwrap_or_default();
        let leaving = if switch.out { own_ids } else { other_ids };
        let coming = if switch.out { other_ids } else { own_ids };
        let flags = u32::from(switch.out) | u32::from(switch.out && switch.preempt) << 1;
        self.switches += 1;
        #[rustfmt::skip]
        let row = row![
            self.switches, own_ids.machine, time, own.cpu,
            leaving.thread, leaving.comm, coming.thread, coming.comm, flags,
        ];
        names.rows.add(Table::ContextSwitches, row);
    }
}

fn is_recorded(sample: &Sample) -> bool {
    sample.extras.is_some_and(|extras| extras.record.is_some())
}

impl<S: Store> SampleSink for Export<'_, S> {
    type Stop = io::Error;

    fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        let has_real_time = is_recorded(sample) || self.decoding.timing().matches_records;
        let time = if has_real_time { sample.time } else { 0 };
        let mut look_up = || self.calls.names.who(sample.thread, time);
        let who = match sample.thread_id {
            Some(id) => *slot(&mut self.thread_ids, id.0).get_or_insert_with(look_up),
            None => look_up(),
        };
        let Branch { from, to, kind } = self.branch_of(sample);
        let name = &self.events.attrs[sample.event].name;
        let event =
            *self.event_ids[sample.event].get_or_insert_with(|| self.calls.names.event(name));

        self.calls.samples += 1;
        let id = self.calls.samples;
        let mut cost = Cost::default();
        if let Some(edge) = &mut self.edge {
            cost = std::mem::take(&mut edge.cost);
            self.calls.progress(edge.thread).last_sample = id;
            self.calls.current_sample = id;
        }
        let in_transaction = sample.flags & branch::IN_TRANSACTION != 0;
        #[rustfmt::skip]
        let row = row![
            id, event, who.machine, who.thread, who.comm,
            from.dso, from.symbol, from.offset, from.address, time, sample.thread.cpu,
            to.dso, to.symbol, to.offset, to.address, kind, in_transaction,
            0, cost.instructions, cost.cycles, sample.flags & branch::PERF_BITS,
        ];
        self.calls.names.rows.add(Table::Samples, row);
        if let Some(details) = sample.details {
            self.add_details(id, details);
        }
        self.calls.names.rows.check()
    }

    fn sideband(&mut self, index: usize) -> io::Result<()> {
        let Some(data) = self.decoding.recording().perf_data() else {
            return Ok(());
        };
        let record = data.records()[index];
        if matches!(record.kind, kind::SWITCH | kind::SWITCH_CPU_WIDE)
            && self.decoding.selection().has_time(record.time)
            && let Ok(Record::Switch(switch)) = data.parse(record)
        {
            self.add_switch(index, &data.origin(record), switch);
        }
        self.calls.names.rows.check()
    }
}

impl<S: Store> Observer for Export<'_, S> {
    type Data = Call;

    fn enter(&mut self, change: Change<Call>, function: FunctionId, entry: Entry) -> Call {
        self.calls.enter(change, function, entry)
    }

    fn leave(&mut self, change: Change<Call>, frame: Frame<Call>, exit: Exit) {
        self.calls.leave(change, frame, exit);
    }
}

impl<S: Store> CallSink for Export<'_, S> {
    type Stop = io::Error;

    const BY_EDGE: bool = true;
    const ORDER: Order = Order::Time;

    fn turn(&mut self, _: Option<&Now>, _: ThreadContextId, thread: &ThreadContext, _: Selected) {
        self.running = Some(thread.clone());
    }

    fn edge(&mut self, now: &Now, at: &At, _: EdgeId, edge: &Edge) {
        if at.is_selected()
            && let Some(thread) = &self.running
        {
            let time = self.decoding.timing().recording_time(at.time);
            let look_up = || self.calls.names.who(thread, time);
            let who = *slot(&mut self.thread_ids, at.thread.0).get_or_insert_with(look_up);
            self.calls.progress(now.thread).who = who;
        }
        let progress = self.calls.progress(now.thread);
        let cycles = std::mem::take(&mut self.cycles[at.stream as usize]);
        progress.cycles = progress.cycles.wrapping_add(cycles);
        if edge.is_taken() {
            let instructions = now.instructions + u64::from(edge.instructions);
            let cost = Cost {
                instructions: instructions - progress.instructions_at_last_branch,
                cycles: progress.cycles.wrapping_sub(progress.cycles_at_last_branch),
            };
            self.edge = Some(TakenEdge {
                thread: now.thread,
                cost,
            });
            progress.branches += 1;
            progress.instructions_at_last_branch = instructions;
            progress.cycles_at_last_branch = progress.cycles;
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.calls.names.rows.check()
    }
}

impl<S: Store> SampleAndCallSink for Export<'_, S> {
    fn cycles(&mut self, stream: u32, count: u64) {
        let cycles = &mut self.cycles[stream as usize];
        *cycles = cycles.wrapping_add(count);
    }

    fn edge_has_ended(&mut self) {
        self.edge = None;
        self.calls.current_sample = 0;
    }
}
