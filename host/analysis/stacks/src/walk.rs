//! Runs the whole trace through the call stacks, and says which parts the selection includes.
//!
//! The selection never keeps a step from the stacks, because what is selected may stand on calls
//! that are not.

use crate::functions::Functions;
use crate::observer::{Now, Observer, ThreadId};
use crate::refined::Inlining;
use crate::threads::Stacks;
use ptframe_engine::{
    At, Consumer, Decoding, EdgeId, EdgeSelection, EdgeTable, Event, Gap, Order, Recording,
    ThreadContext, ThreadContextId, WANTS_FAMILIES, WANTS_HISTORY,
};
use ptframe_sdk::{Edge, event, wants};
use std::io;
use std::ops::Range;

/// What [`follow_calls`] needs in `Settings::wants`.
pub const WANTS: u32 = wants::TIME | WANTS_HISTORY | WANTS_FAMILIES;

/// What the selection includes of the edges that follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selected {
    /// Whether their instructions are selected.
    pub run: bool,
    /// Whether the code that they lead to is. It may be in another function or at another level.
    pub target: bool,
}

impl Selected {
    /// `is_selected` says whether the edge's thread and time are.
    #[inline]
    pub(crate) fn of(is_selected: bool, edge: EdgeSelection) -> Selected {
        Selected {
            run: is_selected && edge.run,
            target: is_selected && edge.target,
        }
    }
}

/// Instructions of an edge that run in one frame, and are all selected alike.
pub struct Run<'e> {
    /// The edge's number.
    pub id: EdgeId,
    /// The whole edge.
    pub edge: &'e Edge,
    /// The indexes of the instructions in it.
    pub part: Range<u32>,
}

/// Why a thread's trace does not go on from where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapCause {
    /// Trace was lost or could not be decoded. The number is a kind from `ptframe_sdk::error`.
    Error(u64),
    /// The trace starts afresh, as in another snapshot.
    Restart,
}

/// Takes the call stacks of a trace: the frames as an [`Observer`], and the rest here.
///
/// A change to a stack cannot fail half way. So a sink keeps what it has to write or hand on until
/// [`CallSink::flush`], where it can also stop the walk.
pub trait CallSink: Observer + Send {
    /// Why it may end the walk.
    type Stop: From<io::Error> + Send;

    /// Whether [`follow_frames`](crate::follow_frames) must call [`Self::edge`], [`Self::run`] and
    /// [`Self::branch`], which is several times slower.
    const BY_EDGE: bool = false;

    /// How it takes inlined calls, if it is given any.
    const INLINING: Inlining = Inlining::Whole;

    /// How strictly it needs different threads to be in order.
    const ORDER: Order = Order::Thread;

    /// What follows runs in another thread context, or is selected differently. `before` is where
    /// the last step ended.
    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        thread: &ThreadContext,
        selected: Selected,
    );

    /// The thread that runs has come into the [`Focus`](crate::Focus), or gone out of it.
    fn refocus(&mut self, now: &Now, thread: &ThreadContext, selected: Selected) {
        self.turn(Some(now), now.context, thread, selected);
    }

    /// An edge is about to run. `now` is at its start.
    fn edge(&mut self, _now: &Now, _at: &At, _id: EdgeId, _edge: &Edge) {}

    /// Some of its instructions run. `now` is before the first of them.
    fn run(&mut self, _now: &Now, _run: &Run) {}

    /// All of them have run, and its branch is about to change the stack.
    fn branch(&mut self, _start: &Now, _at: &At, _edge: &Edge) {}

    /// A selected thread has written a value to the trace, as with PTWRITE.
    fn payload(&mut self, _now: &Now, _value: u64) {}

    /// Trace is missing from the time `ticks` on. `thread` is `None` if it has not run yet.
    fn gap(
        &mut self,
        _thread: Option<ThreadId>,
        _ticks: u64,
        _cause: GapCause,
        _is_selected: bool,
    ) {
    }

    /// Called after each window, and at the end.
    fn flush(&mut self) -> Result<(), Self::Stop> {
        Ok(())
    }
}

/// The sink for a walk that only has to find the functions that run.
impl CallSink for () {
    type Stop = io::Error;

    const INLINING: Inlining = Inlining::Exact;

    fn turn(&mut self, _: Option<&Now>, _: ThreadContextId, _: &ThreadContext, _: Selected) {}
}

