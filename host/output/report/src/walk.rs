//! Runs the whole trace through the call stacks, and says which part the filter shows.
//!
//! A filter never keeps a step from the stacks: what is shown may stand on calls that are not.

use ptframe_engine::{
    At, Decoding, EdgeId, EdgeTable, Event, Order, ThreadContext, ThreadContextId, Visitor,
    WANTS_HISTORY,
};
use ptframe_sdk::{Edge, error, event, wants};
use ptframe_stacks::{Now, Observer, Stacks, ThreadId};
use std::io;

/// What everything here needs in `Settings::wants`.
pub const WANTS: u32 = wants::TIME | WANTS_HISTORY;

/// Whether the trace has times on the recording's clock. Other timestamps have no known unit.
pub fn is_timed(decoding: &Decoding) -> bool {
    decoding.timing().matches_records
}

/// The nanoseconds in a span of ticks.
pub(crate) fn nanoseconds_in(decoding: &Decoding, ticks: u64) -> u64 {
    let clock = decoding.timing().clock;
    let nanoseconds = (u128::from(ticks) * u128::from(clock.multiplier)) >> (clock.shift & 63);
    if is_timed(decoding) {
        nanoseconds.try_into().unwrap_or(u64::MAX)
    } else {
        0
    }
}

/// What the filter lets through of an edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shown {
    pub run: bool,
    /// The code that it leads to, which may be at another exception level.
    pub target: bool,
}

pub(crate) trait Listener: Observer<Data = ()> + Send {
    /// Whether [`Self::edge`] is to be called, which is several times slower.
    const BY_EDGE: bool = false;

    /// What follows is another actor's, or the filter treats it differently. `before` is where the last step ended.
    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        actor: &ThreadContext,
        shown: Shown,
    );

    /// An edge is about to run. `now` is at its start.
    fn edge(&mut self, _now: &Now, _at: &At, _id: EdgeId, _edge: &Edge) {}

    /// Trace was lost. `thread` is `None` if none of its trace has come yet.
    fn gap(&mut self, _thread: Option<ThreadId>, _at: &At, _cause: &'static str, _shown: bool) {}

    /// A chance to write, and to fail.
    fn after_window(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives the stacks after every frame has been left.
pub(crate) fn walk<'a, L: Listener>(
    decoding: &Decoding<'a>,
    listener: &mut L,
) -> io::Result<Stacks<'a>> {
    let (mut stacks, mut turn) = (Stacks::new(decoding.session()), None);
    let filter = &decoding.settings().filter;
    let by_edge = L::BY_EDGE || !filter.levels.is_empty();
    let varies = by_edge || !filter.times.is_empty();
    decoding.in_order(|window, edge_table| {
        let mut walker = Walker {
            decoding,
            edge_table,
            stacks: &mut stacks,
            listener,
            turn,
            by_edge,
            steady: None,
        };
        walker.steady = turn.filter(|_| !varies).map(|turn| turn.actor);
        window.visit(Order::Thread, &mut walker);
        turn = walker.turn;
        listener.after_window()
    })?;
    stacks.finish(listener);
    Ok(stacks)
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Turn {
    actor: ThreadContextId,
    shows_actor: bool,
    shown: Shown,
}

struct Walker<'w, 'a, L> {
    decoding: &'w Decoding<'a>,
    edge_table: &'w EdgeTable,
    stacks: &'w mut Stacks<'a>,
    listener: &'w mut L,
    turn: Option<Turn>,
    by_edge: bool,
    /// The actor whose steps need no look at the filter.
    steady: Option<ThreadContextId>,
}

impl<L: Listener> Walker<'_, '_, L> {
    fn shows_time(&self, at: &At) -> bool {
        let filter = &self.decoding.settings().filter;
        filter.times.is_empty()
            || !is_timed(self.decoding)
            || filter.shows_time(self.decoding.timing().nanoseconds(at.time))
    }

    #[inline(never)]
    fn filtered_step(&mut self, at: &At, step: u32) {
        let (edge_table, filter) = (self.edge_table, &self.decoding.settings().filter);
        let shows_actor = match self.turn {
            Some(turn) if turn.actor == at.actor => turn.shows_actor,
            _ => filter.shows_actor(edge_table.actor(at.actor)),
        };
        let shown = shows_actor && self.shows_time(at);
        let turn = |run, target| Turn {
            actor: at.actor,
            shows_actor,
            shown: Shown { run, target },
        };
        if !self.by_edge {
            self.take_turn(turn(shown, shown));
            self.steady = filter.times.is_empty().then_some(at.actor);
            return self.stacks.step(at, step, edge_table, self.listener);
        }
        let mut at = *at;
        for &id in edge_table.edges_of(edge_table.step(step)) {
            let edge = edge_table.edge(id);
            self.take_turn(turn(
                shown && filter.shows_level(edge.level),
                shown && filter.shows_level(edge.target_level),
            ));
            if L::BY_EDGE {
                self.stacks.arrive(&at, id, edge_table, self.listener);
                self.listener.edge(self.stacks.now(), &at, id, edge);
            }
            self.stacks.edge(&at, id, edge_table, self.listener);
            at.since = at.time;
        }
    }

    #[inline]
    fn take_turn(&mut self, turn: Turn) {
        if self.turn != Some(turn) {
            let before = self.turn.replace(turn).map(|_| self.stacks.now());
            self.listener.turn(
                before,
                turn.actor,
                self.edge_table.actor(turn.actor),
                turn.shown,
            );
        }
    }
}

impl<L: Listener> Visitor for Walker<'_, '_, L> {
    #[inline(always)]
    fn steps(&mut self, _at: &At, tokens: &[u32]) -> usize {
        self.stacks.expect(tokens);
        0
    }

    #[inline(always)]
    fn step(&mut self, at: &At, step: u32) {
        if self.steady == Some(at.actor) {
            self.stacks.step(at, step, self.edge_table, self.listener);
        } else {
            self.filtered_step(at, step);
        }
    }

    fn event(&mut self, at: &At, event: &Event) {
        let actor = self.edge_table.actor(at.actor);
        let thread = self.stacks.thread_of(actor);
        let cause = match event.kind {
            event::ERROR => Some(cause_of(event.values[0])),
            event::RESTART => thread.map(|_| "the trace starts again"),
            _ => None,
        };
        if let Some(cause) = cause {
            let shown = self.decoding.settings().filter.shows_actor(actor) && self.shows_time(at);
            self.listener.gap(thread, at, cause, shown);
        }
        self.stacks.event(at, event, self.edge_table, self.listener);
    }
}

fn cause_of(code: u64) -> &'static str {
    match code {
        error::OVERFLOW => "overflow",
        error::LOST_DATA => "lost data",
        error::NO_CODE => "missing code",
        error::MISMATCH => "trace does not match code",
        error::BAD_PACKET => "bad packet",
        _ => "decoding error",
    }
}

/// A listener's state for a thread, made on first use.
#[inline]
pub(crate) fn of_thread<T: Default>(states: &mut Vec<T>, thread: ThreadId) -> &mut T {
    let index = thread.0 as usize;
    if index >= states.len() {
        states.resize_with(index + 1, T::default);
    }
    &mut states[index]
}
