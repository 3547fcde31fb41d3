//! What there is to decode.

use ptframe_formats::TraceFormat;
use ptframe_perf_data::{PerfData, RecordRef, aux_flag};
use ptframe_session::Session;

/// Trace, and the machines, threads and code that it ran through.
pub struct Recording {
    pub source: Source,
    pub session: Session,
}

/// Where a recording's bytes are.
pub enum Source {
    Perf(Box<PerfData>),
    /// A raw trace, or the buffers of an Arm snapshot.
    Raw(Box<dyn RawTrace>),
}

/// Trace without perf's records around it.
pub trait RawTrace: Send + Sync {
    fn buffers(&self) -> Vec<&[u8]>;

    /// Facts for the plugin, as keys and values.
    fn properties(&self) -> &[(String, String)] {
        &[]
    }
}

impl Recording {
    pub fn perf_data(&self) -> Option<&PerfData> {
        match &self.source {
            Source::Perf(data) => Some(data),
            Source::Raw(_) => None,
        }
    }

    /// The records, in the order in which they are handled.
    pub fn records(&self) -> &[RecordRef] {
        self.perf_data().map_or(&[], PerfData::records)
    }

    /// The type in the recording's AUXTRACE_INFO, if it has one.
    pub fn auxtrace_type(&self) -> Option<u32> {
        Some(self.perf_data()?.auxtrace_info()?.kind)
    }

    /// What is known of the format of the recording's trace.
    pub fn format(&self) -> &'static TraceFormat {
        TraceFormat::of(self.auxtrace_type())
    }

    /// Whether the flags of an AUX record say that trace was lost because a buffer was full.
    pub fn is_buffer_full(&self, aux_flags: u64) -> bool {
        let has = |flags: u64| aux_flags & flags != 0;
        // The buffer of a snapshot is meant to wrap.
        let has_wrapped = has(aux_flag::COLLISION | aux_flag::PARTIAL)
            && !has(aux_flag::OVERWRITE)
            && self.format().marks_wraps_as_collisions;
        has(aux_flag::TRUNCATED) || has_wrapped
    }
}
