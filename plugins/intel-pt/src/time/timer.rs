//! The state machine that follows the timing packets.

use super::crystal::CrystalClock;
use super::cycles::{CycleAnchor, CycleEstimate, measure_rate};
use super::tsc::{GuestOffsetFn, extend_tsc, time_of_psb};
use crate::packet::{Packet, Reader};
use crate::settings::Settings;
use crate::stream::PsbHeader;

/// A TSC can be slightly earlier than the MTC before it, which is called slip. If it is this many
/// ticks earlier or more, the trace is damaged.
const MAX_SLIP: u64 = 0x10000;
/// This limit on the search for the next MTC keeps a damaged trace from taking quadratic time.
const MAX_BYTES_TO_MTC: usize = 4096;

/// A copy of `reader` that ends where the search for the next timing packet does.
fn nearby<'r>(reader: &Reader<'r>) -> Reader<'r> {
    let mut nearby = *reader;
    nearby.bytes = &reader.bytes[..reader.bytes.len().min(reader.position + MAX_BYTES_TO_MTC)];
    nearby
}
/// This is perf's guess of how long an instruction takes.
const CYCLES_PER_INSTRUCTION: u64 = 2;

/// All that the time after a PSB needs from before it. It depends only on the one interval before,
/// so that a segment can work it out for itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct CarriedTime {
    /// The anchor, and the core-to-bus ratio for it. They are needed only if the PSB's TSC has no
    /// CYC just before it.
    anchor: Option<(CycleAnchor, u8)>,
    /// This gives the time of the last MTC before the PSB's TSC, in case the TSC slips behind it.
    crystal: Option<CrystalClock>,
}

/// Keeps the coarse and the fine time, and counts cycles.
#[derive(Clone)]
pub struct Timer<'a> {
    settings: &'a Settings,
    guest_offset: GuestOffsetFn<'a>,
    /// Whether the fine time follows CYC packets, and cycles are counted.
    is_fine: bool,
    /// A TSC value near this interval, which gives the top byte of its first TSC packet.
    reference_tsc: u64,
    in_guest: bool,
    vmcs: u64,
    /// The time of the latest TSC packet in this interval.
    tsc: Option<u64>,
    /// This is `None` until a TMA follows the latest TSC packet.
    pub(super) crystal: Option<CrystalClock>,
    /// The time from TSC and MTC packets alone.
    pub coarse: u64,
    /// The time that also follows CYC packets.
    pub fine: u64,
    /// The core-to-bus ratio, or 0 if it is unknown.
    pub ratio: u8,
    /// Whether this interval has given the ratio.
    has_cbr: bool,
    /// The TSC ticks for each cycle at that ratio.
    nominal_rate: Option<f64>,
    /// The number of instructions since the latest timing packet.
    pub instructions: u64,
    /// The number of cycles since the latest TSC or MTC.
    cycles_since_coarse: u64,
    /// The moment from which CYC packets advance the fine time.
    anchor: Option<CycleAnchor>,
    /// The time of the MTC or TSC that set the anchor, if this interval's packets alone give it.
    anchor_packet_time: Option<u64>,
    /// The offset in the interval at which the latest CYC ends.
    cyc_end: usize,
    /// Whether tracing is on. Cycles count only while it is.
    counts_cycles: bool,
    estimate: CycleEstimate,
    /// The cycles that have been counted and not reported yet. A count of zero is worth reporting,
    /// because it says that the total is exact.
    pub unreported_cycles: Option<u64>,
}

impl<'a> Timer<'a> {
    /// A timer that knows no time yet. `is_fine` says whether it is to follow CYC packets.
    pub fn new(settings: &'a Settings, guest_offset: GuestOffsetFn<'a>, is_fine: bool) -> Self {
        Timer {
            settings,
            guest_offset,
            is_fine,
            reference_tsc: 0,
            in_guest: false,
            vmcs: 0,
            tsc: None,
            crystal: None,
            coarse: 0,
            fine: 0,
            ratio: 0,
            has_cbr: false,
            nominal_rate: None,
            instructions: 0,
            cycles_since_coarse: 0,
            anchor: None,
            anchor_packet_time: None,
            cyc_end: usize::MAX,
            counts_cycles: false,
            estimate: CycleEstimate::default(),
            unreported_cycles: None,
        }
    }

