//! What time it is in the trace, in TSC ticks, reckoned as perf does.
//!
//! There are two times. The *coarse* one comes from TSC and MTC packets, is cheap, and decides which thread runs. The
//! *fine* one also follows CYC packets, and is computed only when the output shows times or cycles.

mod crystal;
mod cycles;
mod guests;

pub use guests::GuestOffsets;

use crate::packet::{Packet, Reader};
use crate::settings::Settings;
use crate::stream::PsbHeader;
use crystal::{CrystalClock, extend_tsc};
use cycles::{CycleAnchor, CycleEstimate, measure_rate};

/// Gives the TSC offset of a VMCS.
pub type GuestOffsetFn<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// The host's TSC at a PSB. `reference` is a time near it, or 0.
pub fn time_of(header: &PsbHeader, offset_of: GuestOffsetFn, reference: u64) -> Option<u64> {
    let offset = if header.in_guest {
        offset_of(header.vmcs).unwrap_or(0)
    } else {
        0
    };
    Some(extend_tsc(header.tsc?.wrapping_sub(offset), reference))
}

/// All that the time after a PSB takes from before it. It depends only on the one interval before.
#[derive(Clone, Copy, Debug, Default)]
pub struct CarriedTime {
    /// With the core-to-bus ratio. It is needed only if no CYC dates the PSB's TSC.
    anchor: Option<(CycleAnchor, u8)>,
    /// It dates the last MTC before the PSB's TSC, which can slip behind that.
    crystal: Option<CrystalClock>,
}

/// In ticks. Time that goes further back is not slip but damage.
const MAX_SLIP: u64 = 0x10000;

#[derive(Clone)]
pub struct Timer<'a> {
    settings: &'a Settings,
    offset_of: GuestOffsetFn<'a>,
    is_fine: bool,
    reference: u64,
    in_guest: bool,
    vmcs: u64,
    /// The latest TSC packet of this interval.
    tsc: Option<u64>,
    crystal: Option<CrystalClock>,
    pub coarse: u64,
    pub fine: u64,
    /// The core-to-bus ratio, or 0.
    pub ratio: u8,
    /// Whether this interval told the ratio.
    has_cbr: bool,
    /// TSC ticks for each cycle at that ratio.
    nominal_rate: Option<f64>,
    /// Since the latest timing packet.
    pub instructions: u64,
    cycles_since_coarse: u64,
    anchor: Option<CycleAnchor>,
    /// The time of the MTC or TSC that set the anchor, if this interval alone tells it.
    anchor_source: Option<u64>,
    /// Where in the interval the latest CYC ends.
    cyc_end: usize,
    /// Cycles count only while tracing is on.
    counts_cycles: bool,
    estimate: CycleEstimate,
    /// Counted and not yet reported. A count of zero still says that the total is exact.
    pub cycles: Option<u64>,
}

impl<'a> Timer<'a> {
    pub fn new(settings: &'a Settings, offset_of: GuestOffsetFn<'a>, is_fine: bool) -> Self {
        Timer {
            settings,
            offset_of,
            is_fine,
            reference: 0,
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
            anchor_source: None,
            cyc_end: usize::MAX,
            counts_cycles: false,
            estimate: CycleEstimate::default(),
            cycles: None,
        }
    }

    /// The timer at the end of an interval, from its packets alone.
    pub fn replay(
        settings: &'a Settings,
        offset_of: GuestOffsetFn<'a>,
        bytes: &[u8],
        reference: u64,
        is_fine: bool,
    ) -> Self {
        let mut timer = Timer::new(settings, offset_of, is_fine);
        let header = PsbHeader::read(bytes, settings.errata);
        timer.restart(&header, reference, CarriedTime::default());
        let mut reader = Reader::new(bytes, settings.errata);
        while let Ok(Some(packet)) = reader.read_for_timing() {
            timer.update(packet, &reader);
        }
        timer
    }

