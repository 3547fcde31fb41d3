//! Errors, and the way back to the flow.
//!
//! When the packets are sound and only the walk has failed, decoding resumes at the next address in the trace.
//! After a bad packet nothing tells where packets start, so it resumes at the next PSB.

use super::{Flow, FlowLost};
use crate::packet::{Packet, Reader};
use ptframe_sdk::{branch, error};

/// A stretch of trace that is not being decoded.
pub struct Loss {
    kind: u64,
    space: u32,
    address: u64,
    /// In the interval.
    start: usize,
}

impl Flow<'_, '_> {
    pub(super) fn report_error(&mut self, kind: u64, offset: u64) {
        self.report_time(self.timer.instruction_ticks());
        let address = self.address();
        self.host.error(
            kind,
            self.scope.space(address),
            address,
            self.trace.padded_offset(offset),
        );
    }

    #[cold]
    pub(super) fn lose(&mut self, FlowLost(kind): FlowLost, reader: &mut Reader) {
        if kind == error::OVERFLOW {
            return self.overflow(reader);
        }
        self.end_loss(reader.packet_start);
        self.report_error(kind, self.offset + reader.packet_start as u64);
        self.start_loss(kind, reader);
        // The packet that could not be followed may still tell where the program went.
        let has_address = || {
            matches!(
                reader.at(reader.packet_start).read(),
                Ok(Some(Packet::Tip(_) | Packet::Fup(_)))
            )
        };
        if !self.settings.recovers_as_perf && has_address() {
            reader.unread();
        }
        if kind == error::BAD_PACKET {
            reader.position = reader.bytes.len();
        } else if kind == error::NO_CODE {
            self.move_to(0);
            // A compressed address lies near the last, so perf expects it to lack code too.
            if self.settings.recovers_as_perf {
                self.last_ip.forget();
            }
        }
    }

    fn start_loss(&mut self, kind: u64, reader: &Reader) {
        let address = self.address();
        self.loss = Some(Loss {
            kind,
            space: self.scope.space(address),
            address,
            start: reader.packet_start,
        });
        self.pending.clear();
        self.after_overflow = false;
        self.release_thread();
    }

    /// Reports the bytes that the current loss has cost up to `end` in the interval.
    pub(super) fn end_loss(&mut self, end: usize) {
        if let Some(loss) = self.loss.as_mut().filter(|loss| loss.start < end) {
            self.host.skipped(
                loss.kind,
                loss.space,
                loss.address,
                (end - loss.start) as u64,
            );
            loss.start = end;
        }
    }

    /// OVF: the CPU dropped packets. A FUP or a TIP.PGE says where it went on.
    pub(super) fn overflow(&mut self, reader: &Reader) {
        self.end_loss(reader.packet_start);
        self.report_error(error::OVERFLOW, self.offset + reader.packet_start as u64);
        (self.loss, self.after_overflow) = (None, true);
        self.pending.clear();
        self.trace_stop();
        self.move_to(0);
        let needs_address = || {
            matches!(
                reader.peek(),
                Some(Packet::Tnt(_) | Packet::Tip(_) | Packet::TipPgd(_))
            )
        };
        if self.settings.errata.overflow_drops_fup && needs_address() {
            self.start_loss(error::OVERFLOW, reader);
        }
    }

    /// Takes a packet while the flow is lost.
    pub(super) fn seek_address(&mut self, packet: Packet, reader: &Reader) {
        let (ip, flags) = match packet {
            Packet::Tip(ip) | Packet::TipPge(ip) => {
                self.set_tracing(true);
                (ip, 0)
            }
            Packet::TipPgd(ip) => {
                self.set_tracing(false);
                (ip, branch::TRACE_END)
            }
            Packet::Fup(ip) => (ip, 0),
            Packet::ModeTsx { in_transaction, .. } => {
                self.in_transaction = in_transaction;
                return;
            }
            Packet::TraceStop => return self.trace_stop(),
            Packet::Ovf => return self.overflow(reader),
            _ => return,
        };
        let told = self.last_ip.update(ip);
        let address = match packet {
            _ if self.settings.recovers_as_perf => told.or(Some(self.address())),
            Packet::TipPgd(_) => None,
            // It may be the source of an interrupt, after which that instruction did not run.
            Packet::Fup(_) if matches!(reader.peek(), Some(Packet::Tip(_) | Packet::TipPgd(_))) => {
                None
            }
            _ => told,
        };
        if let Some(address @ 1..) = address {
            self.end_loss(reader.packet_start);
            self.loss = None;
            // Changes that came while the flow was lost belong to no branch.
            (self.mode.width, self.mode.interrupts_enabled) =
                (self.next_mode.width, self.next_mode.interrupts_enabled);
            self.begin_trace(address, flags);
        }
    }
}
