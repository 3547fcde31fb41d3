//! Finds guests' TSC offsets. A guest's TSC packets hold the host's counter plus an offset, which
//! each VMCS sets for itself.
//!
//! The crystal clock has no offset. So where an interval with the host's TSC leads into a guest's
//! PSB, the MTCs between them give the host's TSC at that PSB. The difference is the offset.

use super::timer::Timer;
use super::tsc::tsc_distance;
use crate::packet::{Packet, Reader};
use crate::settings::Settings;
use crate::stream::{Interval, Next, PsbHeader, Trace};
use std::collections::HashMap;

/// A smaller difference is only the error of the prediction. The guest then has no offset, or perf
/// has removed it.
const MIN_OFFSET: u64 = 0x1000;

/// The TSC offsets of the guests in a recording.
#[derive(Debug, Default)]
pub struct GuestOffsets {
    by_vmcs: HashMap<u64, u64>,
    /// The offset that the user gave for every guest that has none of its own.
    default: Option<u64>,
}

impl GuestOffsets {
    /// Takes the offsets that the user gave, and finds the others in `traces`.
    pub fn find<'a>(traces: impl Iterator<Item = Trace<'a>>, settings: &Settings) -> GuestOffsets {
        let mut offsets = GuestOffsets::default();
        for given in &settings.guest_offsets {
            if let Some(vmcs) = given.vmcs {
                offsets.by_vmcs.insert(vmcs, given.offset);
            } else {
                offsets.default = Some(given.offset);
            }
        }
        if offsets.default.is_none() && settings.rates.tsc_per_ctc.is_some() {
            for trace in traces {
                offsets.find_in_trace(trace, settings);
            }
        }
        offsets
    }

    /// The offset of the guest with `vmcs`, if it is known.
    pub fn get(&self, vmcs: u64) -> Option<u64> {
        self.by_vmcs.get(&vmcs).copied().or(self.default)
    }

    /// Whether the TSC in `header` is the host's, or can be converted to it.
    fn knows_host_time(&self, header: &PsbHeader) -> bool {
        !header.in_guest || self.get(header.vmcs).is_some()
    }

    /// Adds the offsets that one stream shows.
    fn find_in_trace(&mut self, trace: Trace, settings: &Settings) {
        // This is the interval before, if it has no gap after it and its host time is known.
        let mut previous: Option<Interval> = None;
        for interval in trace.intervals(0) {
            let header = PsbHeader::read(&interval.bytes, settings.errata);
            if !self.knows_host_time(&header)
                && let Some(previous) = &previous
                && let Some(offset) = self.measure(previous, &interval, &header, settings)
            {
                self.by_vmcs.insert(header.vmcs, offset);
            }
            let is_usable = interval.next == Next::Psb && self.knows_host_time(&header);
            previous = is_usable.then_some(interval);
        }
    }

    /// Compares the guest's TSC in `header`, the header of `interval`, with the host's TSC that the
    /// crystal clock of `previous` predicts there.
    fn measure(
        &self,
        previous: &Interval,
        interval: &Interval,
        header: &PsbHeader,
        settings: &Settings,
    ) -> Option<u64> {
        let guest_offset = |vmcs| self.get(vmcs);
        let timer = Timer::replay(settings, &guest_offset, &previous.bytes, 0, false);
        let crystal = timer.crystal?;
        let header_reader = Reader::new(&interval.bytes[..header.end], settings.errata);
        let host_tsc = header_reader.ahead().find_map(|packet| match packet {
            Packet::Tma { ctc, fast_counter } => Some(crystal.predict_tsc(ctc, fast_counter)),
            _ => None,
        })?;
        let offset = tsc_distance(host_tsc, header.tsc?);
        if offset.unsigned_abs() < MIN_OFFSET {
            return Some(0);
        }
        Some(offset as u64)
    }
}