    /// Prepares for the packets of an interval. A header with a TSC makes what came before irrelevant, but for `carry`.
    pub fn restart(&mut self, header: &PsbHeader, reference: u64, carry: CarriedTime) {
        if header.tsc.is_some() || !self.settings.is_timed() {
            *self = Timer::new(self.settings, self.offset_of, self.is_fine);
            if let Some((anchor, ratio)) = carry.anchor.filter(|_| !header.cyc_before_tsc) {
                self.set_ratio(ratio);
                self.anchor = Some(anchor);
            }
            let offset_of = if self.settings.is_timed() {
                self.offset_of
            } else {
                &|_| None
            };
            if let Some((mut crystal, tsc)) =
                carry.crystal.zip(time_of(header, offset_of, reference))
            {
                let latest = header
                    .mtc_before_tsc
                    .map_or(crystal.now(), |mtc| crystal.advance(mtc));
                self.fine = if latest.wrapping_sub(tsc) < MAX_SLIP {
                    latest
                } else {
                    0
                };
            }
        }
        (self.tsc, self.anchor_source, self.has_cbr, self.cyc_end) =
            (None, None, false, usize::MAX);
        (self.reference, self.in_guest, self.vmcs) = (reference, header.in_guest, header.vmcs);
        self.counts_cycles = header.address.is_some();
    }

    pub fn carry(&self) -> CarriedTime {
        let anchor = self.anchor_source.zip(self.anchor).filter(|_| self.has_cbr);
        CarriedTime {
            anchor: anchor.map(|(time, anchor)| {
                (
                    CycleAnchor {
                        time,
                        rate: None,
                        ..anchor
                    },
                    self.ratio,
                )
            }),
            crystal: self.tsc.and(self.crystal),
        }
    }

    /// Takes in any packet, which `reader` has just read. Returns whether it told the time.
    #[inline]
    pub fn update(&mut self, packet: Packet, reader: &Reader) -> bool {
        match packet {
            Packet::Cyc(count) => return self.cyc(count, reader.position),
            Packet::Mtc(mtc) => return self.mtc(mtc, reader),
            Packet::Tsc(tsc) => return self.tsc(tsc, reader),
            Packet::Tma { ctc, fast_counter } => {
                self.crystal = self.tsc.and_then(|tsc| {
                    CrystalClock::align(&self.settings.rates, tsc, ctc, fast_counter)
                });
            }
            Packet::Cbr { ratio, .. } => {
                (self.has_cbr, self.anchor_source) = (true, None);
                if ratio != self.ratio {
                    self.set_ratio(ratio);
                }
            }
            Packet::Pip { non_root, .. } => self.in_guest = non_root,
            Packet::Vmcs(vmcs) => self.vmcs = vmcs,
            Packet::TraceStop => self.crystal = None,
            Packet::Ovf => self.instructions = 0,
            _ => {}
        }
        false
    }

    /// All that a CYC does to the coarse time.
    #[inline]
    pub fn coarse_cyc(&mut self, count: u64) {
        self.cycles_since_coarse = self.cycles_since_coarse.wrapping_add(count);
        self.instructions = 0;
    }

    /// All that an MTC does to the coarse time. Returns its own time.
    #[inline]
    pub fn coarse_mtc(&mut self, mtc: u8) -> Option<u64> {
        let time = self.crystal.as_mut()?.advance(mtc);
        (self.coarse, self.cycles_since_coarse, self.instructions) = (self.coarse.max(time), 0, 0);
        Some(time)
    }

