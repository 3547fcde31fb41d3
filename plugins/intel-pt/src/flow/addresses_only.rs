//! Decoding without the code (`--itrace=q`, or a trace without TNT packets), which reports only the
//! addresses that the trace itself holds.

use super::Flow;
use crate::packet::CompressedIp;
use crate::settings::Detail;
use ptframe_sdk::{Event, branch, event};

impl Flow<'_, '_> {
    /// Handles a TIP whose source is unknown.
    pub(super) fn on_tip_without_code(&mut self, ip: CompressedIp) {
        let Some(target) = self.last_ip.update(ip) else {
            return;
        };
        self.emit_event_timestamp();
        let was_in_guest = self.mode.in_guest;
        self.mode = self.next_mode;
        if was_in_guest != self.mode.in_guest {
            self.enter_scope(self.context.time.max(self.timer.coarse));
        }
        self.move_to(target);
        self.report_address_if_not_walking();
    }

    /// Handles a TIP.PGD whose source is unknown.
    pub(super) fn on_tip_pgd_without_code(&mut self, ip: CompressedIp) {
        if let Some(target) = self.last_ip.update(ip) {
            self.report_begin_edge(target, branch::TRACE_END);
        }
        self.set_tracing(false);
    }

    /// Reports the instruction at the current address, unless the walk will report it in an edge.
    pub(super) fn report_address_if_not_walking(&mut self) {
        if self.settings.detail != Detail::Full {
            let flags = self.state_flags() & !branch::IN_TRANSACTION;
            self.report_instruction(self.event_at(self.address(), 0, flags));
        }
    }

    /// Reports that the one instruction at the event's address ran.
    pub(super) fn report_instruction(&mut self, at: Event) {
        let isa = self.place(at.address).isa;
        self.host.event(&Event {
            kind: event::INSTRUCTION,
            values: [isa.into(), 0, 0],
            ..at
        });
    }
}
