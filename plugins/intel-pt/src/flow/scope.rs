//! Keeps the scope, which is the current thread and its address spaces, up to date.
//!
//! Only the coarse time decides the thread, so that it does not depend on what the output shows.

use super::Flow;
use ptframe_sdk::{Buffer, Context};

/// The `tid` of a context that lets the host choose the thread by time, and of a scope whose thread
/// is unknown.
pub const NO_THREAD: i32 = -1;

impl Flow<'_, '_> {
    /// Enters a new scope if the current one has expired at `time`.
    #[inline]
    pub(super) fn update_scope(&mut self, time: u64) {
        if time >= self.scope.until {
            self.enter_scope(time.max(self.context.time));
        }
    }

    /// Finds the scope at `time`, and tells the host that its thread runs from here on.
    pub(super) fn enter_scope(&mut self, time: u64) {
        self.resolve_scope(time, 0);
        self.host.enter(&self.scope);
    }

    /// Finds the scope for `time` and the current mode, without entering it. `flags` are further
    /// [`Context`] flags for this one question.
    pub(super) fn resolve_scope(&mut self, time: u64, flags: u32) {
        self.context.time = time;
        self.context.flags = if self.mode.in_guest {
            Context::GUEST
        } else {
            0
        };
        self.scope = self.host.resolve(&Context {
            flags: self.context.flags | flags,
            ..self.context
        });
        if !self.settings.is_timed() {
            self.scope.until = u64::MAX;
        }
        // A relocated block stands for the code of the thread that has been entered.
        if self.position.bias != 0 && self.position.space != self.scope.low_space {
            self.move_to_real_place();
        }
    }

    /// Records which buffer holds `offset`. The next scope needs it, because trace inside a sample
    /// belongs to that sample's thread.
    pub(super) fn enter_buffer(&mut self, offset: u64) {
        let piece = self.trace.piece(offset);
        let in_sample = self.trace.input.buffers[piece.buffer].flags & Buffer::IN_SAMPLE != 0;
        self.context.buffer = piece.buffer as u32;
        self.sample_end = if in_sample { piece.end() } else { u64::MAX };
    }
}