    /// Runs a new timer over `bytes`, which start with a PSB, and returns it as it is at their end.
    pub fn replay(
        settings: &'a Settings,
        guest_offset: GuestOffsetFn<'a>,
        bytes: &[u8],
        reference_tsc: u64,
        is_fine: bool,
    ) -> Self {
        let mut timer = Timer::new(settings, guest_offset, is_fine);
        let header = PsbHeader::read(bytes, settings.errata);
        timer.restart(&header, reference_tsc, CarriedTime::default());
        let mut reader = Reader::new(bytes, settings.errata);
        while let Ok(Some(packet)) = reader.read_for_timing() {
            timer.update(packet, &reader);
        }
        timer
    }

    /// Prepares for the packets of an interval. If its header has a TSC, the timer forgets all that
    /// came before, apart from `carried`.
    pub fn restart(&mut self, header: &PsbHeader, reference_tsc: u64, carried: CarriedTime) {
        if header.tsc.is_some() || !self.settings.is_timed() {
            *self = Timer::new(self.settings, self.guest_offset, self.is_fine);
            self.apply_carried_time(header, reference_tsc, carried);
        }
        self.tsc = None;
        self.anchor_packet_time = None;
        self.has_cbr = false;
        self.cyc_end = usize::MAX;
        self.reference_tsc = reference_tsc;
        self.in_guest = header.in_guest;
        self.vmcs = header.vmcs;
        self.counts_cycles = header.address.is_some();
    }

    fn apply_carried_time(&mut self, header: &PsbHeader, reference_tsc: u64, carried: CarriedTime) {
        if let Some((anchor, ratio)) = carried.anchor
            && !header.cyc_before_tsc
        {
            self.set_ratio(ratio);
            self.anchor = Some(anchor);
        }
        let tsc = time_of_psb(header, self.settings, self.guest_offset, reference_tsc);
        if let Some(tsc) = tsc
            && let Some(mut crystal) = carried.crystal
        {
            let last_mtc_time = match header.mtc_before_tsc {
                Some(mtc) => crystal.advance(mtc),
                None => crystal.now(),
            };
            let has_slipped = last_mtc_time.wrapping_sub(tsc) < MAX_SLIP;
            self.fine = if has_slipped { last_mtc_time } else { 0 };
        }
    }

    /// The state to carry into the next interval, at the end of this one.
    pub fn carried_time(&self) -> CarriedTime {
        let mut carried = CarriedTime::default();
        if self.has_cbr
            && let Some(time) = self.anchor_packet_time
            && let Some(anchor) = self.anchor
        {
            let anchor = CycleAnchor {
                time,
                cycles: anchor.cycles,
                rate: None,
            };
            carried.anchor = Some((anchor, self.ratio));
        }
        if self.tsc.is_some() {
            carried.crystal = self.crystal;
        }
        carried
    }

    /// Handles a packet of any kind that `reader` has just read. Returns whether it gave the time.
    #[inline]
    pub fn update(&mut self, packet: Packet, reader: &Reader) -> bool {
        match packet {
            Packet::Cyc(count) => return self.on_cyc(count, reader.position),
            Packet::Mtc(mtc) => return self.on_mtc(mtc, reader),
            Packet::Tsc(tsc) => {
                self.on_tsc(tsc, reader);
                return true;
            }
            Packet::Tma { ctc, fast_counter } => {
                let rates = &self.settings.rates;
                self.crystal = self
                    .tsc
                    .and_then(|tsc| CrystalClock::align(rates, tsc, ctc, fast_counter));
            }
            Packet::Cbr { ratio, .. } => {
                self.has_cbr = true;
                self.anchor_packet_time = None;
                if ratio != self.ratio {
                    self.set_ratio(ratio);
                }
            }
            Packet::Pip { non_root, .. } => self.in_guest = non_root,
            Packet::Vmcs(vmcs) => self.vmcs = vmcs,
            Packet::TraceStop => self.forget_crystal(),
            Packet::Ovf => self.instructions = 0,
            _ => {}
        }
        false
    }

