//! Handles the loss of the flow, when code is missing or wrong, or packets are bad.

use ptframe_sdk::{Description, Edge, Event, Place, Text, error, event};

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
    /// The [`Flow::position`] at which the gap starts.
    start: u64,
    /// If the cause is a branch without its target, this is the instruction after that branch.
    after_branch: Option<CodeAddress>,
}

/// Where the loss before a RESTART event is counted. This is the event's first value.
#[derive(Clone, Copy)]
pub(super) enum Counted {
    Here = 0,
    /// The host counts the AUX record that tells of it.
    ByRecord = 1,
}

impl Flow<'_, '_> {
    /// Ends the trace, and reports that the trace after it was overwritten.
    pub fn restart(&mut self) {
        self.end_trace();
        self.core.forget_context();
        self.report_restart(Counted::Here);
    }

    /// Reports that the next trace does not continue the one that has just ended.
    pub(super) fn report_restart(&mut self, counted: Counted) {
        let restart = Event::new(event::RESTART, [counted as u64, 0, 0]);
        self.out.event(restart);
        self.has_marked_loss = true;
        self.out.flush_at_trace_end();
    }

    /// Returns whether the description has the flag `MARKS_FULL_BUFFERS`.
    pub(super) fn marks_full_buffers(&self) -> bool {
        self.config.description.flags & Description::MARKS_FULL_BUFFERS != 0
    }

    /// Starts a gap at the end of the chunk's trace, if a full buffer has dropped what came next.
    pub(super) fn report_full_buffer(&mut self) {
        if self.chunk.precedes_loss && self.marks_full_buffers() {
            let gap = Event::new(event::GAP, [error::LOST_DATA, 0, 0]);
            self.out.event(gap);
            self.has_marked_loss = true;
            self.out.flush_at_trace_end();
        }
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
        self.out.flush_at_trace_end();
    }

    /// Ends the trace with an error about the instruction at `address`.
    pub(super) fn fail_at(&mut self, kind: u64, space: u32, address: u64) {
        self.end_trace();
        self.report_error(kind, space, address, "");
        self.out.flush_at_trace_end();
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
    /// does the same for a snapshot, after it has reported the error.
    pub(super) fn resume_after_branch(&mut self) -> bool {
        self.missing_address();
        if !self.config.walks_on_after_mismatch {
            return false;
        }
        let Some(guess) = self.gap.as_ref().and_then(|gap| gap.after_branch) else {
            return false;
        };
        self.apply(&Element::Address(guess));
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
            self.reach_without_running(place);
        }
        self.forget_position();
        self.report_error(error::NO_CODE, place.space, edge.end, "");
    }

    /// Reports the branch to `place`, where no run can be followed. So no trace begins there, and
    /// the flow stays idle if it was.
    pub(super) fn reach_without_running(&mut self, place: Place) {
        let idle_since = self.idle_since;
        if matches!(self.pending, Pending::TraceBegin) {
            self.pending = Pending::Nothing;
        }
        self.start_run(place);
        self.idle_since = idle_since;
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
        let start = match self.idle_since {
            // The packets that led from one address without code to the next are lost too.
            Some(idle_since) if kind == error::NO_CODE => idle_since,
            // The walk may have gone wrong at any atom since the last address.
            _ if kind == error::MISMATCH => self.confirmed_position,
            _ => self.position,
        };
        self.gap = Some(Gap {
            kind,
            space,
            address,
            start,
            after_branch: None,
        });
    }

    /// Handles a buffer that starts in the middle of the trace, so that trace before it is missing.
    /// A stream's first buffer may simply be where the capture began, unless it is a ring.
    pub fn start_midway(&mut self) {
        let follows_trace = self.chunk.stream_offset != 0 || self.chunk.follows_loss;
        if follows_trace && !self.has_marked_loss {
            self.report_restart(Counted::Here);
        }
        self.skip_unsynced();
    }

    /// Handles a buffer that ends in the middle of a packet.
    pub fn end_midway(&mut self) {
        self.is_cut_short = true;
        self.skip_unsynced();
    }

    /// Counts the trace from here on as skipped, unless it already is. It lacks the packets before
    /// or after it, as at the ends of a buffer that has wrapped, and that is no error.
    pub fn skip_unsynced(&mut self) {
        if self.gap.is_none() {
            self.gap = Some(Gap {
                kind: error::LOST_DATA,
                space: self.core.scope.space(0),
                address: 0,
                start: self.position,
                after_branch: None,
            });
        }
    }

    /// Notes that packets can be read from here on, and that nothing has run yet.
    pub fn resynchronise(&mut self) {
        self.has_marked_loss = false;
        self.is_cut_short = false;
        self.close_gap();
        self.idle_since = Some(self.position);
    }

    /// Ends the current gap, if there is one, and reports how many bytes it skipped.
    #[inline]
    pub fn close_gap(&mut self) {
        let Some(gap) = self.gap.take() else {
            return;
        };
        self.idle_since = Some(self.position);
        self.confirmed_position = self.position;
        if self.position > gap.start {
            let skipped = self.position - gap.start;
            let length = self
                .chunk
                .size_in_buffer(self.input, &self.config.units, skipped);
            self.out.event(Event {
                space: gap.space,
                address: gap.address,
                ..Event::new(event::SKIPPED, [gap.kind, length, 0])
            });
        }
    }
}
