//! Decoding without the code: only the addresses in the trace are reported.

use super::Flow;
use crate::packet::Packet;
use crate::settings::Detail;
use ptframe_sdk::{Event, branch, event};

impl Flow<'_, '_> {
    /// Takes a TIP or a TIP.PGD, whose source is unknown.
    pub(super) fn skim(&mut self, packet: Packet) {
        match packet {
            Packet::Tip(ip) => {
                let Some(target) = self.last_ip.update(ip) else {
                    return;
                };
                self.emit_event_timestamp();
                if std::mem::replace(&mut self.mode, self.next_mode).in_guest != self.mode.in_guest
                {
                    self.enter_scope(self.context.time.max(self.timer.coarse));
                }
                self.move_to(target);
                self.skim_instruction();
            }
            Packet::TipPgd(ip) => {
                if let Some(target) = self.last_ip.update(ip) {
                    self.begin_edge(target, branch::TRACE_END);
                }
                self.set_tracing(false);
            }
            _ => {}
        }
    }

    /// Reports the instruction at the current address, if no run will.
    pub(super) fn skim_instruction(&mut self) {
        if self.settings.detail != Detail::Full {
            self.report_instruction(self.event_at(
                self.address(),
                0,
                self.state_flags() & !branch::IN_TRANSACTION,
            ));
        }
    }

    pub(super) fn report_instruction(&mut self, at: Event) {
        let isa = self.place(at.address).isa;
        self.host.event(&Event {
            kind: event::INSTRUCTION,
            values: [isa.into(), 0, 0],
            ..at
        });
    }
}
