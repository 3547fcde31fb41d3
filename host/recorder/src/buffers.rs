//! Fits perf's ring buffers into the memory that the user may lock. Sizes are in KiB.

use crate::system::{Capability, System};
use crate::{Plan, Request};

/// Trace is lost when a buffer fills before perf empties it, and a busy CPU writes hundreds of MiB a second.
const BEST_TRACE_BUFFER: u64 = 64 << 10;
/// A snapshot is the whole buffer, so this decides how far back it goes.
const BEST_SNAPSHOT_BUFFER: u64 = 4 << 10;
const MOST_IN_ALL: u64 = 1 << 20;
const SMALL_TRACE_BUFFER: u64 = 1 << 10;
const SMALLEST_TRACE_BUFFER: u64 = 16;
const RECORD_BUFFERS: [u64; 3] = [512, 256, 64];
const USUAL_ALLOWANCE: u64 = 516;
const MORE_MEMORY: &str = "raise `ulimit -l` or kernel.perf_event_mlock_kb, or run as root";

/// The value of perf's `-m`: the size of each buffer of records, and of each buffer of trace.
pub(crate) fn choose(
    system: &System,
    request: &Request,
    per_thread: bool,
    plan: &mut Plan,
) -> String {
    let threads = request.pid.map_or(1, |pid| {
        system.names_in(&format!("proc/{pid}/task")).len().max(1) as u64
    });
    let (count, page) = (
        if per_thread {
            threads
        } else {
            system.online_cpus()
        },
        system.page_size(),
    );
    let lockable = lockable(system);
    let best = if request.snapshot {
        BEST_SNAPSHOT_BUFFER
    } else {
        BEST_TRACE_BUFFER
    };
    let smallest = SMALLEST_TRACE_BUFFER.max(2 * page);
    let halves = std::iter::successors(Some(best), |size| {
        Some(size / 2).filter(|&half| half >= smallest)
    });
    let mut choices = halves
        .filter(|trace| trace * count <= MOST_IN_ALL)
        .flat_map(|trace| {
            // Records are few, but the loss of one mapping costs all the trace in it.
            let enough = move |&records: &u64| records >= page && records >= (trace / 2).min(256);
            RECORD_BUFFERS
                .into_iter()
                .filter(enough)
                .map(move |records| (records, trace))
        });
    let Some((records, trace)) =
        choices.find(|(records, trace)| (records + page + trace) * count <= lockable)
    else {
        plan.problems.push(format!(
            "only {lockable} KiB of memory may be locked, too little for {count} buffers\n  {MORE_MEMORY}"
        ));
        return String::new();
    };
    if trace < SMALL_TRACE_BUFFER {
        let cost = if request.snapshot {
            "snapshots will be short"
        } else {
            "a busy program will lose trace"
        };
        plan.warnings.push(format!(
            "locked memory allows trace buffers of only {trace} KiB, so {cost}\n  {MORE_MEMORY}"
        ));
    }
    let size = |size: u64| {
        if size >= 1024 {
            format!("{}M", size >> 10)
        } else {
            format!("{size}K")
        }
    };
    format!("{},{}", size(records), size(trace))
}

/// The kernel has an allowance for each online CPU, and charges the rest to `ulimit -l`.
fn lockable(system: &System) -> u64 {
    if system.may(Capability::LockMemory) || system.paranoia().is_some_and(|level| level < 0) {
        return u64::MAX;
    }
    let allowance = system
        .number("proc/sys/kernel/perf_event_mlock_kb")
        .map_or(USUAL_ALLOWANCE, |size| size.max(0) as u64);
    allowance
        .saturating_mul(system.online_cpus())
        .saturating_add(system.lock_limit().unwrap_or(u64::MAX))
}
