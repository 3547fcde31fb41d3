//! Handles the places at which the stream itself has a hole: a full buffer, or trace that a ring
//! overwrote between two snapshots.
//!
//! A hole is reported by the segment that decodes the trace before it, at the last time known.

use super::Flow;
use crate::packet::Reader;
use crate::settings::Detail;
use crate::stream::{Interval, Next};
use ptframe_sdk::{Event, error, event, wants};

/// The value of a RESTART that only says when a hole begins.
const ANNOUNCEMENT: u64 = 1;

impl Flow<'_, '_> {
    /// Reports the holes from `end`, where the current interval ends, up to the next PSB.
    pub(super) fn leave_interval(&mut self, mut end: u64) {
        while self.after_interval == Next::FullBuffer {
            self.report_gap(error::LOST_DATA);
            let Some(interval) = self.trace.interval_after_loss(end) else {
                return;
            };
            self.decode_without_psb(&interval);
            end = interval.end();
        }
        // The next PSB has a restart of its own. This one tells the host when the hole began, and
        // so which threads ran in it.
        if self.after_interval == Next::Nothing
            && self.wants(wants::TIME)
            && self.trace.next_psb(end).is_some()
        {
            self.report_time(0);
            self.host
                .event(&Event::new(event::RESTART, [ANNOUNCEMENT, 0, 0]));
        }
    }

    /// Decodes the trace between a full buffer and the next PSB.
    ///
    /// The kernel resets the CPU's count of bytes to the next PSB only when an event first starts
    /// (`pt_config` in arch/x86/events/intel/pt.c). So tracing may resume with just a TIP.PGE.
    fn decode_without_psb(&mut self, interval: &Interval) {
        self.start_interval(interval);
        self.timer.forget_crystal();
        self.on_trace_stop();
        self.move_to(0);
        // The CPU may compress an address against one that was lost.
        self.last_ip.forget();

        let mut reader = Reader::new(&interval.bytes, self.settings.errata);
        self.start_loss(self.cause_here(error::LOST_DATA), first_flow_packet(reader));
        if self.settings.detail != Detail::PsbsOnly {
            self.decode_packets(&mut reader);
        }
    }
}

/// The offset of the first packet that is not a status packet. Those before it are not lost.
fn first_flow_packet(mut reader: Reader) -> usize {
    while matches!(reader.read(), Ok(Some(packet)) if packet.is_status()) {}
    reader.packet_start
}
