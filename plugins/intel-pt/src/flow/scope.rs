//! Keeps the scope, which is the current thread and its address spaces, up to date.
//!
//! Only the coarse time decides the thread, so that it does not depend on what the output shows.

use super::Flow;
use ptframe_sdk::{Buffer, Context, branch};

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
    }

    /// Stops time from changing the thread, if the trace will show the instruction that changes it.
    pub(super) fn pin_thread(&mut self) {
        if self.settings.switch_address.is_some() && self.tracing {
            self.context.tid = self.scope.tid;
        }
    }

    /// Lets time decide the thread again, because the trace may now miss a context switch.
    pub(super) fn unpin_thread(&mut self) {
        if self.context.tid != NO_THREAD {
            self.context.tid = NO_THREAD;
            self.scope.until = 0;
        }
    }

    /// Changes the thread if a branch with `flags` has just reached the instruction at which the
    /// kernel does.
    #[inline]
    pub(super) fn check_for_context_switch(&mut self, flags: u32) {
        const NOT_A_SWITCH: u32 =
            branch::CONDITIONAL | branch::ASYNC | branch::INTERRUPT | branch::TRANSACTION_ABORT;
        if let Some(switch_address) = self.settings.switch_address
            && switch_address == self.address()
            && flags & NOT_A_SWITCH == 0
            && !self.mode.in_guest
        {
            let estimate = self.timer.instruction_ticks();
            let time = self.timer.coarse_with_cycles().saturating_add(estimate);
            self.context.tid = NO_THREAD;
            self.resolve_scope(time.max(self.context.time), Context::AT_SWITCH);
            self.host.enter(&self.scope);
            self.pin_thread();
            self.refresh_block();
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
