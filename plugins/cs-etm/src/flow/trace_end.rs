//! Reports the edge with which a trace ends.

use ptframe_sdk::{Edge, Place, branch};

use super::Flow;
use super::pending::Pending;

impl Flow<'_, '_> {
    /// Reports the pending run as the end of trace.
    pub(super) fn end_trace(&mut self) {
        self.end_trace_with(0);
    }

    /// Does the same, and adds `flags` to the edge.
    pub(super) fn end_trace_with(&mut self, flags: u32) {
        self.finish_partial_block();
        let edge = self.pending_edge().map(|edge| self.last_edge(edge, flags));
        self.out.end_trace(edge.as_ref());
        self.forget_position();
    }

    /// Returns the pending `edge` as the end of a trace.
    fn last_edge(&mut self, edge: Edge, more_flags: u32) -> Edge {
        let mut last = Edge {
            target: 0,
            target_space: edge.space,
            target_level: edge.level,
            flags: edge.flags | more_flags | branch::TAKEN | branch::BRANCH | branch::TRACE_END,
            ..edge
        };
        if !edge.is_taken() {
            last.flags |= branch::FALLS_THROUGH;
        } else if let Some(target) = self.untraced_target() {
            last.target = target.address;
            last.target_space = target.space;
            last.target_level = target.level;
        }
        last
    }

    /// Returns where the pending branch leads, if the trace has said so. A trace unit gives the
    /// target of an exception or an indirect branch even if it does not trace the code there.
    fn untraced_target(&mut self) -> Option<Place> {
        if !self.config.reports_untraced_targets || !self.next_address_is_traced {
            return None;
        }
        self.place_of(self.next_address?)
    }

    /// Forgets where execution is, so that the next run begins a trace.
    pub(super) fn forget_position(&mut self) {
        self.report_deferred_events();
        self.return_stack.clear();
        self.pending = Pending::TraceBegin;
        self.next_address = None;
    }
}
