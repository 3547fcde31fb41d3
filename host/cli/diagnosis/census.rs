//! What a recording's records say about it, without decoding.

use super::words::count;
use ptframe_engine::{Recording, Source};
use ptframe_perf_data::{Record, attr_flag, aux_flag, kind, sample_type};

#[derive(Default)]
pub struct RecordCounts {
    /// The AUXTRACE type.
    pub trace_type: Option<u32>,
    pub trace_bytes: u64,
    /// What AUX records say that the kernel wrote.
    pub announced_bytes: u64,
    pub trace_starts: u64,
    pub samples: u64,
    pub has_branch_stacks: bool,
    /// The first and the last time of a record.
    pub span: Option<(u64, u64)>,
    pub lost_records: u64,
    pub lost_samples: u64,
    /// How often a buffer of trace was full.
    pub full_buffers: u64,
    /// How many pieces of trace have holes.
    pub partial_buffers: u64,
}

impl RecordCounts {
    pub fn of(recording: &Recording) -> RecordCounts {
        let data = match &recording.source {
            Source::Perf(data) => data,
            Source::Raw(raw) => {
                return RecordCounts {
                    trace_bytes: raw.buffers().iter().map(|bytes| bytes.len() as u64).sum(),
                    ..RecordCounts::default()
                };
            }
        };
        let mut times = data
            .records()
            .iter()
            .map(|record| record.time)
            .filter(|&time| time != 0);
        let mut census = RecordCounts {
            trace_type: data.auxtrace_info().map(|info| info.kind),
            trace_bytes: data
                .aux_buffers()
                .iter()
                .map(|buffer| buffer.data.len() as u64)
                .sum(),
            has_branch_stacks: data
                .attrs()
                .iter()
                .any(|attr| attr.sample_type & sample_type::BRANCH_STACK != 0),
            span: times
                .next()
                .map(|first| (first, times.next_back().unwrap_or(first))),
            ..RecordCounts::default()
        };
        for &record in data.records() {
            match record.kind {
                kind::SAMPLE => census.samples += 1,
                kind::ITRACE_START => census.trace_starts += 1,
                kind::AUX | kind::LOST | kind::LOST_SAMPLES => data
                    .parse(record)
                    .into_iter()
                    .for_each(|record| census.add(record)),
                _ => {}
            }
        }
        census
    }

    fn add(&mut self, record: Record) {
        match record {
            Record::Lost { lost, .. } => self.lost_records = self.lost_records.saturating_add(lost),
            Record::LostSamples { lost } => {
                self.lost_samples = self.lost_samples.saturating_add(lost)
            }
            Record::Aux(aux) => {
                self.announced_bytes = self.announced_bytes.saturating_add(aux.size);
                self.full_buffers += u64::from(aux.flags & aux_flag::TRUNCATED != 0);
                self.partial_buffers += u64::from(aux.flags & aux_flag::PARTIAL != 0);
            }
            _ => {}
        }
    }

    /// What the kernel dropped, apart from full buffers, which are among a decoding's losses.
    pub fn dropped(&self) -> Vec<String> {
        let mut messages = Vec::new();
        // perf adds LOST_SAMPLES records at the end for what the LOST records have already told.
        if self.lost_records != 0 {
            messages.push(format!(
                "the kernel dropped {} while recording, so threads, mappings and samples may be missing or wrong\n  \
                 record with a larger first size in perf's -m, as in -m 4M,64M",
                count(self.lost_records, "record")
            ));
        } else if self.lost_samples != 0 {
            let samples = count(self.lost_samples, "sample");
            messages.push(format!(
                "the kernel dropped {samples} while recording\n  sample less often, or give perf a larger -m"
            ));
        }
        if self.partial_buffers != 0 && self.trace_bytes != 0 {
            messages.push(format!(
                "the kernel says that the trace has holes, in {}\n  \
                 some Intel CPUs stop tracing while a KVM guest runs; stop the guests and record again",
                count(self.partial_buffers, "buffer")
            ));
        }
        messages
    }
}

/// Whether any event follows the kernel.
pub fn traces_kernel(recording: &Recording) -> bool {
    recording.perf_data().is_some_and(|data| {
        // perf's event for sideband is a software event that never counts.
        let is_dummy = |kind, config| (kind, config) == (ptframe_perf_data::attr_type::SOFTWARE, 9);
        data.attrs().iter().any(|attr| {
            !attr.has_flag(attr_flag::EXCLUDE_KERNEL) && !is_dummy(attr.kind, attr.config)
        })
    })
}
