//! Holds the newest run back until it is known where it leads, and then reports it.

use ptframe_sdk::{BlockId, Edge, Event, Place, branch};

use super::{Flow, code};

/// When this many events wait for the pending run, they are reported without it.
const MAX_DEFERRED_EVENTS: usize = 1024;

/// What must be reported when the next run starts.
#[derive(Clone, Copy)]
pub enum Pending {
    /// There is no earlier run, so the next one begins a trace.
    TraceBegin,
    /// The last run has been reported, and the next one continues the trace.
    Nothing,
    /// A whole block, and whether its last instruction branched.
    Block { id: BlockId, taken: bool },
    /// An edge from the fast path. It has its step already, and only waits for its time.
    Step(u32),
    /// Any other run. If the edge is taken, its target is not filled in yet.
    Run(Edge),
}

impl Flow<'_, '_> {
    /// Returns the pending run as an edge, with its `end` in place of its target.
    pub(super) fn pending_edge(&self) -> Option<Edge> {
        match self.pending {
            Pending::TraceBegin | Pending::Nothing | Pending::Step(_) => None,
            Pending::Block { id, taken } => {
                let mut edge = self.cache.blocks[id].edge_not_taken();
                if taken {
                    edge.flags |= branch::TAKEN;
                }
                Some(edge)
            }
            Pending::Run(edge) => Some(edge),
        }
    }

    /// Reports what is pending as the edge that leads to `place`.
    pub(super) fn report_pending(&mut self, place: Place) {
        match std::mem::replace(&mut self.pending, Pending::Nothing) {
            Pending::Nothing => {}
            Pending::Step(step) => self.out.step(step),
            Pending::TraceBegin => {
                // This edge has no source, so it belongs to the thread that starts.
                self.out.enter(&self.core.scope);
                let edge = Edge::trace_begin(place.address, place.space, place.level);
                self.out.edge(&edge);
            }
            Pending::Block { id, taken } => {
                let link = self.link(id, taken, place);
                self.out.step(link.step);
            }
            Pending::Run(mut edge) if edge.is_taken() => {
                edge.flags = self.flags_for_target(edge.flags, place);
                self.out.edge(&code::taken_to(edge, place));
            }
            Pending::Run(edge) if edge.flags & branch::BRANCH != 0 => self.out.edge(&edge),
            Pending::Run(edge) => self.out.edge(&code::without_branch(edge)),
        }
    }

    /// Reports all that precedes a run that starts at `place`.
    ///
    /// The edge to a new thread or exception level belongs to the old one, so the host hears of the
    /// change after that edge.
    #[inline]
    pub(super) fn start_run(&mut self, place: Place) {
        if !matches!(self.pending, Pending::Nothing) {
            self.report_pending(place);
        }
        self.out.enter(&self.core.scope);
        self.report_deferred_events();
        self.idle_since = None;
        self.next_address_is_traced = false;
    }

    /// Queues an event, to be reported after the pending run.
    pub(super) fn defer_event(&mut self, kind: u32, flags: u32, value: u64) {
        let (space, address) = self.event_location();
        self.deferred_events.push(Event {
            flags,
            space,
            address,
            ..Event::new(kind, [value, 0, 0])
        });
        if self.deferred_events.len() == MAX_DEFERRED_EVENTS {
            self.report_deferred_events();
        }
    }

    #[inline]
    pub(super) fn report_deferred_events(&mut self) {
        if !self.deferred_events.is_empty() {
            for event in self.deferred_events.drain(..) {
                self.out.event(event);
            }
        }
    }
}
