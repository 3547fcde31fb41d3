//! Takes samples and calls in order, adds the rows of `samples`, and hands the rest on.

use crate::calls::{Call, Calls};
use crate::events::add_event_row;
use crate::names::{AddressIds, NameTables, ThreadIds};
use crate::schema::Table;
use crate::store::{Store, row};
use crate::switches::Switches;
use ptframe_engine::{At, Decoding, EdgeId, Order, ThreadContext, ThreadContextId};
use ptframe_samples::{
    Details, EventList, Itrace, Sample, SampleAndCallSink, SampleSink, Site, Synthesizer,
};
use ptframe_sdk::{Edge, branch};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, Now, Observer, Selected, ThreadId,
};
use std::io;

/// The samples of a database: those of `decode --itrace=bwpo`, and those that a plugin has by
/// default.
pub(crate) const ITRACE: Itrace = Itrace {
    branches: true,
    payloads: true,
    power: true,
    hardware_samples: true,
    default_kinds: true,
    ..Itrace::NONE
};

/// Decodes the trace, and fills the store.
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
        switches: Switches::default(),
        value_count: 0,
    };
    Synthesizer::new(decoding, &ITRACE, &events).run_with_calls(&mut export)?;
    export.calls.names.finish()
}

/// The consumer of samples and calls. For each edge it gets [`CallSink::edge`], then the edge's
/// samples, then the changes of the stack, and then [`SampleAndCallSink::edge_has_ended`].
struct Export<'a, S> {
    decoding: &'a Decoding<'a>,
    events: &'a EventList,
    calls: Calls<'a, S>,
    /// The database's ids for events, thread contexts and edges, once they have been looked up.
    event_ids: Vec<Option<u64>>,
    thread_ids: Vec<Option<ThreadIds>>,
    branches: Vec<Option<BranchColumns>>,
    /// The thread context of the current edge.
    running: Option<ThreadContext>,
    /// The current edge, if it is a taken branch.
    edge: Option<TakenEdge>,
    /// For each stream, the cycles that its next edge has taken.
    cycles: Vec<u64>,
    switches: Switches,
    /// The number of rows in `plugin_values`.
    value_count: u64,
}

/// The columns of a sample that say where it is.
#[derive(Clone, Copy, Default)]
struct BranchColumns {
    from: AddressIds,
    to: AddressIds,
    kind: u32,
}

/// An edge that ends in a taken branch, and so has a sample.
#[derive(Clone, Copy)]
struct TakenEdge {
    thread: ThreadId,
    /// The cost since the thread's last taken branch. If the edge has two samples, as a VM entry or
    /// exit has, the first gets it all.
    cost: Cost,
}

/// The columns `insn_count` and `cyc_count` of a sample.
#[derive(Clone, Copy, Default)]
struct Cost {
    instructions: u64,
    cycles: u64,
}

/// Returns the slot at `index`, for which the list grows if it must.
fn slot<T: Clone>(list: &mut Vec<Option<T>>, index: u32) -> &mut Option<T> {
    let index = index as usize;
    if index >= list.len() {
        list.resize(index + 1, None);
    }
    &mut list[index]
}

impl<S: Store> Export<'_, S> {
    /// Adds the rows that describe the event of its first sample, and returns its id.
    #[cold]
    fn add_event(&mut self, sample: &Sample) -> u64 {
        let id = self
            .calls
            .names
            .event(&self.events.attrs[sample.event].name);
        self.event_ids[sample.event] = Some(id);
        if let Some(Details::Values(values)) = sample.details {
            for (position, (name, _)) in (1u32..).zip(values) {
                self.value_count += 1;
                let row = row![self.value_count, id, position, name.as_str()];
                self.calls.names.rows.add(Table::PluginValues, row);
            }
        }
        id
    }

    fn branch_columns(&mut self, sample: &Sample) -> BranchColumns {
        let names = &mut self.calls.names;
        let mut look_up = || {
            let mut branch = BranchColumns {
                from: names.address(sample.ip.space, sample.ip.value),
                ..BranchColumns::default()
            };
            // A recorded sample has no flags, and seldom a second address.
            if !is_recorded(sample) || sample.addr.value != 0 {
                branch.to = names.address(sample.addr.space, sample.addr.value);
            }
            if !is_recorded(sample) {
                branch.kind = names.branch_type(sample.flags);
            }
            branch
        };
        let Some(Site::Branch(edge)) = sample.site else {
            return look_up();
        };
        let mut branch = *slot(&mut self.branches, edge.0).get_or_insert_with(look_up);
        // The edge may first have run in another process.
        branch.from.address = sample.ip.value;
        branch.to.address = sample.addr.value;
        branch
    }
}

/// Whether the sample is a record of the recording, and not made from its trace.
fn is_recorded(sample: &Sample) -> bool {
    sample.extras.is_some_and(|extras| extras.record.is_some())
}

impl<S: Store> SampleSink for Export<'_, S> {
    type Stop = io::Error;

    fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        let has_real_time = is_recorded(sample) || self.decoding.timing().matches_records;
        let time = if has_real_time { sample.time } else { 0 };
        let mut look_up = || self.calls.names.thread(sample.thread, time);
        let ids = match sample.thread_id {
            Some(id) => *slot(&mut self.thread_ids, id.0).get_or_insert_with(look_up),
            None => look_up(),
        };
        let BranchColumns { from, to, kind } = self.branch_columns(sample);
        let event = match self.event_ids[sample.event] {
            Some(id) => id,
            None => self.add_event(sample),
        };

        self.calls.sample_count += 1;
        let id = self.calls.sample_count;
        let mut cost = Cost::default();
        if let Some(edge) = &mut self.edge {
            cost = std::mem::take(&mut edge.cost);
            self.calls.totals(edge.thread).last_sample = id;
            self.calls.current_sample = id;
        }
        // Only `calls` refers to call paths.
        let call_path = 0;
        let in_transaction = sample.flags & branch::IN_TRANSACTION != 0;
        #[rustfmt::skip]
        let row = row![
            id, event, ids.machine, ids.thread, ids.comm,
            from.dso, from.symbol, from.offset, from.address, time, sample.thread.cpu,
            to.dso, to.symbol, to.offset, to.address, kind, in_transaction,
            call_path, cost.instructions, cost.cycles, sample.flags & branch::PERF_BITS,
        ];
        self.calls.names.rows.add(Table::Samples, row);
        if let Some(details) = sample.details {
            add_event_row(&mut self.calls.names.rows, id, details, sample.extras);
        }
        self.calls.names.rows.check()
    }

    fn sideband(&mut self, index: usize) -> io::Result<()> {
        self.switches
            .add(self.decoding, &mut self.calls.names, index);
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
            let look_up = || self.calls.names.thread(thread, time);
            let ids = *slot(&mut self.thread_ids, at.thread.0).get_or_insert_with(look_up);
            self.calls.totals(now.thread).ids = ids;
        }
        let totals = self.calls.totals(now.thread);
        let cycles = std::mem::take(&mut self.cycles[at.stream as usize]);
        totals.cycles = totals.cycles.wrapping_add(cycles);
        if edge.is_taken() {
            let instructions = now.instructions + u64::from(edge.instructions);
            let cost = Cost {
                instructions: instructions - totals.instructions_at_last_branch,
                cycles: totals.cycles.wrapping_sub(totals.cycles_at_last_branch),
            };
            self.edge = Some(TakenEdge {
                thread: now.thread,
                cost,
            });
            totals.branches += 1;
            totals.instructions_at_last_branch = instructions;
            totals.cycles_at_last_branch = totals.cycles;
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
