//! The main loop, which reads the packets of an interval and passes each to its handler.

use super::{Flow, FlowLost, FlowResult};
use crate::packet::{Packet, Reader, write_line};
use crate::settings::Detail;
use ptframe_sdk::{error, wants};

impl Flow<'_, '_> {
    /// Decodes the packets from the end of a PSB header to the end of its interval.
    pub(super) fn decode_packets(&mut self, reader: &mut Reader) {
        loop {
            match self.decode_some(reader) {
                Ok(true) => {}
                Ok(false) => break,
                Err(lost) => self.on_flow_lost(lost, reader),
            }
        }
        self.report_skipped(reader.bytes.len());
    }

    /// Runs the fast path as far as it goes, and then decodes one packet on the slow path. Returns
    /// false at the end of the interval.
    #[inline]
    fn decode_some(&mut self, reader: &mut Reader) -> FlowResult<bool> {
        if self.loss.is_some() {
            self.skip_missing_code(reader);
        }
        let remaining_bits = self.run_fast_path(reader);
        if !remaining_bits.is_empty() {
            self.on_tnt(remaining_bits, reader)?;
            return Ok(true);
        }
        let Some(packet) = self.next_packet(reader)? else {
            return Ok(false);
        };
        self.cycles_are_exact = !self.settings.has_cyc_threshold || self.timer.follows_cyc(reader);
        if self.loss.is_some() {
            self.try_to_resume(packet, reader);
        } else {
            self.dispatch(packet, reader)?;
        }
        Ok(true)
    }

    fn dispatch(&mut self, packet: Packet, reader: &mut Reader) -> FlowResult {
        let walks_code = self.settings.detail == Detail::Full;
        match packet {
            Packet::Tnt(bits) if walks_code => self.on_tnt(bits, reader)?,
            Packet::Tip(ip) if walks_code => self.on_tip(ip)?,
            Packet::TipPgd(ip) if walks_code => self.on_tip_pgd(ip, reader)?,
            Packet::Tip(ip) => self.on_tip_without_code(ip),
            Packet::TipPgd(ip) => self.on_tip_pgd_without_code(ip),
            Packet::TipPge(ip) => self.on_tip_pge(ip),
            Packet::Fup(ip) => self.on_fup(ip, reader)?,
            Packet::Ovf => self.on_overflow(reader),
            Packet::TraceStop => self.on_trace_stop(),
            _ => self.on_event_packet(packet, reader),
        }
        Ok(())
    }

    /// Reads a packet, and applies what it says about time and mode. Those hold whatever state the
    /// flow is in, even while it is lost.
    #[inline]
    pub(super) fn next_packet(&mut self, reader: &mut Reader) -> FlowResult<Option<Packet>> {
        let was_in_pebs_block = reader.item_size != 0;
        let read = reader.read();
        if self.wants(wants::LOG) && read != Ok(None) {
            self.log_packet(read.ok().flatten(), reader);
        }
        let Some(packet) = read.map_err(|_| FlowLost(error::BAD_PACKET))? else {
            return Ok(None);
        };
        let offset = self.packet_offset(reader);
        if offset >= self.sample_end {
            self.enter_buffer(offset);
            self.enter_scope(self.context.time);
        }
        match packet {
            Packet::Pip { non_root, .. } => {
                self.next_mode.in_guest = non_root;
                self.pip_end = Some(reader.position);
            }
            Packet::ModeExec {
                width,
                interrupts_enabled,
            } => {
                self.next_mode.width = width;
                self.next_mode.interrupts_enabled = Some(interrupts_enabled);
            }
            Packet::Cbr { ratio, .. } => self.pending.frequency_change |= ratio != self.timer.ratio,
            Packet::Bbp { .. } if !was_in_pebs_block => self.pebs_record.clear(),
            _ => {}
        }
        let gives_time = self.timer.update(packet, reader);
        if matches!(packet, Packet::Tsc(_)) {
            self.on_tsc();
        }
        if gives_time || packet == Packet::Ovf {
            self.report_clock();
        }
        Ok(Some(packet))
    }

    /// Reads up to and including the next packet that is not a [status](Packet::is_status) packet.
    pub(super) fn next_flow_packet(&mut self, reader: &mut Reader) -> FlowResult<Option<Packet>> {
        loop {
            match self.next_packet(reader)? {
                Some(packet) if packet.is_status() => {}
                other => return Ok(other),
            }
        }
    }

    /// The offset in the stream of the packet that `reader` has just read.
    #[inline]
    pub(super) fn packet_offset(&self, reader: &Reader) -> u64 {
        self.interval_offset + reader.packet_start as u64
    }

    /// Writes the packet that `reader` has just read to the log. `None` is a bad packet.
    #[cold]
    fn log_packet(&mut self, packet: Option<Packet>, reader: &Reader) {
        let start = reader.packet_start;
        let bytes = &reader.bytes[start..reader.position.max(start + 1)];
        let offset = self.trace.padded_offset(self.packet_offset(reader));
        let mut line = String::new();
        if write_line(&mut line, offset, bytes, packet).is_ok() {
            self.host.log(&line);
        }
    }
}
