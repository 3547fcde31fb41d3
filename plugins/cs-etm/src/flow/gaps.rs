//! Handles the loss of the flow, when trace stops, code is missing or packets are bad.

use ptframe_sdk::{Edge, Event, Place, Text, branch, error, event};

use super::pending::Pending;
use super::{Flow, code};
use crate::packets::{CodeAddress, Element, PacketError};

/// Trace that is being skipped. Its length is reported when decoding resumes.
pub struct Gap {
    /// The cause, from [`error`].
    kind: u64,
    /// The address space in which the flow was lost.
    space: u32,
    /// The address at which the flow was lost.
    address: u64,
    /// The stream offset at which the gap starts.
    start_offset: u64,
    /// If the cause is a branch without its target, this is the instruction after that branch.
    after_branch: Option<CodeAddress>,
}

impl Flow<'_, '_> {
    /// Reports the pending run as the end of trace.
    pub(super) fn end_trace(&mut self) {
        self.finish_partial_block();
        if self.out.reports_time()
            && let Some(edge) = self.pending_edge()
            && edge.instructions != 0
        {
            // perf gives the end of trace the time of the next timestamp, but the instructions
            // before it must keep their own time. So they get an edge of their own.
            self.out.edge(&code::without_branch(edge));
            self.pending = Pending::Run(Edge {
                start: edge.end,
                instructions: 0,
                ..edge
            });
        }
        self.out.update_time(|time| time.discontinuity());
        if let Some(edge) = self.pending_edge() {
            self.out.edge(&Edge {
                target: 0,
                target_space: edge.space,
                target_level: edge.level,
                flags: edge.flags | branch::TAKEN | branch::BRANCH | branch::TRACE_END,
                ..edge
            });
        }
        self.forget_position();
    }

    /// Forgets where execution is, so that the next run begins a trace.
    fn forget_position(&mut self) {
        self.report_deferred_events();
        self.return_stack.clear();
        self.pending = Pending::TraceBegin;
        self.next_address = None;
    }

    /// Ends the trace, and reports that the trace after it was overwritten.
    pub fn restart(&mut self) {
        self.end_trace();
        self.core.forget_context();
        self.out.event(Event::new(event::RESTART, [0; 3]));
    }

    /// Ends the trace with the error for a packet that cannot be read.
    pub fn bad_packet(&mut self, cause: PacketError) {
        self.fail(error::BAD_PACKET, cause.message());
        self.core.forget_context();
    }

    /// Ends the trace with an error. If `message` is empty, the host uses its own text for `kind`.
    pub(super) fn fail(&mut self, kind: u64, message: &'static str) {
        self.finish_partial_block();
        let (space, address) = self.event_location();
        self.end_trace();
        self.report_error(kind, space, address, message);
    }

    /// Handles an element that moves execution on while its address is unknown. That is normal
    /// before a trace has begun, and otherwise an error.
    pub(super) fn missing_address(&mut self) {
        if matches!(self.pending, Pending::TraceBegin) {
            return;
        }
        let branch = self.pending_edge();
        self.fail(error::MISMATCH, "");
        if let Some(gap) = &mut self.gap {
            gap.after_branch = branch.map(|edge| code::code_address(edge.end, edge.isa));
        }
    }

    /// Guesses the next address when an exception follows a branch that lacked its target. Returns
    /// whether there is a guess.
    ///
    /// OpenCSD assumes that all the code from that branch up to the exception ran. This decoder
    /// does the same, after it has reported the error.
    pub(super) fn resume_after_branch(&mut self) -> bool {
        self.missing_address();
        let Some(guess) = self.gap.as_ref().and_then(|gap| gap.after_branch) else {
            return false;
        };
        self.apply(Element::Address(guess));
        true
    }

    /// Reports that execution reached `place`, and that the code ends after the run of `edge`,
    /// which may be empty.
    pub(super) fn missing_code(&mut self, place: Place, edge: Edge) {
        if edge.instructions != 0 {
            self.out.count_instructions(edge.instructions);
            self.start_run(place);
            self.out.edge(&code::without_branch(edge));
        } else {
            // Nothing ran here, so no trace begins, and the flow stays idle if it was.
            let idle_since = self.idle_since;
            if matches!(self.pending, Pending::TraceBegin) {
                self.pending = Pending::Nothing;
            }
            self.start_run(place);
            self.idle_since = idle_since;
        }
        self.forget_position();
        self.report_error(error::NO_CODE, place.space, edge.end, "");
    }

    /// Reports an error, and opens a gap for the trace that it costs.
    fn report_error(&mut self, kind: u64, space: u32, address: u64, message: &'static str) {
        self.close_gap();
        self.out.event(Event {
            space,
            address,
            data: Text::of(message),
            ..Event::new(event::ERROR, [kind, self.offset, 0])
        });
        let start_offset = match self.idle_since {
            // The packets that led from one address without code to the next are lost too.
            Some(idle_since) if kind == error::NO_CODE => idle_since,
            _ => self.offset,
        };
        self.gap = Some(Gap {
            kind,
            space,
            address,
            start_offset,
            after_branch: None,
        });
    }

    /// Counts the trace from here on as skipped, without reporting an error.
    pub fn open_gap(&mut self, kind: u64) {
        self.close_gap();
        self.gap = Some(Gap {
            kind,
            space: self.core.scope.space(0),
            address: 0,
            start_offset: self.offset,
            after_branch: None,
        });
    }

    /// Ends the current gap, if there is one, and reports how many bytes it skipped.
    #[inline]
    pub fn close_gap(&mut self) {
        let Some(gap) = self.gap.take() else {
            return;
        };
        self.idle_since = Some(self.offset);
        if self.offset > gap.start_offset {
            let length = self.offset - gap.start_offset;
            self.out.event(Event {
                space: gap.space,
                address: gap.address,
                ..Event::new(event::SKIPPED, [gap.kind, length, 0])
            });
        }
    }
}
