//! PSB packets, and the seams between segments.
//!
//! Each PSB is handled in two halves, whether the stream is split there or not. The first, *arriving*, finishes what
//! the interval before left open and reports the PSB; it belongs to the earlier segment. The second, *restarting*,
//! builds the state from the header, and a little [`Carry`] that packets alone tell; it belongs to the later. So a split changes nothing.

use super::{Flow, FlowLost, FlowResult, Mode, events::PendingEvents, fast_path::PathCache, scope};
use crate::packet::{Packet, Reader};
use crate::settings::Detail;
use crate::state::LastIp;
use crate::stream::{Interval, PsbHeader};
use crate::time::{self, CarriedTime, Timer};
use ptframe_sdk::{Edge, Event, NO_LEVEL, Segment, error, event, wants};

impl Flow<'_, '_> {
    pub fn decode(&mut self, segment: &Segment) {
        let mut decoded_any = false;
        for interval in self.trace.intervals(segment.start) {
            let header = PsbHeader::read(&interval.bytes, self.settings.errata);
            let follows_ours = self.continues;
            if follows_ours {
                self.arrive(&interval, &header);
            }
            if interval.offset >= segment.end {
                return;
            }
            let follows_other = !decoded_any && self.trace.is_continued_at(interval.offset);
            if !follows_ours && !follows_other {
                self.begin(&interval, &header);
            }
            let needs_carry =
                self.wants(scope::NEEDS_FINE_TIME) && self.settings.detail != Detail::PsbsOnly;
            let carry = match (needs_carry && follows_ours, needs_carry && follows_other) {
                (true, _) => self.timer.carry(),
                (_, true) => self.look_back(interval.offset),
                _ => CarriedTime::default(),
            };
            self.decode_interval(&interval, &header, carry, follows_ours || follows_other);
            decoded_any = true;
        }
        if !decoded_any && segment.start == 0 && segment.end != 0 {
            self.enter_buffer(0);
            self.enter_scope(0);
            self.host.note(
                "an Intel PT stream has no PSB packet, so there is no place to start decoding it",
            );
        }
    }

    fn decode_interval(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        carry: CarriedTime,
        is_continued: bool,
    ) {
        let mut reader = Reader::new(&interval.bytes, self.settings.errata);
        if let Err(lost) = self.restart(interval, header, carry, is_continued, &mut reader) {
            self.lose(lost, &mut reader);
        }
        if self.settings.detail == Detail::PsbsOnly {
            self.end_loss(reader.position);
        } else {
            self.decode_packets(&mut reader);
        }
    }

    /// Arrives at a PSB after a gap, or at the first.
    fn begin(&mut self, interval: &Interval, header: &PsbHeader) {
        self.enter_header(interval, header);
        if self.trace.next_psb(0) != Some(interval.offset) {
            self.host.event(&Event::new(event::RESTART, [0; 3]));
        }
        let offset = if self.wants(wants::POWER) {
            self.trace.offset_shown_after_gap(interval.offset)
        } else {
            0
        };
        self.report_header(header, offset, false);
    }

    /// Arrives at a PSB from the interval before.
    fn arrive(&mut self, interval: &Interval, header: &PsbHeader) {
        let was_lost = self.loss.take().is_some();
        let walks =
            self.settings.traces_branches && self.settings.detail == Detail::Full && !was_lost;
        // With tracing off there is nowhere to walk from: it was turned on with this PSB.
        let stop = header
            .address
            .filter(|_| walks && self.tracing && !header.is_premature);
        let walked = stop.map_or(Ok(()), |address| self.walk_to(address));
        if let Err(FlowLost(kind)) = walked {
            self.report_error(kind, interval.offset);
        }
        if let Some(time) = self.time_of(interval, header) {
            self.timer.estimate_cycles(time);
        }
        self.cycles_are_exact = true;
        self.report_cycles();

        if let (Err(_), Some(address)) = (walked, stop) {
            // perf takes the header's FUP as the place to resume, and does not report the PSB.
            self.enter_header(
                interval,
                &PsbHeader {
                    tsc: header.tsc.filter(|_| header.tsc_first),
                    ..*header
                },
            );
            self.host.edge(&Edge::trace_begin(
                address,
                self.scope.space(address),
                NO_LEVEL,
            ));
            self.report_frequency(header.ratio.unwrap_or(0), self.event_at(address, 0, 0));
        } else {
            self.enter_header(interval, header);
            self.report_header(header, self.trace.padded_offset(interval.offset), was_lost);
        }
    }

