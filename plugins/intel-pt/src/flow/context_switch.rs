//! Changes the thread at the instruction at which a traced kernel does, and not by time.
//!
//! The kernel records a context switch some microseconds before it reaches that instruction, and a
//! thread may run for less than that. Without MTC packets the trace has no time between two PSBs at
//! all. So the switches in the trace are paired with the records in their order.

use super::Flow;
use super::scope::NO_THREAD;
use ptframe_sdk::{Context, branch};

/// A generous limit on the time from the record of a switch to the change of thread.
pub const MAX_SWITCH_NANOSECONDS: u64 = 200_000;

impl Flow<'_, '_> {
    /// Stops time from changing the thread, if the trace will show the instruction that changes it.
    pub(super) fn pin_thread(&mut self) {
        if self.settings.switch_address.is_none() || !self.tracing {
            return;
        }
        if self.context.tid == NO_THREAD && self.timer.max_lag().is_none() {
            self.thread_recorded_at = Some(self.context.time);
        }
        self.context.tid = self.scope.tid;
    }

    /// Pins the thread at a PSB, where it is known even in the middle of a switch.
    pub(super) fn pin_thread_at_psb(&mut self) {
        self.pin_thread();
        self.thread_recorded_at = self.tracing.then_some(self.context.time);
    }

    /// Lets time decide the thread again, because the trace may now miss a context switch. Without
    /// MTC packets that must wait for a TSC, as the time until then is only a rough estimate.
    pub(super) fn unpin_thread(&mut self) {
        if self.timer.max_lag().is_some() {
            self.release_thread();
        }
    }

    /// Handles a TSC, which tells the thread if the flow does not.
    pub(super) fn on_tsc(&mut self) {
        let follows_flow = self.tracing && self.loss.is_none();
        if !follows_flow && self.context.tid != NO_THREAD {
            self.release_thread();
            self.context.time = self.timer.coarse;
        }
    }

    fn release_thread(&mut self) {
        self.thread_recorded_at = None;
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
            self.switch_thread();
        }
    }

    #[cold]
    fn switch_thread(&mut self) {
        let estimate = self.timer.instruction_ticks();
        let now = self.timer.coarse_with_cycles().saturating_add(estimate);
        let mut now = now.max(self.context.time);
        let outgoing = self.scope.tid;
        let mut record = None;
        if let Some(time) = self.thread_recorded_at {
            record = self.next_record(time, |tid| tid != outgoing);
        }
        let tid = match record {
            Some(record) => record.tid,
            None => {
                let nearest = self.host.resolve(&Context {
                    time: now,
                    tid: NO_THREAD,
                    flags: Context::AT_SWITCH,
                    ..self.context
                });
                // Without MTC packets that is a guess, and an error would spread to later switches.
                if self.timer.max_lag().is_some() {
                    record = self.next_record(0, |tid| tid == nearest.tid);
                }
                nearest.tid
            }
        };
        self.thread_recorded_at = record.map(|record| record.time);
        if let Some(record) = record {
            now = now.max(record.time);
            if self.timer.max_lag().is_none() {
                // The record is the best clock that such a trace has.
                self.reported_time = self.reported_time.max(record.time);
            }
        }
        self.context.tid = tid;
        self.enter_scope(now);
        self.refresh_block();
    }

    /// The first time from `from` and the coarse time on at which the records have a thread on the
    /// CPU that `is_incoming` accepts. It is `None` if that is too late for the current switch,
    /// whose own record is then lost.
    fn next_record(&self, from: u64, is_incoming: impl Fn(i32) -> bool) -> Option<Recorded> {
        let clock = &self.settings.description.clock;
        let latest = self.timer.max_lag().map_or(u64::MAX, |lag| {
            let slack = clock.ticks_in(MAX_SWITCH_NANOSECONDS).saturating_add(lag);
            self.timer.coarse.saturating_add(slack)
        });
        let mut time = from.max(self.timer.coarse);
        while time < latest {
            let scope = self.host.resolve(&Context {
                time,
                tid: NO_THREAD,
                ..self.context
            });
            if is_incoming(scope.tid) {
                let tid = scope.tid;
                return Some(Recorded { time, tid });
            }
            time = scope.until.max(time + 1);
        }
        None
    }
}

/// A thread that the records have on the CPU at a time.
#[derive(Clone, Copy)]
struct Recorded {
    time: u64,
    tid: i32,
}