    #[inline]
    pub fn cyc(&mut self, count: u64, end: usize) -> bool {
        self.coarse_cyc(count);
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

    pub fn mtc(&mut self, mtc: u8, reader: &Reader) -> bool {
        let Some(time) = self.coarse_mtc(mtc) else {
            return false;
        };
        self.fine = self.fine.max(time);
        if self.is_fine {
            self.estimate_cycles(self.fine);
            if self.follows_cyc(reader) {
                let measure = |crystal| {
                    measure_rate(
                        reader.ahead_for_timing(),
                        crystal,
                        self.fine,
                        self.nominal_rate,
                    )
                };
                self.anchor = Some(CycleAnchor {
                    rate: self.crystal.and_then(measure),
                    ..CycleAnchor::at(self.fine)
                });
                self.anchor_source = self.tsc.and(Some(time));
            }
        }
        true
    }

    fn tsc(&mut self, tsc: u64, reader: &Reader) -> bool {
        let offset = if self.in_guest && self.settings.is_timed() {
            (self.offset_of)(self.vmcs)
        } else {
            None
        };
        let time = extend_tsc(
            tsc.wrapping_sub(offset.unwrap_or(0)),
            self.tsc.unwrap_or(self.reference),
        );
        (self.tsc, self.crystal) = (Some(time), None);
        (self.coarse, self.fine) = (self.coarse.max(time), self.fine.max(time));
        (self.cycles_since_coarse, self.instructions, self.estimate) =
            (0, 0, CycleEstimate::from(self.fine));
        if self.follows_cyc(reader) {
            (self.anchor, self.anchor_source) = (Some(CycleAnchor::at(self.fine)), Some(time));
        }
        true
    }

    fn set_ratio(&mut self, ratio: u8) {
        let nominal = self.settings.rates.nominal_ratio;
        self.ratio = ratio;
        self.nominal_rate =
            (ratio != 0 && nominal != 0).then(|| f64::from(nominal) / f64::from(ratio));
        self.anchor = (self.fine != 0).then(|| CycleAnchor::at(self.fine));
        self.estimate = CycleEstimate::from(self.fine);
    }

    /// Whether a CYC came just before the packet that `reader` has read.
    #[inline]
    pub fn follows_cyc(&self, reader: &Reader) -> bool {
        reader.follows(self.cyc_end)
    }

    pub fn set_tracing(&mut self, on: bool) {
        if on && !self.counts_cycles {
            self.estimate = CycleEstimate::from(self.fine);
        }
        self.counts_cycles = on;
    }

    /// Counts the cycles up to `time`, in a trace that does not tell them.
    pub fn estimate_cycles(&mut self, time: u64) {
        if !self.settings.has_cyc
            && self.counts_cycles
            && self.nominal_rate.is_some()
            && self.crystal.is_some()
        {
            let cycles_per_tick =
                f64::from(self.ratio) / f64::from(self.settings.rates.nominal_ratio);
            if let count @ 1.. = self.estimate.advance(time, cycles_per_tick) {
                self.add_cycles(count);
            }
        }
    }

    #[inline]
    fn add_cycles(&mut self, count: u64) {
        self.cycles = Some(self.cycles.unwrap_or(0).saturating_add(count));
    }

    /// The coarse time, plus the cycles since at the stated frequency.
    pub fn coarse_with_cycles(&self) -> u64 {
        self.coarse
            .saturating_add(self.ticks(self.cycles_since_coarse))
    }

    /// How long the instructions since the latest timing packet took, at perf's guess of two cycles each.
    pub fn instruction_ticks(&self) -> u64 {
        self.ticks(self.instructions.saturating_mul(2))
    }

    fn ticks(&self, cycles: u64) -> u64 {
        match (self.settings.rates.nominal_ratio, self.ratio) {
            (0, _) | (_, 0) => cycles,
            (nominal, ratio) => cycles.saturating_mul(nominal.into()) / u64::from(ratio),
        }
    }

    /// The VMCS of a guest whose TSC packets cannot be turned into the host's.
    pub fn guest_without_offset(&self) -> Option<u64> {
        (self.in_guest && self.settings.is_timed() && (self.offset_of)(self.vmcs).is_none())
            .then_some(self.vmcs)
    }
}
