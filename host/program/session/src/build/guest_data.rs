//! Puts a recording that was made inside a guest on the host's clock.

use ptframe_perf_data::{PerfData, Record, RecordRef, kind};

use super::clock::Clock;
use super::recording::{Recording, changes_state};
use super::threads::vcpu_of_name;
use crate::error::{Error, Result};
use crate::ids::{MachineId, VcpuId};
use crate::options::GuestData;

/// A guest's own sideband, ready to be replayed between the host's records.
pub(super) struct GuestSideband<'a> {
    pub recording: Recording<'a>,
    pub vcpu_threads: Vec<VcpuThread>,
    /// The records that remain, with the host's times. The next one is at the end.
    remaining: Vec<(u64, RecordRef)>,
}

/// A thread of the host that runs a virtual CPU.
pub(super) struct VcpuThread {
    pub tid: i32,
    pub vcpu: VcpuId,
}

impl<'a> GuestSideband<'a> {
    pub fn new(host: &PerfData, guest: &'a GuestData) -> Result<Self> {
        let mut vcpu_threads = vcpu_threads(host)?;
        if let Some(pid) = guest.pid {
            vcpu_threads.retain(|thread| thread.vcpu.machine_pid == pid);
        }
        let pid = only_process(&vcpu_threads)?;
        let records = guest.data.records().iter().rev().copied();
        let records = records.filter(|&record| changes_state(record));
        let remaining = if guest.lacks_offset {
            let timeless = records.filter(|&record| holds_without_time(record));
            timeless.map(|record| (0, record)).collect()
        } else {
            let clocks = Clocks::new(host, guest)?;
            records
                .map(|record| (clocks.host_time(record.time), record))
                .collect()
        };
        Ok(Self {
            recording: Recording::new(&guest.data, MachineId::Guest(pid)),
            vcpu_threads,
            remaining,
        })
    }

    /// The host's time of the next record.
    pub fn next_time(&self) -> Option<u64> {
        self.remaining.last().map(|&(time, _)| time)
    }

    /// Takes the next record.
    pub fn pop(&mut self) -> Option<RecordRef> {
        self.remaining.pop().map(|(_, record)| record)
    }
}

/// Whether a record is of any use if its time is not known.
fn holds_without_time(record: RecordRef) -> bool {
    !matches!(
        record.kind,
        kind::SWITCH | kind::SWITCH_CPU_WIDE | kind::ITRACE_START | kind::EXIT
    )
}

/// The threads that QEMU has named after a virtual CPU.
fn vcpu_threads(host: &PerfData) -> Result<Vec<VcpuThread>> {
    let mut threads = Vec::new();
    for &record in host.records() {
        if record.kind == kind::COMM
            && let Record::Comm(comm) = host.parse(record)?
            && let Some(cpu) = vcpu_of_name(comm.name)
        {
            let vcpu = VcpuId {
                machine_pid: comm.pid,
                cpu,
            };
            threads.push(VcpuThread {
                tid: comm.tid,
                vcpu,
            });
        }
    }
    Ok(threads)
}

/// The pid of the one process that all of `threads` belong to.
fn only_process(threads: &[VcpuThread]) -> Result<i32> {
    let mut pids = threads.iter().map(|thread| thread.vcpu.machine_pid);
    let Some(pid) = pids.next() else {
        return Err(unusable(
            "no thread of that process is named `CPU N/KVM`; start QEMU with \
             -name NAME,debug-threads=on",
        ));
    };
    if pids.any(|other| other != pid) {
        return Err(unusable(
            "the host runs several guests; give the pid of this one's process",
        ));
    }
    Ok(pid)
}

/// Converts a guest's times to the host's, by way of the two TSCs.
struct Clocks {
    host: Clock,
    guest: Clock,
    tsc_offset: u64,
    tsc_scale: f64,
}

impl Clocks {
    fn new(host: &PerfData, guest: &GuestData) -> Result<Self> {
        if !(guest.tsc_scale.is_finite() && guest.tsc_scale > 0.0) {
            return Err(unusable("the TSC's scale is not a positive number"));
        }
        let no_clock =
            || unusable("both recordings need a TIME_CONV record; boot the guest with no-kvmclock");
        Ok(Self {
            host: Clock::new(host.time_conv()).ok_or_else(no_clock)?,
            guest: Clock::new(guest.data.time_conv()).ok_or_else(no_clock)?,
            tsc_offset: guest.tsc_offset,
            tsc_scale: guest.tsc_scale,
        })
    }

    /// A record without a time stays without.
    fn host_time(&self, guest_time: u64) -> u64 {
        if guest_time == 0 {
            return 0;
        }
        let mut ticks = self.guest.ticks(guest_time).wrapping_sub(self.tsc_offset);
        // A float cannot hold every count, so the usual scale does without one.
        if self.tsc_scale != 1.0 {
            ticks = (ticks as f64 / self.tsc_scale) as u64;
        }
        self.host.nanoseconds(ticks)
    }
}

fn unusable(reason: &str) -> Error {
    Error::GuestData(reason.into())
}
