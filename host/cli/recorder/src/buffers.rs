//! Fits perf's ring buffers into the memory that the user may lock. All sizes are in KiB.
//!
//! Each CPU, or each thread, has a buffer of records, a buffer of trace and one page of control
//! data.

use crate::plan::Plan;
use crate::request::Request;
use crate::system::{Capability, System};

const MIB: u64 = 1 << 10;
/// Trace is lost when a buffer fills before perf empties it, and a busy CPU writes hundreds of MiB
/// a second.
const BEST_TRACE_BUFFER: u64 = 64 * MIB;
/// A snapshot is the whole buffer, so this decides how far back it goes.
const BEST_SNAPSHOT_BUFFER: u64 = 4 * MIB;
/// The limit for all trace buffers together.
const MAX_TOTAL_TRACE: u64 = 1024 * MIB;
/// A trace buffer below this size gets a warning.
const SMALL_TRACE_BUFFER: u64 = MIB;
const MIN_TRACE_BUFFER: u64 = 16;
/// The sizes to try for a buffer of records, with the best first.
const RECORD_BUFFERS: [u64; 3] = [512, 256, 64];
/// A buffer of records of this size is enough for a trace buffer of any size.
const AMPLE_RECORD_BUFFER: u64 = 256;
/// The kernel's default for `perf_event_mlock_kb`.
const DEFAULT_MLOCK_PER_CPU: u64 = 516;
const MORE_MEMORY_HINT: &str = "raise `ulimit -l` or kernel.perf_event_mlock_kb, or run as root";

/// The sizes of the two buffers of one CPU or thread.
struct Sizes {
    records: u64,
    trace: u64,
}

/// Returns the value of perf's `-m`, such as `512K,64M`, or adds a problem to the plan.
pub(crate) fn choose(
    system: &System,
    request: &Request,
    per_thread: bool,
    plan: &mut Plan,
) -> Option<String> {
    let count = if per_thread {
        request.pid.map_or(1, |pid| system.thread_count(pid))
    } else {
        system.online_cpus()
    };
    let lockable = lockable_memory(system);
    let best = if request.snapshot {
        BEST_SNAPSHOT_BUFFER
    } else {
        BEST_TRACE_BUFFER
    };
    let Some(Sizes { records, trace }) =
        largest_that_fit(best, count, system.page_size(), lockable)
    else {
        plan.add_problem(format!(
            "only {lockable} KiB of memory may be locked, too little for {count} buffers\n  \
             {MORE_MEMORY_HINT}"
        ));
        return None;
    };
    if trace < SMALL_TRACE_BUFFER {
        let cost = if request.snapshot {
            "snapshots will be short"
        } else {
            "a busy program will lose trace"
        };
        plan.add_warning(format!(
            "locked memory allows trace buffers of only {trace} KiB, so {cost}\n  \
             {MORE_MEMORY_HINT}"
        ));
    }
    Some(format!("{},{}", with_unit(records), with_unit(trace)))
}

/// Halves the trace buffer, starting from `best`, until `count` sets of buffers fit in `lockable`.
fn largest_that_fit(best: u64, count: u64, page: u64, lockable: u64) -> Option<Sizes> {
    let min_trace = MIN_TRACE_BUFFER.max(2 * page);
    let mut trace = best;
    while trace >= min_trace {
        if trace * count <= MAX_TOTAL_TRACE {
            // Records are few, but the loss of one mapping costs all the trace in it.
            let min_records = (trace / 2).min(AMPLE_RECORD_BUFFER).max(page);
            for records in RECORD_BUFFERS {
                if records >= min_records && (records + page + trace) * count <= lockable {
                    return Some(Sizes { records, trace });
                }
            }
        }
        trace /= 2;
    }
    None
}

fn with_unit(size: u64) -> String {
    if size >= MIB {
        format!("{}M", size / MIB)
    } else {
        format!("{size}K")
    }
}

/// Returns how much memory the buffers may take.
///
/// The kernel grants a fixed amount for each online CPU, and charges the rest to `ulimit -l`.
fn lockable_memory(system: &System) -> u64 {
    let is_unrestricted = system.paranoid_level().is_some_and(|level| level < 0);
    if system.has_capability(Capability::IpcLock) || is_unrestricted {
        return u64::MAX;
    }
    let per_cpu = match system.number("proc/sys/kernel/perf_event_mlock_kb") {
        Some(size) => size.max(0) as u64,
        None => DEFAULT_MLOCK_PER_CPU,
    };
    let granted = per_cpu.saturating_mul(system.online_cpus());
    granted.saturating_add(system.lock_limit().unwrap_or(u64::MAX))
}
