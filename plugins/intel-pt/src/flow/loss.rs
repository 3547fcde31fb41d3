//! Reports errors, and finds the place where decoding can resume.
//!
//! If the packets are valid and only the walk has failed, decoding resumes at the next address in
//! the trace. After a bad packet nothing shows where packets start, so it resumes at the next PSB.

use super::{Flow, FlowLost};
use crate::packet::{CommonPacket, CompressedIp, Packet, Reader};
use crate::stream::Next;
use ptframe_sdk::{Event, Shape, branch, error, event, wants};

/// The reason for a [`FlowLost`] at a compressed return whose call an earlier error has hidden. It
/// is never reported, because the host is given the cause of that error.
const RETURN_INTO_GAP: u64 = u64::MAX;

/// An error, and the place at which it happened.
#[derive(Clone, Copy)]
pub struct Cause {
    kind: u64,
    space: u32,
    address: u64,
}

/// A range of trace that is being skipped.
pub struct Loss {
    cause: Cause,
    /// The offset in the interval of the first skipped byte that has not been reported yet.
    start: usize,
}

impl Flow<'_, '_> {
    /// An error of `kind` at the current address.
    pub(super) fn cause_here(&self, kind: u64) -> Cause {
        let address = self.address();
        Cause {
            kind,
            space: self.scope.space(address),
            address,
        }
    }

    /// Reports an error of `kind` at the current address, and at `offset` in the stream.
    pub(super) fn report_error(&mut self, kind: u64, offset: u64) {
        self.report_cause(self.cause_here(kind), offset);
    }

    fn report_cause(&mut self, cause: Cause, offset: u64) {
        self.report_time(self.timer.instruction_ticks());
        let offset = self.trace.padded_offset(offset);
        self.host
            .error(cause.kind, cause.space, cause.address, offset);
    }

    /// Reports that trace is missing here because of an error that the host already knows of.
    pub(super) fn report_gap(&mut self, kind: u64) {
        self.report_time(0);
        self.host.event(&Event::new(event::GAP, [kind, 0, 0]));
    }

    /// Reports what ran of the current block, which ends in a compressed return that has no call.
    /// Returns the error for that.
    pub(super) fn return_without_call(&mut self, shape: &Shape) -> FlowLost {
        let mismatch = self.mismatch(shape);
        match self.last_error {
            Some(cause) if cause.kind != error::MISMATCH => FlowLost(RETURN_INTO_GAP),
            _ => mismatch,
        }
    }

    /// Reports that the current packet could not be followed, and starts to skip packets.
    #[cold]
    pub(super) fn on_flow_lost(&mut self, FlowLost(kind): FlowLost, reader: &mut Reader) {
        if kind == error::OVERFLOW {
            self.on_overflow(reader);
            return;
        }
        // A buffer can fill up at any byte, and what that cuts off is part of the same loss.
        if self.after_interval == Next::FullBuffer && reader.ran_out() {
            reader.position = reader.bytes.len();
            return;
        }
        self.report_skipped(reader.packet_start);
        let cause = match self.last_error {
            Some(earlier) if kind == RETURN_INTO_GAP => earlier,
            _ => self.cause_here(kind),
        };
        if matches!(cause.kind, error::OVERFLOW | error::LOST_DATA) {
            self.report_gap(cause.kind);
        } else {
            self.report_cause(cause, self.packet_offset(reader));
        }
        self.start_loss(cause, reader.packet_start);
        if self.may_resume_at_failed_packet(kind, reader) {
            reader.unread();
        }
        if kind == error::BAD_PACKET {
            reader.position = reader.bytes.len();
        } else if kind == error::NO_CODE || kind == RETURN_INTO_GAP {
            self.move_to(0);
        }
    }

    /// Whether the packet that could not be followed may still say where the program went.
    fn may_resume_at_failed_packet(&mut self, kind: u64, reader: &Reader) -> bool {
        let Ok(Some(packet)) = reader.at(reader.packet_start).read() else {
            return false;
        };
        if !self.settings.recovers_as_perf {
            return matches!(packet, Packet::Tip(_) | Packet::Fup(_));
        }
        let Packet::Tip(ip) = packet else {
            return false;
        };
        kind == error::NO_CODE && !ip.is_suppressed() && self.has_code(self.last_ip.expand(ip))
    }

    /// Starts to skip packets, from the offset `start` in the interval on.
    pub(super) fn start_loss(&mut self, cause: Cause, start: usize) {
        self.loss = Some(Loss { cause, start });
        self.forget_calls(cause);
        self.pending.clear();
        self.after_overflow = false;
        self.unpin_thread();
    }

    /// Empties the return stack. The calls and returns in a gap change the CPU's own, so a later
    /// compressed return would be given a wrong target.
    fn forget_calls(&mut self, cause: Cause) {
        self.returns.clear();
        self.last_error = Some(cause);
    }

