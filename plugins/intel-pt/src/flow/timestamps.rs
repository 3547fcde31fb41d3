//! Reports times and cycles to the host. The `emit_` methods also move on to the thread that runs
//! at the new time.

use super::Flow;
use ptframe_sdk::wants;

impl Flow<'_, '_> {
    /// Reports the time of the next edge, which a packet has decided. The direct branches before it
    /// keep the old time, as in perf.
    #[inline]
    pub(super) fn emit_timestamp(&mut self) {
        self.report_time(0);
        self.report_cycles();
        self.update_scope(self.timer.coarse);
    }

    /// Reports the time of an event.
    pub(super) fn emit_event_timestamp(&mut self) {
        self.report_time(0);
        self.update_scope(self.timer.coarse_with_cycles());
    }

    /// Reports the time of a branch that may cross between the kernel and a program.
    ///
    /// Timing packets can be rare, and a return to a program must not get a time before the context
    /// switch that led to it. So perf adds an estimate for the instructions since the last one.
    pub(super) fn emit_transfer_timestamp(&mut self, source: u64, target: u64) {
        let kernel_start = self.scope.split;
        let may_be_from_kernel = source == 0 || source >= kernel_start;
        let is_to_program = (1..kernel_start).contains(&target);
        let estimate = if may_be_from_kernel && is_to_program {
            self.timer.instruction_ticks()
        } else {
            0
        };
        self.report_time(estimate);
        self.report_cycles();
        self.update_scope(self.timer.coarse_with_cycles().saturating_add(estimate));
    }

    /// Reports the fine time plus `extra_ticks`, but never a time before the last one reported.
    #[inline]
    pub(super) fn report_time(&mut self, extra_ticks: u64) {
        if self.wants(wants::TIME) {
            let time = self.timer.fine.saturating_add(extra_ticks);
            self.reported_time = self.reported_time.max(time);
            self.host.time(self.reported_time);
        }
    }

    /// Reports the cycles since the last report, if their count is exact at this point.
    #[inline]
    pub(super) fn report_cycles(&mut self) {
        if self.wants(wants::CYCLES)
            && self.cycles_are_exact
            && let Some(count) = self.timer.unreported_cycles.take()
        {
            self.host.cycles(count);
        }
    }

    /// Reports the time of the timing packet just read, if the output samples by time.
    #[inline]
    pub(super) fn report_clock(&mut self) {
        if self.wants(wants::CLOCK) {
            self.host.clock(self.timer.fine);
        }
    }
}
