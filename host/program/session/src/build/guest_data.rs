//! Plays a recording made inside a guest on the host's clock.

use ptframe_perf_data::{PerfData, Record, RecordRef, kind};

use super::clock::Clock;
use super::threads::vcpu_of_name;
use super::{Builder, Source, changes_state};
use crate::machine::MachineId;
use crate::{Error, GuestData, Result};

pub(super) struct GuestSideband<'a> {
    pub source: Source<'a>,
    /// What remains to be played, with the host's times, last first.
    remaining: Vec<(u64, RecordRef)>,
}

impl GuestSideband<'_> {
    pub fn next_time(&self) -> Option<u64> {
        self.remaining.last().map(|&(time, _)| time)
    }

    pub fn take(&mut self) -> Option<RecordRef> {
        self.remaining.pop().map(|(_, record)| record)
    }
}

impl Builder<'_> {
    pub(super) fn open_guest_data<'a>(
        &mut self,
        host: &PerfData,
        guest: &'a GuestData,
    ) -> Result<GuestSideband<'a>> {
        let refuse = |reason: &str| Error::GuestData(reason.into());
        let mut vcpus = vcpu_threads(host)?;
        vcpus.retain(|&(pid, ..)| guest.pid.is_none_or(|wanted| pid == wanted));
        let &(pid, ..) = vcpus.first().ok_or_else(|| {
            refuse("no thread of that process is named `CPU N/KVM`; start QEMU with -name NAME,debug-threads=on")
        })?;
        if vcpus.iter().any(|&(other, ..)| other != pid) {
            return Err(refuse(
                "the host runs several guests; give the pid of this one's process",
            ));
        }
        if !(guest.tsc_scale.is_finite() && guest.tsc_scale > 0.0) {
            return Err(refuse("the TSC's scale is not a positive number"));
        }
        let clocks = Clock::new(host.time_conv()).zip(Clock::new(guest.data.time_conv()));
        let (host_clock, guest_clock) = clocks.ok_or_else(|| {
            refuse("both recordings need a TIME_CONV record; boot the guest with no-kvmclock")
        })?;
        let host_time = |time: u64| {
            let ticks = guest_clock.ticks(time).wrapping_sub(guest.tsc_offset);
            // A float cannot hold every count, so the usual scale does without.
            host_clock.nanoseconds(if guest.tsc_scale == 1.0 {
                ticks
            } else {
                (ticks as f64 / guest.tsc_scale) as u64
            })
        };

        vcpus
            .into_iter()
            .for_each(|(pid, tid, vcpu)| self.add_vcpu(pid, tid, vcpu));
        let source = Source::new(&guest.data, MachineId::Guest(pid));
        self.read_header(&source);
        let records = guest
            .data
            .records()
            .iter()
            .rev()
            .filter(|&&record| changes_state(record));
        let remaining = records.map(|&record| {
            (
                if record.time == 0 {
                    0
                } else {
                    host_time(record.time)
                },
                record,
            )
        });
        Ok(GuestSideband {
            source,
            remaining: remaining.collect(),
        })
    }
}

/// The pid, tid and virtual CPU of each thread that QEMU has named for one.
fn vcpu_threads(host: &PerfData) -> Result<Vec<(i32, i32, u32)>> {
    let mut threads = Vec::new();
    for &record in host
        .records()
        .iter()
        .filter(|record| record.kind == kind::COMM)
    {
        if let Record::Comm(comm) = host.parse(record)? {
            threads.extend(vcpu_of_name(comm.name).map(|vcpu| (comm.pid, comm.tid, vcpu)));
        }
    }
    Ok(threads)
}