    /// Reports the bytes that the current loss, if any, has cost up to `end` in the interval.
    pub(super) fn report_skipped(&mut self, end: usize) {
        if let Some(loss) = &mut self.loss
            && loss.start < end
        {
            let bytes = (end - loss.start) as u64;
            let cause = loss.cause;
            loss.start = end;
            // This tells the host how long the gap has lasted.
            self.report_time(0);
            self.host
                .skipped(cause.kind, cause.space, cause.address, bytes);
        }
    }

    /// Handles an OVF, which says that the CPU dropped packets. A FUP or a TIP.PGE will say where
    /// tracing resumed.
    pub(super) fn on_overflow(&mut self, reader: &Reader) {
        self.report_skipped(reader.packet_start);
        let cause = self.cause_here(error::OVERFLOW);
        self.report_cause(cause, self.packet_offset(reader));
        self.forget_calls(cause);
        // The CPU has dropped the address that the next one would be compressed against. Intel's
        // decoder takes it as zero (`pt_evt_decode_ovf` in libipt).
        self.last_ip.set(0);
        self.loss = None;
        self.after_overflow = true;
        self.pending.clear();
        self.on_trace_stop();
        self.move_to(0);
        // MTC packets were dropped too, so the next one tells better which thread runs by now.
        if let Some(next_mtc) = self.timer.next_mtc_time(reader)
            && let Some(period) = self.timer.max_lag()
        {
            self.update_scope(next_mtc.saturating_sub(period));
        }
        let lacks_address = self.settings.errata.overflow_drops_fup
            && matches!(
                reader.peek(),
                Some(Packet::Tnt(_) | Packet::Tip(_) | Packet::TipPgd(_))
            );
        if lacks_address {
            self.start_loss(self.cause_here(error::OVERFLOW), reader.packet_start);
        }
    }

    /// Passes the packets at which [`Self::try_to_resume`] would only find that code is still
    /// missing. Where a whole file is, they are nearly all of the trace.
    pub(super) fn skip_missing_code(&mut self, reader: &mut Reader) {
        let lacks_code = |loss: &Loss| loss.cause.kind == error::NO_CODE;
        let is_plain = self.settings.recovers_as_perf
            && self.loss.as_ref().is_some_and(lacks_code)
            && self.tracing
            && self.mode.width != 0
            && self.timer.coarse < self.scope.until
            && self.sample_end == u64::MAX
            && reader.item_size == 0
            && !self.wants(wants::LOG);
        if !is_plain {
            return;
        }
        while let Some((packet, length)) = CommonPacket::at(reader.bytes, reader.position) {
            match packet {
                CommonPacket::Tnt(_) | CommonPacket::Pad => {}
                CommonPacket::Tip(ip) if !ip.stands_alone() => {
                    let address = self.last_ip.expand(ip);
                    let code = self.host.code(self.scope.space(address), address);
                    if !code.from(address).is_empty() {
                        return;
                    }
                    self.last_ip.set(address);
                }
                _ => return,
            }
            reader.position += length;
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
        let Some(address) = self.address_to_resume_at(packet, ip, reader) else {
            return;
        };
        self.report_skipped(reader.packet_start);
        self.loss = None;
        // Changes of mode that came while the flow was lost belong to no branch.
        self.apply_mode_exec();
        self.find_thread_after_gap(address, reader);
        self.begin_trace(address, flags);
    }

    /// Expands `ip`, which is that of `packet`, and returns it if decoding can resume there.
    fn address_to_resume_at(
        &mut self,
        packet: Packet,
        ip: CompressedIp,
        reader: &Reader,
    ) -> Option<u64> {
        let packet_address = self.last_ip.update(ip);
        let was_traced = address_was_traced(packet, reader);
        let kind = self.loss.as_ref()?.cause.kind;
        if !self.settings.recovers_as_perf || kind == error::LOST_DATA {
            let address = packet_address?;
            return (address != 0 && was_traced).then_some(address);
        }
        let address = packet_address.unwrap_or(self.address());
        let resumes = if address == 0 {
            false
        } else if kind == error::NO_CODE && !ip.stands_alone() {
            // perf skips every compressed address, because it lies near the last one and is likely
            // to lack code too. But within the kernel all addresses are compressed.
            packet_address.is_some() && was_traced && self.has_code(address)
        } else if matches!(packet, Packet::Fup(_)) && !was_traced {
            // perf would walk on from the interrupted instruction, to branches that never ran.
            !self.has_code(address)
        } else {
            true
        };
        resumes.then_some(address)
    }

    /// Whether there is an instruction at `address`, for the thread that runs now.
    pub(super) fn has_code(&mut self, address: u64) -> bool {
        self.update_scope(self.timer.coarse);
        let saved_position = self.position;
        self.move_to(address);
        let shape = self.shape();
        self.set_position(saved_position);
        shape.instructions > 0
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