/// Decodes the trace into `sink`, without single edges. Returns the functions that it has come to.
pub fn follow_calls<'a, S: CallSink>(
    decoding: &Decoding<'a>,
    sink: &mut S,
) -> Result<Functions<'a>, S::Stop> {
    let mut walk = CallWalk::new(decoding);
    decoding.in_order(|window| {
        let table = window.table();
        let mut consumer = WindowWalk {
            walk: &mut walk,
            table,
            sink,
        };
        window.walk(S::ORDER, &mut consumer)?;
        sink.flush()
    })?;
    walk.finish(sink)
}

/// The thread context that runs, and what is selected of it. The sink is told when this changes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Turn {
    thread: ThreadContextId,
    selected: Selected,
}

/// The state of a walk. It is public for a consumer that follows calls beside something else.
pub struct CallWalk<'a, D> {
    recording: &'a Recording,
    pub(crate) stacks: Stacks<'a, D>,
    turn: Option<Turn>,
    /// Whether the selection goes by level, binary or symbol.
    filters_edges: bool,
    selects_by_time: bool,
    /// The thread whose steps can go straight to the stacks, as all are selected alike.
    fast_path_thread: Option<ThreadContextId>,
}

impl<'a, D> CallWalk<'a, D> {
    /// Starts a walk at the beginning of the trace.
    pub fn new(decoding: &Decoding<'a>) -> Self {
        CallWalk {
            recording: decoding.recording(),
            stacks: Stacks::new(decoding.session()),
            turn: None,
            filters_edges: decoding.selection().filters_edges(),
            selects_by_time: decoding.selects_by_time(),
            fast_path_thread: None,
        }
    }

    /// Tells the sink of an edge, and returns it with its real addresses. [`Self::end_edge`] must
    /// follow.
    #[inline]
    pub fn begin_edge(
        &mut self,
        at: &At,
        id: EdgeId,
        table: &EdgeTable,
        sink: &mut impl CallSink<Data = D>,
    ) -> Edge {
        self.fast_path_thread = None;
        self.update_turn(
            at.thread,
            at.is_selected(),
            table.edge_selection(id),
            table,
            sink,
        );
        self.stacks.arrive(at, id, table, sink);
        let edge = self.stacks.real().edge(table.edge(id));
        sink.edge(self.stacks.now(), at, id, &edge);
        edge
    }

    /// Lets the edge's branch change the stack.
    #[inline]
    pub fn end_edge(
        &mut self,
        at: &At,
        id: EdgeId,
        table: &EdgeTable,
        sink: &mut impl CallSink<Data = D>,
    ) {
        self.stacks.edge(at, id, table, sink);
    }

    /// Takes an event of the plugin. Only a restart matters to the stacks, and a payload to
    /// the sink.
    pub fn event(
        &mut self,
        at: &At,
        event: &Event,
        table: &EdgeTable,
        sink: &mut impl CallSink<Data = D>,
    ) {
        if event.kind == event::PAYLOAD
            && at.is_selected()
            && let Some(thread) = self.stacks.thread_of(table.thread(at.thread))
        {
            let now = Now {
                time: at.time,
                ..*self.stacks.now_of(thread)
            };
            sink.payload(&now, event.values[0]);
        }
        if event.kind != event::RESTART {
            return;
        }
        if let Some(thread) = self.stacks.ran_unseen(table.thread(at.thread), at.stream) {
            sink.gap(Some(thread), at.time, GapCause::Restart, at.is_selected());
        }
        self.stacks.restart(at.stream, sink);
    }

    /// Tells the sink and the stacks of a gap.
    pub fn gap(&mut self, gap: &Gap, sink: &mut impl CallSink<Data = D>) {
        let thread = self.stacks.thread_of(&gap.thread);
        let is_selected = gap.thread_is_selected && gap.time_is_selected;
        sink.gap(thread, gap.ticks, GapCause::Error(gap.code), is_selected);
        self.stacks.gap(gap);
    }

    /// Takes the record at `index`.
    pub fn record(&mut self, index: usize, sink: &mut impl CallSink<Data = D>) {
        self.stacks.record(self.recording, index, sink);
    }

