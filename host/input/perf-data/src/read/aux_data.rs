//! Trace data, which follows AUXTRACE records or lies inside samples.

use super::{PerfData, RecordRef};
use crate::{Record, Sample};

#[derive(Clone, Copy, Debug)]
pub struct AuxBuffer<'a> {
    pub data: &'a [u8],
    /// Where the data starts in all that its AUX area ever held. 0 for a sample.
    pub offset: u64,
    /// The recorder's stamp, on x86 the TSC when it copied the data. A sample's time for a sample.
    pub reference: u64,
    /// The AUX area: one for each CPU, or for each thread.
    pub idx: u32,
    pub cpu: Option<u32>,
    pub tid: Option<i32>,
    /// Whether the file ends before the buffer does.
    pub cut: bool,
    /// The AUXTRACE record, or the sample.
    pub record: RecordRef,
    pub sample: Option<AuxSample>,
}

/// The sample that holds a buffer of `perf record --aux-sample`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AuxSample {
    pub time: u64,
    pub pid: Option<i32>,
    pub tid: Option<i32>,
    pub cpu: Option<u32>,
}

impl PerfData {
    /// Every piece of trace, in the file's order.
    pub fn aux_buffers(&self) -> Vec<AuxBuffer<'_>> {
        self.aux_records
            .iter()
            .filter_map(|&record| self.aux_buffer(record))
            .collect()
    }

    /// The trace that a record carries, if any.
    pub fn aux_buffer(&self, record: RecordRef) -> Option<AuxBuffer<'_>> {
        match self.parse(record).ok()? {
            Record::Auxtrace(header) => {
                let data = self.attached(record, header.size);
                Some(AuxBuffer {
                    data,
                    offset: header.offset,
                    reference: header.reference,
                    idx: header.idx,
                    cpu: header.cpu,
                    // simpleperf writes 0 where perf writes -1.
                    tid: header.tid.filter(|&tid| tid != 0 || header.cpu.is_none()),
                    cut: (data.len() as u64) < header.size,
                    record,
                    sample: None,
                })
            }
            Record::Sample(Sample {
                aux: Some(data @ [_, ..]),
                origin,
                ..
            }) => {
                let opened_on = origin.id.and_then(|id| self.id_entry(id));
                Some(AuxBuffer {
                    data,
                    offset: 0,
                    reference: record.time,
                    idx: opened_on.map_or(origin.cpu.unwrap_or(0), |entry| entry.idx),
                    cpu: opened_on.map_or(origin.cpu, |entry| entry.cpu),
                    tid: origin.tid.or(opened_on.and_then(|entry| entry.tid)),
                    cut: false,
                    record,
                    sample: Some(AuxSample {
                        time: record.time,
                        pid: origin.pid,
                        tid: origin.tid,
                        cpu: origin.cpu,
                    }),
                })
            }
            _ => None,
        }
    }

    /// As much as there is of the `size` bytes that follow a record.
    pub(crate) fn attached(&self, record: RecordRef, size: u64) -> &[u8] {
        let rest = &self.parts[record.part()].bytes()[record.end()..];
        &rest[..size.min(rest.len() as u64) as usize]
    }
}