    /// Ignores MTC packets until the next TMA, because any number of them may have been missed.
    pub fn forget_crystal(&mut self) {
        self.crystal = None;
    }

    /// The most ticks by which the coarse time lags, or `None` if no MTC packets keep it up.
    pub fn max_lag(&self) -> Option<u64> {
        self.crystal?;
        let rates = &self.settings.rates;
        let (numerator, denominator) = rates.tsc_per_ctc?;
        Some((u64::from(numerator) << rates.mtc_period) / u64::from(denominator))
    }

    /// The time of the next MTC that `reader` will read, unless the clock is set anew before it.
    pub fn next_mtc_time(&self, reader: &Reader) -> Option<u64> {
        let mut crystal = self.crystal?;
        let gives_time = |packet: &Packet| matches!(packet, Packet::Mtc(_) | Packet::Tsc(_));
        match nearby(reader).ahead_for_timing().find(gives_time)? {
            Packet::Mtc(mtc) => Some(crystal.advance(mtc)),
            _ => None,
        }
    }

    /// The time that the next TSC will give, in a trace with MTC packets, unless one of those comes
    /// first.
    pub fn next_tsc_time(&self, reader: &Reader) -> Option<u64> {
        self.crystal?;
        let mut reader = nearby(reader);
        while let Ok(Some(packet)) = reader.read_for_timing() {
            match packet {
                Packet::Mtc(_) => break,
                Packet::Tsc(_) => {
                    let mut timer = self.clone();
                    timer.update(packet, &reader);
                    return Some(timer.coarse);
                }
                _ => {}
            }
        }
        None
    }

    /// Handles a CYC, for a caller that needs only the coarse time.
    #[inline]
    pub fn on_cyc_coarse(&mut self, count: u64) {
        self.cycles_since_coarse = self.cycles_since_coarse.wrapping_add(count);
        self.instructions = 0;
    }

    /// Handles an MTC, for a caller that needs only the coarse time. Returns the MTC's time, which
    /// is unknown before a TMA.
    #[inline]
    pub fn on_mtc_coarse(&mut self, mtc: u8) -> Option<u64> {
        let time = self.crystal.as_mut()?.advance(mtc);
        self.coarse = self.coarse.max(time);
        self.cycles_since_coarse = 0;
        self.instructions = 0;
        Some(time)
    }

    /// Handles a CYC that ends at `end` in the interval. Returns whether it gave the time.
    #[inline]
    pub fn on_cyc(&mut self, count: u64, end: usize) -> bool {
        self.on_cyc_coarse(count);
        self.cyc_end = end;
        if !self.is_fine {
            return false;
        }
        self.add_cycles(if self.counts_cycles { count } else { 0 });
        let Some(anchor) = &mut self.anchor else {
            return false;
        };
        anchor.cycles = anchor.cycles.wrapping_add(count);
        let time = anchor.now(self.nominal_rate);
        self.fine = self.fine.max(time.unwrap_or(0));
        time.is_some()
    }

    /// Handles an MTC that `reader` has just read. Returns whether it gave the time.
    pub fn on_mtc(&mut self, mtc: u8, reader: &Reader) -> bool {
        let Some(time) = self.on_mtc_coarse(mtc) else {
            return false;
        };
        self.fine = self.fine.max(time);
        if !self.is_fine {
            return true;
        }
        self.estimate_cycles(self.fine);
        // A CYC just before the MTC ties the count of cycles to this time.
        if self.follows_cyc(reader) {
            let mut anchor = CycleAnchor::at(self.fine);
            if let Some(crystal) = self.crystal {
                let packets = reader.ahead_for_timing();
                anchor.rate = measure_rate(packets, crystal, self.fine, self.nominal_rate);
            }
            self.anchor = Some(anchor);
            self.anchor_packet_time = self.tsc.is_some().then_some(time);
        }
        true
    }

