//! Decodes a segment interval by interval, and handles the PSB at the start of each.
//!
//! Every PSB is handled in two halves, whether the stream is split there or not. That is why a
//! split changes nothing in the output.
//!
//! 1. `arrive_at_psb` finishes what the interval before left open, and reports the PSB. This half
//!    belongs to the segment that ends at the PSB.
//! 2. `restart_at_psb` rebuilds the decoder's state from the PSB's header, and from a small
//!    [`CarriedTime`] that needs only the packets of the interval before. This half belongs to the
//!    segment that starts at the PSB.

use super::fast_path::PathCache;
use super::pending::PendingEvents;
use super::scope::NO_THREAD;
use super::{Flow, FlowLost, FlowResult, Mode, NEEDS_FINE_TIME};
use crate::packet::{Packet, Reader};
use crate::settings::Detail;
use crate::state::LastIp;
use crate::stream::{Interval, Next, PsbHeader};
use crate::time::{self, CarriedTime, Timer};
use ptframe_sdk::{Edge, Event, NO_LEVEL, Segment, error, event, wants};

impl Flow<'_, '_> {
    /// Decodes the intervals that start within `segment`.
    pub fn decode(&mut self, segment: &Segment) {
        let mut decoded_any = false;
        for interval in self.trace.intervals(segment.start) {
            let header = PsbHeader::read(&interval.bytes, self.settings.errata);
            let follows_this_segment = self.after_interval == Next::Psb;
            if follows_this_segment {
                self.arrive_at_psb(&interval, &header);
            }
            if interval.offset >= segment.end {
                return;
            }
            let follows_other_segment =
                !decoded_any && self.trace.has_interval_before(interval.offset);
            let after_gap = !follows_this_segment && !follows_other_segment;
            if after_gap {
                self.arrive_after_gap(&interval, &header);
            }
            let needs_carried_time =
                self.wants(NEEDS_FINE_TIME) && self.settings.detail != Detail::PsbsOnly;
            // The interval before may lack a PSB if it starts at a loss. Then a segment that starts
            // here could not know what the timer does.
            let follows_loss = self.trace.is_loss_at(self.interval_offset);
            let carried = if after_gap || !needs_carried_time {
                CarriedTime::default()
            } else if follows_this_segment && !follows_loss {
                self.timer.carried_time()
            } else {
                self.replay_interval_before(interval.offset)
            };
            self.decode_interval(&interval, &header, carried, after_gap);
            self.leave_interval(interval.end());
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
        carried: CarriedTime,
        after_gap: bool,
    ) {
        let mut reader = Reader::new(&interval.bytes, self.settings.errata);
        self.restart_at_psb(interval, header, carried, after_gap);
        if let Err(lost) = self.read_past_header(header, &mut reader) {
            self.on_flow_lost(lost, &mut reader);
        }
        if self.settings.detail == Detail::PsbsOnly {
            self.report_skipped(reader.position);
        } else {
            self.decode_packets(&mut reader);
        }
    }

    /// Reports a PSB that no interval leads into: the stream's first, or the first after a gap.
    fn arrive_after_gap(&mut self, interval: &Interval, header: &PsbHeader) {
        self.enter_psb_scope(interval, header);
        let is_first = self.trace.next_psb(0) == Some(interval.offset);
        let follows_loss = !is_first && self.trace.is_loss_at(interval.offset);
        let restarts = if is_first {
            self.trace.has_wrapped(self.settings)
        } else {
            !follows_loss
        };
        if restarts {
            self.host.event(&Event::new(event::RESTART, [0; 3]));
        }
        let offset = if follows_loss {
            self.trace.padded_offset(interval.offset)
        } else if self.wants(wants::POWER) {
            self.trace.offset_shown_after_gap(interval.offset)
        } else {
            0
        };
        self.report_psb(header, offset, false);
        if follows_loss
            && self.settings.traces_branches
            && !header.precedes_tip_pge
            && let Some(address) = header.address
        {
            let space = self.scope.space(address);
            self.host.edge(&Edge::trace_begin(address, space, NO_LEVEL));
        }
    }

    /// Walks from the end of the previous interval to the PSB of `interval`, and reports the PSB.
    fn arrive_at_psb(&mut self, interval: &Interval, header: &PsbHeader) {
        let was_lost = self.loss.take().is_some();
        let walks_code = self.settings.traces_branches && self.settings.detail == Detail::Full;
        // If tracing was off, this PSB turned it on, and there is no address to walk from.
        let can_walk = walks_code && !was_lost && self.tracing && !header.precedes_tip_pge;
        let mut unreached_address = None;
        if can_walk
            && let Some(address) = header.address
            && let Err(FlowLost(kind)) = self.walk_to(address)
        {
            self.report_error(kind, interval.offset);
            unreached_address = Some(address);
        }
        if let Some(time) = self.time_of_psb(interval, header) {
            self.timer.estimate_cycles(time);
        }
        self.cycles_are_exact = true;
        self.report_cycles();

        if let Some(address) = unreached_address {
            self.resume_at_psb(interval, header, address);
        } else {
            self.enter_psb_scope(interval, header);
            self.report_psb(header, self.trace.padded_offset(interval.offset), was_lost);
        }
    }

    /// Begins the trace again at a PSB's `address`, which the walk could not reach. perf takes the
    /// header's FUP as the place to resume. It does not report the PSB, and does not know a TSC
    /// that comes after the FUP yet.
    fn resume_at_psb(&mut self, interval: &Interval, header: &PsbHeader, address: u64) {
        let mut header = *header;
        if !header.tsc_before_address {
            header.tsc = None;
        }
        self.enter_psb_scope(interval, &header);
        let space = self.scope.space(address);
        self.host.edge(&Edge::trace_begin(address, space, NO_LEVEL));
        self.report_frequency(header.ratio.unwrap_or(0), self.event_at(address, 0, 0));
    }

    /// The time in a PSB's header, if it has a TSC.
    fn time_of_psb(&self, interval: &Interval, header: &PsbHeader) -> Option<u64> {
        let reference = self.trace.reference_tsc(interval.offset, self.settings);
        time::time_of_psb(header, self.settings, self.guest_offset, reference)
    }

    /// Reports the time and the thread at a PSB.
    fn enter_psb_scope(&mut self, interval: &Interval, header: &PsbHeader) {
        let time = if self.settings.is_timed() {
            self.time_of_psb(interval, header)
        } else {
            None
        };
        if let Some(time) = time {
            self.reported_time = time;
            self.host.time(time);
        }
        self.mode.in_guest = header.in_guest;
        self.context.tid = NO_THREAD;
        self.enter_buffer(interval.offset);
        self.resolve_scope(time.unwrap_or(self.timer.coarse), 0);
        if let Some(time) = time
            && let Some(tid) = self.outgoing_thread_at_psb(interval, header, time)
        {
            self.context.tid = tid;
            self.resolve_scope(self.context.time, 0);
        }
        self.host.enter(&self.scope);
    }

    /// Reports the events of a PSB, with `offset` as its position in the stream.
    fn report_psb(&mut self, header: &PsbHeader, offset: u64, was_lost: bool) {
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
        if header.in_guest
            && let Some(tsc_offset) = (self.guest_offset)(header.vmcs)
        {
            let values = [tsc_offset, header.vmcs, 0];
            self.host.event(&Event::new(event::GUEST_CLOCK, values));
        }
        if self.settings.detail != Detail::Full && address != 0 {
            self.mode.width = header.width.unwrap_or(0);
            self.report_instruction(self.event_at(address, 0, 0));
        }
    }

    /// Works out the time that is carried into the PSB at `offset`, from the packets of an interval
    /// that another segment decodes.
    fn replay_interval_before(&self, offset: u64) -> CarriedTime {
        let Some(before) = self.trace.interval_before(offset) else {
            return CarriedTime::default();
        };
        let reference = self.trace.reference_tsc(before.offset, self.settings);
        let packets = &before.bytes;
        Timer::replay(self.settings, self.guest_offset, packets, reference, true).carried_time()
    }

    /// Replaces all of the decoder's state with what the PSB's header says.
    fn restart_at_psb(
        &mut self,
        interval: &Interval,
        header: &PsbHeader,
        carried: CarriedTime,
        after_gap: bool,
    ) {
        // Paths refer to blocks by id, so they go when the blocks do.
        if self.blocks.trim() {
            *self.paths = PathCache::default();
        }
        self.shared.trim();
        self.start_interval(interval);
        self.enter_psb_scope(interval, header);
        let reference = self.trace.reference_tsc(interval.offset, self.settings);
        self.timer.restart(header, reference, carried);
        if let Some(vmcs) = self.timer.guest_without_offset()
            && self.settings.rates.tsc_per_ctc.is_some()
        {
            self.host.note(&format!(
                "the trace does not tell the TSC offset of the guest with VMCS {vmcs:#x}: \
                 if its times are wrong, pass --option tsc-offset=OFFSET"
            ));
        }

        self.after_overflow = header.precedes_fup && self.follows_overflow(interval.offset);
        self.tracing = header.address.is_some() && !self.after_overflow;
        self.in_transaction = header.in_transaction;

        // perf starts with interrupts disabled.
        let assumed_interrupt_flag = if after_gap { Some(false) } else { None };
        self.mode = Mode {
            width: header.width.unwrap_or(0),
            interrupts_enabled: header.interrupts_enabled.or(assumed_interrupt_flag),
            in_guest: header.in_guest,
        };
        self.next_mode = self.mode;
        self.pin_thread_at_psb();

        let address = header.address.unwrap_or(0);
        self.last_ip = LastIp::default();
        self.last_ip.set(address);
        self.move_to(address);
    }

    /// Forgets what holds only within one interval.
    pub(super) fn start_interval(&mut self, interval: &Interval) {
        self.interval_offset = interval.offset;
        self.after_interval = interval.next;
        self.returns.clear();
        self.pebs_record.clear();
        self.pip_end = None;
        self.batch_resumes_at = 0;
        self.branch_flags = 0;
        self.loss = None;
        self.last_error = None;
        self.cycles_are_exact = true;
    }

    /// Whether the PSB at `offset` comes between an OVF and the packet that says where tracing
    /// resumes.
    fn follows_overflow(&self, offset: u64) -> bool {
        let Some(before) = self.trace.interval_before(offset) else {
            return false;
        };
        let packets = Reader::new(&before.bytes, self.settings.errata).ahead();
        packets.filter(|packet| !packet.is_status()).last() == Some(Packet::Ovf)
    }

    /// Passes the header's packets to the timer and the log, and moves `reader` past them. It fails
    /// if the header lacks its PSBEND.
    fn read_past_header(&mut self, header: &PsbHeader, reader: &mut Reader) -> FlowResult {
        let mut header_reader = Reader::new(&reader.bytes[..header.end], self.settings.errata);
        while self.next_packet(&mut header_reader)?.is_some() {}
        self.pending = PendingEvents::default();
        reader.position = header.end;
        reader.packet_start = header.end;
        if header.is_complete {
            return Ok(());
        }
        let mut ahead = *reader;
        match ahead.read() {
            // An overflow may drop the end of a header. A bad packet is reported when it is read.
            Ok(Some(Packet::Ovf)) | Err(_) => Ok(()),
            Ok(Some(_)) => Err(FlowLost(error::MISMATCH)),
            Ok(None) => Err(FlowLost(error::BAD_PACKET)),
        }
    }
}