    fn time_of(&self, interval: &Interval, header: &PsbHeader) -> Option<u64> {
        let reference = self.trace.reference(interval.offset, self.settings);
        time::time_of(
            header,
            if self.settings.is_timed() {
                self.offset_of
            } else {
                &|_| None
            },
            reference,
        )
    }

    /// Reports the time and the thread at a PSB.
    fn enter_header(&mut self, interval: &Interval, header: &PsbHeader) {
        let time = self
            .time_of(interval, header)
            .filter(|_| self.settings.is_timed());
        if let Some(time) = time {
            self.reported_time = time;
            self.host.time(time);
        }
        self.mode.in_guest = header.in_guest;
        self.context.tid = -1;
        self.enter_buffer(interval.offset);
        self.resolve(time.unwrap_or(self.timer.coarse), 0);
        if let Some(tid) = time.and_then(|time| self.outgoing_thread(interval, header, time)) {
            self.context.tid = tid;
            self.resolve(self.context.time, 0);
        }
        self.host.enter(&self.scope);
    }

    fn report_header(&mut self, header: &PsbHeader, offset: u64, was_lost: bool) {
        if !header.is_complete {
            return;
        }
        let address = header.address.unwrap_or(0);
        let at = if was_lost {
            self.event_at(0, address, 0)
        } else {
            self.event_at(address, 0, 0)
        };
        if self.wants(wants::POWER) {
            self.host.event(&Event {
                kind: event::SYNC,
                values: [offset, 0, 0],
                ..at
            });
        }
        self.report_frequency(header.ratio.unwrap_or(0), at);
        if let Some(offset) = header
            .in_guest
            .then(|| (self.offset_of)(header.vmcs))
            .flatten()
        {
            self.host
                .event(&Event::new(event::GUEST_CLOCK, [offset, header.vmcs, 0]));
        }
        if self.settings.detail != Detail::Full && address != 0 {
            self.mode.width = header.width.unwrap_or(0);
            self.report_instruction(self.event_at(address, 0, 0));
        }
    }

    fn look_back(&self, offset: u64) -> CarriedTime {
        let Some(before) = self.trace.interval_before(offset) else {
            return CarriedTime::default();
        };
        let reference = self.trace.reference(before.offset, self.settings);
        Timer::replay(
            self.settings,
            self.offset_of,
            &before.bytes,
            reference,
            true,
        )
        .carry()
    }

    /// Replaces all state with the header's, and reads past it.
    fn restart(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        carry: CarriedTime,
        is_continued: bool,
        reader: &mut Reader,
    ) -> FlowResult {
        if self.blocks.trim() {
            *self.paths = PathCache::default();
        }
        self.returns.clear();
        self.sample.clear();
        self.enter_header(interval, header);
        self.timer.restart(
            header,
            self.trace.reference(interval.offset, self.settings),
            carry,
        );
        if let Some(vmcs) = self
            .timer
            .guest_without_offset()
            .filter(|_| self.settings.rates.tsc_per_ctc.is_some())
        {
            self.host.note(&format!(
                "the trace does not tell the TSC offset of the guest with VMCS {vmcs:#x}: \
                 if its times are wrong, pass --option tsc-offset=OFFSET"
            ));
        }
        (
            self.offset,
            self.continues,
            self.pip_end,
            self.batch_resumes_at,
        ) = (interval.offset, interval.continues, None, 0);
        (self.tracing, self.in_transaction) = (header.address.is_some(), header.in_transaction);
        (
            self.branch_flags,
            self.after_overflow,
            self.loss,
            self.cycles_are_exact,
        ) = (0, false, None, true);
        self.mode = Mode {
            width: header.width.unwrap_or(0),
            // perf starts with interrupts disabled.
            interrupts_enabled: header
                .interrupts_enabled
                .or((!is_continued).then_some(false)),
            in_guest: header.in_guest,
        };
        self.next_mode = self.mode;
        self.hold_thread();
        self.last_ip = LastIp::default();
        self.last_ip.set(header.address.unwrap_or(0));
        self.move_to(header.address.unwrap_or(0));

        let mut packets = Reader::new(&reader.bytes[..header.end], self.settings.errata);
        while self.next_packet(&mut packets)?.is_some() {}
        self.pending = PendingEvents::default();
        (reader.position, reader.packet_start) = (header.end, header.end);
        // An overflow may swallow the end of a header, and a bad packet is reported when it is read.
        match { *reader }.read() {
            _ if header.is_complete => Ok(()),
            Ok(Some(Packet::Ovf)) | Err(_) => Ok(()),
            Ok(Some(_)) => Err(FlowLost(error::MISMATCH)),
            Ok(None) => Err(FlowLost(error::BAD_PACKET)),
        }
    }
}
