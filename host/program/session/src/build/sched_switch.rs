//! The `sched_switch` tracepoint, which stands in for switch records on kernels before 4.3.

use ptframe_perf_data::{ByteOrder, PerfData, Sample, attr_flag};

/// Where `next_pid` lies on a 64-bit kernel, for a recording that has lost its tracing data.
const USUAL_OFFSET: usize = 56;

pub(super) struct SchedSwitch {
    attr: usize,
    next_pid_offset: usize,
    order: ByteOrder,
}

impl SchedSwitch {
    /// `None` if the recording has switch records, which are the better source.
    pub fn find(data: &PerfData) -> Option<Self> {
        if data
            .attrs()
            .iter()
            .any(|attr| attr.has_flag(attr_flag::CONTEXT_SWITCH))
        {
            return None;
        }
        let attr = data
            .attrs()
            .iter()
            .position(|attr| attr.name.starts_with("sched:sched_switch"))?;
        let next_pid_offset = data
            .features()
            .tracing_data()
            .and_then(next_pid_offset)
            .unwrap_or(USUAL_OFFSET);
        Some(Self {
            attr,
            next_pid_offset,
            order: data.byte_order(),
        })
    }

    pub fn next_thread(&self, sample: &Sample<'_>) -> Option<i32> {
        let raw = sample.raw.filter(|_| sample.origin.attr == self.attr)?;
        let bytes = *raw.get(self.next_pid_offset..)?.first_chunk()?;
        Some(if self.order == ByteOrder::Big {
            i32::from_be_bytes(bytes)
        } else {
            i32::from_le_bytes(bytes)
        })
    }
}

/// Reads `field:pid_t next_pid; offset:56;` in the tracepoint's format.
fn next_pid_offset(tracing_data: &[u8]) -> Option<usize> {
    let text = String::from_utf8_lossy(tracing_data);
    let field = text
        .split_once("name: sched_switch\n")?
        .1
        .split_once(" next_pid;")?
        .1;
    field
        .split_once("offset:")?
        .1
        .split_once(';')?
        .0
        .trim()
        .parse()
        .ok()
}
