//! Starts and ends the flow at the ends of streams and chunks, and at sync points.

use ptframe_sdk::branch;

use super::Flow;
use super::context::CoreState;
use super::gaps::Counted;
use super::pending::Pending;
use super::time::TimeEstimator;
use crate::config::Chunk;
use crate::packets::Element;
use crate::sync_point::SyncSequence;

impl<'a> Flow<'a, '_> {
    /// Tells the host whose stream this is, and passes on the notes about the input.
    pub fn start_stream(&mut self) {
        self.resolve_scope();
        self.out.host.enter(&self.core.scope);
        for note in &self.config.notes {
            self.out.host.note(note);
        }
    }

    /// Ends the trace of the current chunk, and moves to the next one.
    pub fn start_chunk(&mut self, chunk: &'a Chunk) {
        self.end_trace();
        // ETMv3's last atom is counted only now, and its error must not reach into the next chunk.
        self.close_gap();
        self.report_full_buffer();
        if chunk.follows_loss {
            self.report_restart(Counted::Here);
        } else if self.chunk.precedes_loss && !self.marks_full_buffers() {
            // Without the kernel's times, the host cannot tell which threads ran in the gap.
            self.report_restart(Counted::ByRecord);
        } else if self.is_cut_short && !self.has_marked_loss {
            self.report_restart(Counted::Here);
        }
        self.chunk = chunk;
        self.unit = &self.config.units[chunk.unit];
        self.core.forget_context();
        self.core.tid = chunk.tid;
        self.has_checked_thread = false;
        self.position = 0;
        self.confirmed_position = 0;
        self.idle_since = None;
    }

    /// Reports all that is left at the end of the stream. perf has no sample for the last branch,
    /// because no run follows it, but it still counts.
    pub fn end_stream(&mut self) {
        self.end_trace_with(branch::NO_SAMPLE);
        self.close_gap();
        self.report_full_buffer();
        self.out.flush();
    }

    /// Reports all that belongs before a sync point, including the edge that leads across it.
    pub fn end_at_sync_point(&mut self, sequence: &SyncSequence) {
        self.core.advance_time(sequence.time);
        for element in &sequence.elements {
            self.apply(element);
        }
        self.out.update_time(|time| time.advance_to(sequence.time));
        if let Some(place) = self.next_place() {
            let id = self.block_at(place);
            // Trace does not begin where there is no code.
            let has_code = self.cache.blocks[id].shape.instructions != 0;
            if has_code || !matches!(self.pending, Pending::TraceBegin) {
                self.report_pending(place);
            }
        }
        self.report_deferred_events();
        self.out.flush();
    }

    /// Forgets all but what the packets at a sync point say.
    ///
    /// [`end_at_sync_point`](Self::end_at_sync_point) has already reported their cycles and the
    /// edge that leads here, perhaps on another thread.
    pub fn start_at_sync_point(&mut self, sequence: &SyncSequence) {
        self.core = CoreState::default();
        self.core.tid = self.chunk.tid;
        self.has_checked_thread = true;
        self.pending = Pending::TraceBegin;
        self.gap = None;
        self.idle_since = Some(self.position);
        self.out
            .update_time(|time| *time = TimeEstimator::starting_at(sequence.time));
        for element in &sequence.elements {
            if !matches!(element, Element::CycleCount(_)) {
                self.apply(element);
            }
        }
        self.out.update_time(|time| time.resume(sequence.time));
        self.pending = Pending::Nothing;
        self.resolve_scope();
        self.out.host.enter(&self.core.scope);
        self.out.flush();
    }
}
