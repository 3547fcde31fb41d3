//! Trace data, which follows AUXTRACE records or lies inside samples.

use super::perf_data::PerfData;
use super::scan::RecordRef;
use crate::format::record_parser;
use crate::{Auxtrace, SampleId, kind};

/// A piece of trace that was copied from an AUX area, which is the kernel's ring buffer for trace.
#[derive(Clone, Copy, Debug)]
pub struct AuxBuffer<'a> {
    /// The bytes of the trace.
    pub data: &'a [u8],
    /// The number of bytes that were written to the AUX area before these. It is 0 for a sample.
    pub offset: u64,
    /// The recorder's stamp, which on x86 is the TSC when it copied the data. For a sample it is
    /// the sample's time.
    pub reference: u64,
    /// The number of the AUX area. There is one for each CPU, or for each thread.
    pub idx: u32,
    /// The CPU, if the area belongs to one.
    pub cpu: Option<u32>,
    /// The thread, if the area belongs to one or the trace comes from a sample.
    pub tid: Option<i32>,
    /// Whether the file ends before the buffer does.
    pub cut: bool,
    /// The AUXTRACE record, or the sample.
    pub record: RecordRef,
    /// The sample that holds the trace, if one does.
    pub sample: Option<AuxSample>,
}

/// The sample that holds a buffer of `perf record --aux-sample`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AuxSample {
    /// The time in nanoseconds, or 0 if the sample has none.
    pub time: u64,
    /// The process.
    pub pid: Option<i32>,
    /// The thread.
    pub tid: Option<i32>,
    /// The number of the CPU.
    pub cpu: Option<u32>,
}

impl PerfData {
    /// Returns every piece of trace, in the file's order.
    pub fn aux_buffers(&self) -> Vec<AuxBuffer<'_>> {
        self.aux_records
            .iter()
            .filter_map(|&record| self.aux_buffer(record))
            .collect()
    }

    /// Returns the size of all trace.
    pub fn trace_bytes(&self) -> u64 {
        let buffers = self
            .aux_records
            .iter()
            .filter_map(|&record| self.aux_buffer(record));
        buffers.map(|buffer| buffer.data.len() as u64).sum()
    }

    /// Returns the trace that a record carries, if any.
    pub fn aux_buffer(&self, record: RecordRef) -> Option<AuxBuffer<'_>> {
        match record.kind {
            kind::AUXTRACE => {
                let header = record_parser::auxtrace(self.body(record)).ok()?;
                Some(self.buffer_after(record, header))
            }
            kind::SAMPLE => {
                let sample = self.sample(record).ok()?;
                let data = sample.aux.filter(|data| !data.is_empty())?;
                Some(self.buffer_in_sample(record, sample.origin, data))
            }
            _ => None,
        }
    }

    fn buffer_after(&self, record: RecordRef, header: Auxtrace) -> AuxBuffer<'_> {
        let stored = self.bytes_after(record, header.size);
        let decompressed = self.decompressed_trace.as_ref();
        let data = decompressed
            .and_then(|trace| trace.of(record))
            .unwrap_or(stored);
        // In a trace of a CPU, simpleperf writes thread 0 where perf writes -1.
        let is_any_thread = header.tid == Some(0) && header.cpu.is_some();
        AuxBuffer {
            data,
            offset: header.offset,
            reference: header.reference,
            idx: header.idx,
            cpu: header.cpu,
            tid: if is_any_thread { None } else { header.tid },
            cut: (stored.len() as u64) < header.size,
            record,
            sample: None,
        }
    }

    fn buffer_in_sample<'a>(
        &self,
        record: RecordRef,
        sample_id: SampleId,
        data: &'a [u8],
    ) -> AuxBuffer<'a> {
        let SampleId {
            id, pid, tid, cpu, ..
        } = sample_id;
        let mut buffer = AuxBuffer {
            data,
            offset: 0,
            reference: record.time,
            idx: cpu.unwrap_or(0),
            cpu,
            tid,
            cut: false,
            record,
            sample: Some(AuxSample {
                time: record.time,
                pid,
                tid,
                cpu,
            }),
        };
        // The id index knows which AUX area the sample's event was opened on.
        if let Some(entry) = id.and_then(|id| self.id_entry(id)) {
            buffer.idx = entry.idx;
            buffer.cpu = entry.cpu;
            buffer.tid = tid.or(entry.tid);
        }
        buffer
    }
}
