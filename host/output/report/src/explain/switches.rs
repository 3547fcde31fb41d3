//! How long a thread was without a CPU.

use crate::SlowCall;
use ptframe_engine::Decoding;
use ptframe_perf_data::{Record, attr_flag, kind};

/// The nanoseconds of a call that the switch records show its thread switched out. `None` if the
/// recording has no such records, or the call no times.
pub(super) fn time_switched_out(decoding: &Decoding, call: &SlowCall) -> Option<u64> {
    let data = decoding.recording().perf_data()?;
    let start = call.start_ns?;
    let end = call.end_ns?;
    let mut attrs = data.attrs().iter();
    if !attrs.any(|attr| attr.has_flag(attr_flag::CONTEXT_SWITCH)) {
        return None;
    }
    let mut total = 0;
    let mut out_since = None;
    for &record in data.records() {
        if !matches!(record.kind, kind::SWITCH | kind::SWITCH_CPU_WIDE)
            || !(start..=end).contains(&record.time)
            || data.origin(record).tid != Some(call.thread.tid)
        {
            continue;
        }
        match data.parse(record) {
            Ok(Record::Switch(switch)) if switch.out => out_since = Some(record.time),
            _ => {
                total += out_since
                    .take()
                    .map_or(0, |since| record.time.saturating_sub(since))
            }
        }
    }
    Some(total + out_since.map_or(0, |since| end - since))
}
