//! Reports time, and keeps the thread and its address spaces in step with it.
//!
//! The thread follows the coarse time alone, so that it does not depend on what the output shows.

use super::Flow;
use ptframe_sdk::{Buffer, Context, branch, wants};

pub const NEEDS_FINE_TIME: u32 = wants::TIME | wants::CYCLES | wants::CLOCK;

impl Flow<'_, '_> {
    /// Dates the next edge, which a packet has decided. Direct branches before it keep the old time, as in perf.
    #[inline]
    pub(super) fn emit_timestamp(&mut self) {
        self.report_time(0);
        self.report_cycles();
        self.keep_scope(self.timer.coarse);
    }

    pub(super) fn emit_event_timestamp(&mut self) {
        self.report_time(0);
        self.keep_scope(self.timer.coarse_with_cycles());
    }

    /// Dates a branch that may cross between the kernel and a program.
    ///
    /// Timing packets can be rare, and a return to a program must not be dated before the context switch that led to
    /// it. So perf adds a guess for the instructions since the last of them.
    pub(super) fn emit_transfer_timestamp(&mut self, source: u64, target: u64) {
        let split = self.scope.split;
        let leaves_kernel = (source == 0 || source >= split) && (1..split).contains(&target);
        let guess = if leaves_kernel {
            self.timer.instruction_ticks()
        } else {
            0
        };
        self.report_time(guess);
        self.report_cycles();
        self.keep_scope(self.timer.coarse_with_cycles().saturating_add(guess));
    }

    #[inline]
    pub(super) fn report_time(&mut self, extra: u64) {
        if self.wants(wants::TIME) {
            self.reported_time = self
                .reported_time
                .max(self.timer.fine.saturating_add(extra));
            self.host.time(self.reported_time);
        }
    }

    #[inline]
    pub(super) fn report_cycles(&mut self) {
        if self.wants(wants::CYCLES)
            && self.cycles_are_exact
            && let Some(count) = self.timer.cycles.take()
        {
            self.host.cycles(count);
        }
    }

    #[inline]
    pub(super) fn report_clock(&mut self) {
        if self.wants(wants::CLOCK) {
            self.host.clock(self.timer.fine);
        }
    }

    #[inline]
    fn keep_scope(&mut self, time: u64) {
        if time >= self.scope.until {
            self.enter_scope(time.max(self.context.time));
        }
    }

    pub(super) fn enter_scope(&mut self, time: u64) {
        self.resolve(time, 0);
        self.host.enter(&self.scope);
    }

    /// Finds the scope for the current mode, without entering it.
    pub(super) fn resolve(&mut self, time: u64, flags: u32) {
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

    /// While the instruction that changes thread would be seen, time alone does not change it.
    pub(super) fn hold_thread(&mut self) {
        if self.settings.switch_address.is_some() && self.tracing {
            self.context.tid = self.scope.tid;
        }
    }

    /// Changes thread if a branch with `flags` has just reached the instruction at which the kernel does.
    #[inline]
    pub(super) fn watch_for_switch(&mut self, flags: u32) {
        const NOT_A_SWITCH: u32 =
            branch::CONDITIONAL | branch::ASYNC | branch::INTERRUPT | branch::TRANSACTION_ABORT;
        if self
            .settings
            .switch_address
            .is_some_and(|address| address == self.address())
            && flags & NOT_A_SWITCH == 0
            && !self.mode.in_guest
        {
            let time = self
                .timer
                .coarse_with_cycles()
                .saturating_add(self.timer.instruction_ticks());
            self.context.tid = -1;
            self.resolve(time.max(self.context.time), Context::AT_SWITCH);
            self.host.enter(&self.scope);
            self.hold_thread();
            self.settle();
        }
    }

    /// Lets time decide the thread again, because a switch may now go unseen.
    pub(super) fn release_thread(&mut self) {
        if std::mem::replace(&mut self.context.tid, -1) != -1 {
            self.scope.until = 0;
        }
    }

    /// Notes which buffer holds `offset`, for the next scope.
    pub(super) fn enter_buffer(&mut self, offset: u64) {
        let piece = self.trace.piece(offset);
        let in_sample = self.trace.input.buffers[piece.buffer].flags & Buffer::IN_SAMPLE != 0;
        self.context.buffer = piece.buffer as u32;
        self.sample_end = if in_sample { piece.end() } else { u64::MAX };
    }
}
