//! What a recording's records say about it, without decoding.

use ptframe_engine::{Recording, Source};

use ptframe_perf_data::{Aux, Record, aux_flag, kind, sample_type};

/// Why a recording holds no trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoTrace {
    /// The raw file or the snapshot is empty.
    Empty,
    /// The file ends before its first trace data.
    CutShort,
    /// The kernel wrote trace, but perf did not save it, as when no snapshot was taken.
    #[non_exhaustive]
    NotSaved {
        /// How much the kernel wrote.
        bytes: u64,
    },
    /// Tracing started, and the hardware wrote nothing.
    #[non_exhaustive]
    NothingWritten {
        /// How often it started.
        starts: u64,
        /// What is known to cause that, for this kind of trace and this CPU.
        likely_causes: String,
    },
    /// The recording is set up for trace, but tracing never started.
    NeverStarted,
    /// The recording was made without a trace event.
    #[non_exhaustive]
    NotAskedFor {
        /// The ordinary samples that it has instead.
        samples: u64,
    },
}

#[derive(Default)]
pub(crate) struct RecordCounts {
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
    /// The file is damaged, so that a part of it cannot be read.
    pub is_cut: bool,
}

impl RecordCounts {
    pub fn of(recording: &Recording) -> RecordCounts {
        let data = match &recording.source {
            Source::Perf(data) => data,
            Source::Raw(raw) => {
                let trace_bytes = raw.buffers().iter().map(|bytes| bytes.len() as u64).sum();
                return RecordCounts {
                    trace_bytes,
                    ..RecordCounts::default()
                };
            }
        };
        let mut times = data
            .records()
            .iter()
            .map(|record| record.time)
            .filter(|&time| time != 0);
        let mut counts = RecordCounts {
            trace_bytes: data.trace_bytes(),
            has_branch_stacks: data
                .attrs()
                .iter()
                .any(|attr| attr.samples(sample_type::BRANCH_STACK)),
            span: times
                .next()
                .map(|first| (first, times.next_back().unwrap_or(first))),
            is_cut: data.warnings().iter().any(|warning| warning.data_lost),
            ..RecordCounts::default()
        };
        for &record in data.records() {
            match record.kind {
                kind::SAMPLE => counts.samples += 1,
                kind::ITRACE_START => counts.trace_starts += 1,
                kind::AUX => counts.add_aux(recording, data.aux(record).unwrap_or_default()),
                kind::LOST | kind::LOST_SAMPLES => {
                    if let Ok(record) = data.parse(record) {
                        counts.add_lost(record);
                    }
                }
                _ => {}
            }
        }
        counts
    }

    fn add_lost(&mut self, record: Record) {
        match record {
            Record::Lost { lost, .. } => self.lost_records = self.lost_records.saturating_add(lost),
            Record::LostSamples { lost } => {
                self.lost_samples = self.lost_samples.saturating_add(lost)
            }
            _ => {}
        }
    }

    fn add_aux(&mut self, recording: &Recording, aux: Aux) {
        self.announced_bytes = self.announced_bytes.saturating_add(aux.size);
        self.full_buffers += u64::from(recording.is_buffer_full(aux.flags));
        let is_partial = aux.flags & aux_flag::PARTIAL != 0;
        if is_partial && !recording.format().marks_wraps_as_collisions {
            self.partial_buffers += 1;
        }
    }

    /// `None` if the recording holds trace.
    pub fn no_trace(&self, recording: &Recording) -> Option<NoTrace> {
        if self.trace_bytes != 0 {
            return None;
        }
        let Some(data) = recording.perf_data() else {
            return Some(NoTrace::Empty);
        };
        let is_set_up = recording.auxtrace_type().is_some();
        Some(if self.is_cut && is_set_up {
            NoTrace::CutShort
        } else if self.announced_bytes != 0 {
            NoTrace::NotSaved {
                bytes: self.announced_bytes,
            }
        } else if self.trace_starts != 0 {
            let cpuid = data.features().cpuid.as_deref();
            NoTrace::NothingWritten {
                starts: self.trace_starts,
                likely_causes: recording.format().why_nothing_was_written(cpuid),
            }
        } else if is_set_up {
            NoTrace::NeverStarted
        } else {
            NoTrace::NotAskedFor {
                samples: self.samples,
            }
        })
    }
}