    /// Handles a TSC that `reader` has just read.
    fn on_tsc(&mut self, tsc: u64, reader: &Reader) {
        let offset = if self.in_guest && self.settings.is_timed() {
            (self.guest_offset)(self.vmcs).unwrap_or(0)
        } else {
            0
        };
        let reference = self.tsc.unwrap_or(self.reference_tsc);
        let time = extend_tsc(tsc.wrapping_sub(offset), reference);
        self.tsc = Some(time);
        self.crystal = None;
        self.coarse = self.coarse.max(time);
        self.fine = self.fine.max(time);
        self.cycles_since_coarse = 0;
        self.instructions = 0;
        self.estimate = CycleEstimate::starting_at(self.fine);
        if self.follows_cyc(reader) {
            self.anchor = Some(CycleAnchor::at(self.fine));
            self.anchor_packet_time = Some(time);
        }
    }

    /// Changes the core-to-bus ratio. Cycles have a new length from here on, so counts start again.
    fn set_ratio(&mut self, ratio: u8) {
        let nominal = self.settings.rates.nominal_ratio;
        self.ratio = ratio;
        self.nominal_rate =
            (ratio != 0 && nominal != 0).then(|| f64::from(nominal) / f64::from(ratio));
        self.anchor = (self.fine != 0).then(|| CycleAnchor::at(self.fine));
        self.estimate = CycleEstimate::starting_at(self.fine);
    }

    /// Whether a CYC came just before the packet that `reader` has read.
    #[inline]
    pub fn follows_cyc(&self, reader: &Reader) -> bool {
        reader.follows(self.cyc_end)
    }

    /// Starts or stops the counting of cycles, as tracing is turned on or off.
    pub fn set_tracing(&mut self, on: bool) {
        if on && !self.counts_cycles {
            self.estimate = CycleEstimate::starting_at(self.fine);
        }
        self.counts_cycles = on;
    }

    /// Adds an estimate of the cycles up to `time`, if the trace has MTC packets but no CYCs.
    pub fn estimate_cycles(&mut self, time: u64) {
        if !self.settings.has_cyc
            && self.counts_cycles
            && self.nominal_rate.is_some()
            && self.crystal.is_some()
        {
            let cycles_per_tick =
                f64::from(self.ratio) / f64::from(self.settings.rates.nominal_ratio);
            let count = self.estimate.advance(time, cycles_per_tick);
            if count != 0 {
                self.add_cycles(count);
            }
        }
    }

    #[inline]
    fn add_cycles(&mut self, count: u64) {
        let total = self.unreported_cycles.unwrap_or(0).saturating_add(count);
        self.unreported_cycles = Some(total);
    }

    /// The coarse time, plus the time that the cycles since then take at the stated frequency.
    pub fn coarse_with_cycles(&self) -> u64 {
        let ticks = self.cycles_to_ticks(self.cycles_since_coarse);
        self.coarse.saturating_add(ticks)
    }

    /// An estimate of the time that the instructions since the latest timing packet took.
    pub fn instruction_ticks(&self) -> u64 {
        self.cycles_to_ticks(self.instructions.saturating_mul(CYCLES_PER_INSTRUCTION))
    }

    /// Converts cycles at the stated frequency to ticks. If that is unknown, a cycle is one tick.
    fn cycles_to_ticks(&self, cycles: u64) -> u64 {
        let nominal = self.settings.rates.nominal_ratio;
        if nominal == 0 || self.ratio == 0 {
            return cycles;
        }
        cycles.saturating_mul(nominal.into()) / u64::from(self.ratio)
    }

    /// The VMCS of the running guest, if its TSC packets cannot be converted to the host's time.
    pub fn guest_without_offset(&self) -> Option<u64> {
        let lacks_offset =
            self.in_guest && self.settings.is_timed() && (self.guest_offset)(self.vmcs).is_none();
        lacks_offset.then_some(self.vmcs)
    }
}
