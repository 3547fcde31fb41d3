//! A guest's TSC packets hold the host's counter plus an offset that each VMCS sets.
//!
//! The crystal clock has no offset. So where a host's TSC leads into a guest's PSB, the MTCs between them tell what
//! the host's TSC is at that PSB, and the difference is the offset.

use super::Timer;
use crate::packet::{Packet, Reader};
use crate::settings::Settings;
use crate::stream::{Interval, PsbHeader, Trace};
use std::collections::HashMap;

/// A smaller difference is the error of the prediction: the guest has no offset, or perf has removed it.
const NEGLIGIBLE: u64 = 0x1000;

#[derive(Debug, Default)]
pub struct GuestOffsets {
    by_vmcs: HashMap<u64, u64>,
    for_all: Option<u64>,
}

impl GuestOffsets {
    /// Takes the user's offsets, and finds the others in the traces.
    pub fn find<'a>(traces: impl Iterator<Item = Trace<'a>>, settings: &Settings) -> GuestOffsets {
        let mut offsets = GuestOffsets::default();
        for &(vmcs, offset) in &settings.guest_offsets {
            match vmcs {
                Some(vmcs) => drop(offsets.by_vmcs.insert(vmcs, offset)),
                None => offsets.for_all = Some(offset),
            }
        }
        if offsets.for_all.is_none() && settings.rates.tsc_per_ctc.is_some() {
            traces.for_each(|trace| offsets.learn(trace, settings));
        }
        offsets
    }

    pub fn get(&self, vmcs: u64) -> Option<u64> {
        self.by_vmcs.get(&vmcs).copied().or(self.for_all)
    }

    fn learn(&mut self, trace: Trace, settings: &Settings) {
        let mut host_timed: Option<Interval> = None;
        for interval in trace.intervals(0) {
            let header = PsbHeader::read(&interval.bytes, settings.errata);
            let is_known = |offsets: &Self| !header.in_guest || offsets.get(header.vmcs).is_some();
            if !is_known(self)
                && let Some(offset) = host_timed
                    .and_then(|before| self.measure(&before, &interval, &header, settings))
            {
                self.by_vmcs.insert(header.vmcs, offset);
            }
            host_timed = Some(interval).filter(|interval| interval.continues && is_known(self));
        }
    }

    fn measure(
        &self,
        before: &Interval,
        interval: &Interval,
        header: &PsbHeader,
        settings: &Settings,
    ) -> Option<u64> {
        let offset_of = |vmcs| self.get(vmcs);
        let crystal = Timer::replay(settings, &offset_of, &before.bytes, 0, false).crystal?;
        let host_tsc = Reader::new(&interval.bytes[..header.end], settings.errata)
            .ahead()
            .find_map(|packet| match packet {
                Packet::Tma { ctc, fast_counter } => Some(crystal.predict(ctc, fast_counter)),
                _ => None,
            })?;
        let offset = (header.tsc?.wrapping_sub(host_tsc) << 8) as i64 >> 8;
        Some(if offset.unsigned_abs() < NEGLIGIBLE {
            0
        } else {
            offset as u64
        })
    }
}