    /// Leaves every frame.
    pub fn finish<S: CallSink<Data = D>>(mut self, sink: &mut S) -> Result<Functions<'a>, S::Stop> {
        self.stacks.finish(sink);
        sink.flush()?;
        Ok(self.stacks.into_functions())
    }

    /// Whether the steps at `at` go on from the last edge, and are all selected as that was.
    #[inline]
    pub(crate) fn goes_on_alike(&self, at: &At) -> bool {
        let is_alike = |turn: Turn| turn.selected.run == at.is_selected();
        !self.filters_edges && self.stacks.goes_on(at) && self.turn.is_some_and(is_alike)
    }

    /// Runs a step, without telling the sink of its edges.
    #[inline(always)]
    pub(crate) fn step<S: CallSink<Data = D>>(
        &mut self,
        at: &At,
        step: u32,
        table: &EdgeTable,
        sink: &mut S,
    ) {
        if self.fast_path_thread == Some(at.thread) {
            self.stacks.step(at, step, table, sink);
        } else {
            self.select_and_run_step(at, step, table, sink);
        }
    }

    /// Runs a step after finding out what is selected of it.
    #[inline(never)]
    fn select_and_run_step<S: CallSink<Data = D>>(
        &mut self,
        at: &At,
        step: u32,
        table: &EdgeTable,
        sink: &mut S,
    ) {
        if !self.filters_edges && !at.cuts_edge() {
            self.update_turn(at.thread, at.is_selected(), EdgeSelection::ALL, table, sink);
            if !self.selects_by_time {
                self.fast_path_thread = Some(at.thread);
            }
            self.stacks.step(at, step, table, sink);
            return;
        }
        let mut at = *at;
        for &id in table.edges_of(table.step(step)) {
            self.edge_in_parts(&at, id, table, sink);
            at.pass();
        }
    }

    /// If a range of time ends inside the edge, its instructions and its branch get a turn each.
    fn edge_in_parts(
        &mut self,
        at: &At,
        id: EdgeId,
        table: &EdgeTable,
        sink: &mut impl CallSink<Data = D>,
    ) {
        let selection = table.edge_selection(id);
        let before_cut = if at.cuts_edge() {
            At::instructions_before_branch(table.edge(id))
        } else {
            0
        };
        if before_cut != 0 {
            self.update_turn(at.thread, at.since_is_selected, selection, table, sink);
            self.stacks.arrive(at, id, table, sink);
            self.stacks.run(before_cut);
        }
        self.update_turn(at.thread, at.is_selected(), selection, table, sink);
        self.stacks.rest_of_edge(at, id, before_cut, table, sink);
    }

    /// Tells the sink if the thread context or the selection has changed.
    #[inline]
    fn update_turn(
        &mut self,
        thread: ThreadContextId,
        is_selected: bool,
        edge: EdgeSelection,
        table: &EdgeTable,
        sink: &mut impl CallSink<Data = D>,
    ) {
        let selected = Selected::of(is_selected, edge);
        let turn = Some(Turn { thread, selected });
        if self.turn != turn {
            let before = self.turn.is_some().then(|| self.stacks.now());
            sink.turn(before, thread, table.thread(thread), selected);
            self.turn = turn;
        }
    }
}

/// Hands the contents of one window to a [`CallWalk`].
struct WindowWalk<'w, 'a, S: CallSink> {
    walk: &'w mut CallWalk<'a, S::Data>,
    table: &'w EdgeTable,
    sink: &'w mut S,
}

impl<S: CallSink> Consumer for WindowWalk<'_, '_, S> {
    type Stop = S::Stop;

    #[inline(always)]
    fn steps(&mut self, _at: &At, tokens: &[u32]) -> Result<usize, S::Stop> {
        self.walk.stacks.prefetch(tokens);
        Ok(0)
    }

    #[inline(always)]
    fn step(&mut self, at: &At, step: u32) -> Result<(), S::Stop> {
        self.walk.step(at, step, self.table, self.sink);
        Ok(())
    }

    fn record(&mut self, index: usize) -> Result<(), S::Stop> {
        self.walk.record(index, self.sink);
        Ok(())
    }

    fn event(&mut self, at: &At, event: &Event) -> Result<(), S::Stop> {
        self.walk.event(at, event, self.table, self.sink);
        Ok(())
    }

    fn gap(&mut self, gap: &Gap) -> Result<(), S::Stop> {
        self.walk.gap(gap, self.sink);
        Ok(())
    }
}
