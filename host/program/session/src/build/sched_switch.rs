//! The `sched_switch` tracepoint, which stands in for switch records on kernels before 4.3.

use ptframe_perf_data::{PerfData, Sample, attr_flag};

use super::numbers::Numbers;

/// Where `next_pid` lies on a 64-bit kernel, for a recording that has lost its tracing data.
const USUAL_NEXT_PID_OFFSET: usize = 56;

/// Reads the incoming thread from the tracepoint's samples.
pub(super) struct SchedSwitch {
    /// The index of the tracepoint's event.
    attr: usize,
    next_pid_offset: usize,
    numbers: Numbers,
}

impl SchedSwitch {
    /// Finds the tracepoint, unless the recording has switch records, which are the better source.
    pub fn find(data: &PerfData) -> Option<Self> {
        let attrs = data.attrs();
        if attrs
            .iter()
            .any(|attr| attr.has_flag(attr_flag::CONTEXT_SWITCH))
        {
            return None;
        }
        let attr = attrs
            .iter()
            .position(|attr| attr.name.starts_with("sched:sched_switch"))?;
        let next_pid_offset = data
            .features()
            .tracing_data()
            .and_then(next_pid_offset)
            .unwrap_or(USUAL_NEXT_PID_OFFSET);
        Some(Self {
            attr,
            next_pid_offset,
            numbers: Numbers(data.byte_order()),
        })
    }

    /// The tid of the incoming thread, if the sample is one of this tracepoint.
    pub fn next_thread(&self, sample: &Sample<'_>) -> Option<i32> {
        if sample.origin.attr != self.attr {
            return None;
        }
        let tid = self.numbers.u32(sample.raw?, self.next_pid_offset)?;
        Some(tid as i32)
    }
}

/// Reads `field:pid_t next_pid; offset:56;` in the tracepoint's format. The tracing data is binary,
/// with each format as text inside it.
fn next_pid_offset(tracing_data: &[u8]) -> Option<usize> {
    let text = String::from_utf8_lossy(tracing_data);
    let (_, format) = text.split_once("name: sched_switch\n")?;
    let (_, field) = format.split_once(" next_pid;")?;
    let (_, rest) = field.split_once("offset:")?;
    let (offset, _) = rest.split_once(';')?;
    offset.trim().parse().ok()
}
