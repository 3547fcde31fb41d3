//! Reports errors, and finds the place where decoding can resume.
//!
//! If the packets are valid and only the walk has failed, decoding resumes at the next address in
//! the trace. After a bad packet nothing shows where packets start, so it resumes at the next PSB.

use super::{Flow, FlowLost};
use crate::packet::{Packet, Reader};
use ptframe_sdk::{branch, error};

/// A range of trace that is being skipped, and the error that caused it.
pub struct Loss {
    kind: u64,
    space: u32,
    address: u64,
    /// The offset in the interval of the first skipped byte that has not been reported yet.
    start: usize,
}

impl Flow<'_, '_> {
    /// Reports an error of `kind` at the current address, and at `offset` in the stream.
    pub(super) fn report_error(&mut self, kind: u64, offset: u64) {
        self.report_time(self.timer.instruction_ticks());
        let address = self.address();
        let space = self.scope.space(address);
        let offset = self.trace.padded_offset(offset);
        self.host.error(kind, space, address, offset);
    }

    /// Reports that the current packet could not be followed, and starts to skip packets.
    #[cold]
    pub(super) fn on_flow_lost(&mut self, FlowLost(kind): FlowLost, reader: &mut Reader) {
        if kind == error::OVERFLOW {
            self.on_overflow(reader);
            return;
        }
        self.report_skipped(reader.packet_start);
        self.report_error(kind, self.packet_offset(reader));
        self.start_loss(kind, reader);
        if !self.settings.recovers_as_perf {
            // The packet that could not be followed may still say where the program went.
            let failed_packet = reader.at(reader.packet_start).read();
            if matches!(failed_packet, Ok(Some(Packet::Tip(_) | Packet::Fup(_)))) {
                reader.unread();
            }
        }
        if kind == error::BAD_PACKET {
            reader.position = reader.bytes.len();
        } else if kind == error::NO_CODE {
            self.move_to(0);
            // A compressed address lies near the last one, so perf expects it to lack code too.
            if self.settings.recovers_as_perf {
                self.last_ip.forget();
            }
        }
    }

    /// Starts to skip packets, from the current one on.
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
        self.unpin_thread();
    }

    /// Reports the bytes that the current loss, if any, has cost up to `end` in the interval.
    pub(super) fn report_skipped(&mut self, end: usize) {
        if let Some(loss) = &mut self.loss
            && loss.start < end
        {
            let bytes = (end - loss.start) as u64;
            self.host
                .skipped(loss.kind, loss.space, loss.address, bytes);
            loss.start = end;
        }
    }

    /// Handles an OVF, which says that the CPU dropped packets. A FUP or a TIP.PGE will say where
    /// tracing resumed.
    pub(super) fn on_overflow(&mut self, reader: &Reader) {
        self.report_skipped(reader.packet_start);
        self.report_error(error::OVERFLOW, self.packet_offset(reader));
        self.loss = None;
        self.after_overflow = true;
        self.pending.clear();
        self.on_trace_stop();
        self.move_to(0);
        let lacks_address = self.settings.errata.overflow_drops_fup
            && matches!(
                reader.peek(),
                Some(Packet::Tnt(_) | Packet::Tip(_) | Packet::TipPgd(_))
            );
        if lacks_address {
            self.start_loss(error::OVERFLOW, reader);
        }
    }

    /// Handles a packet while the flow is lost, and resumes decoding if it has a usable address.
    pub(super) fn try_to_resume(&mut self, packet: Packet, reader: &Reader) {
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
            Packet::TraceStop => {
                self.on_trace_stop();
                return;
            }
            Packet::Ovf => {
                self.on_overflow(reader);
                return;
            }
            _ => return,
        };
        let packet_address = self.last_ip.update(ip);
        let address = if self.settings.recovers_as_perf {
            packet_address.unwrap_or(self.address())
        } else if address_was_traced(packet, reader) {
            packet_address.unwrap_or(0)
        } else {
            0
        };
        if address == 0 {
            return;
        }
        self.report_skipped(reader.packet_start);
        self.loss = None;
        // Changes of mode that came while the flow was lost belong to no branch.
        self.apply_mode_exec();
        self.begin_trace(address, flags);
    }
}

/// Whether the instruction at the address in `packet` is sure to have run with tracing on.
fn address_was_traced(packet: Packet, reader: &Reader) -> bool {
    match packet {
        Packet::TipPgd(_) => false,
        // A FUP before a TIP is the source of an interrupt, so its instruction did not run.
        Packet::Fup(_) => !matches!(reader.peek(), Some(Packet::Tip(_) | Packet::TipPgd(_))),
        _ => true,
    }
}
