//! Trace data, and the records that describe it.

use super::record::{Record, record_type};
use super::{EventId, Fields, Recording};

/// `PERF_AUXTRACE_ERROR_ITRACE`: the error is in an instruction trace.
const ERROR_TYPE_ITRACE: u32 = 1;
/// The version of the AUXTRACE_ERROR record that has a time.
const ERROR_FORMAT_WITH_TIME: u32 = 1;

/// The `PERF_AUX_FLAG_*` bits of an AUX record.
pub mod aux_flags {
    /// Trace was lost because the buffer was full.
    pub const TRUNCATED: u64 = 1;
    /// The trace is a snapshot, and the record's offset is the end of the data.
    pub const OVERWRITE: u64 = 2;
    /// The data has gaps.
    pub const PARTIAL: u64 = 4;
    /// A sample collided with another.
    pub const COLLISION: u64 = 8;
    /// The data is the trace of one CoreSight source, without formatter frames.
    pub const CORESIGHT_RAW: u64 = 0x100;
}

/// The contents of an AUXTRACE record, for [`Recording::auxtrace`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AuxBuffer<'a> {
    /// The trace. It is padded with zeros to a multiple of 8 bytes, as perf does.
    pub data: &'a [u8],
    /// The position of the data in the queue's stream. With `None`, it follows the previous buffer.
    /// Snapshots may overlap.
    pub offset: Option<u64>,
    /// The value of the trace's clock when the buffer was read. Intel PT takes the top byte of its
    /// timestamps from it.
    pub reference: u64,
}

/// The contents of an AUXTRACE_ERROR record, as `perf inject` writes them. The thread, CPU and time
/// are the cursor's.
#[derive(Clone, Copy, Debug, Default)]
pub struct TraceError<'a> {
    /// The decoder's number for the kind of error.
    pub code: u32,
    /// The address at which decoding failed.
    pub ip: u64,
    /// The error's text, of up to 63 bytes.
    pub message: &'a str,
}

impl Recording {
    /// Adds ITRACE_START: tracing begins for the cursor's thread.
    pub fn itrace_start(&mut self) -> &mut Self {
        self.trace_record(record_type::ITRACE_START, self.pid_and_tid())
    }

    /// Adds AUX_OUTPUT_HW_ID, by which CoreSight announces a CPU's trace id.
    pub fn aux_output_hw_id(&mut self, hardware_id: u64) -> &mut Self {
        self.trace_record(
            record_type::AUX_OUTPUT_HW_ID,
            Fields::new().u64(hardware_id),
        )
    }

    /// Appends trace to the cursor's queue: an AUX record, and an AUXTRACE record with the data.
    pub fn aux(&mut self, data: &[u8]) -> &mut Self {
        self.aux_with(data, 0, 0)
    }

    /// Does what [`aux`](Self::aux) does, with [`aux_flags`] and an [`AuxBuffer::reference`].
    pub fn aux_with(&mut self, data: &[u8], flags: u64, reference: u64) -> &mut Self {
        self.aux_record(self.aux_head(), data.len() as u64, flags)
            .auxtrace(AuxBuffer {
                data,
                offset: None,
                reference,
            })
    }

    /// Adds a snapshot of the ring buffer that starts `offset` bytes into the queue's stream, with
    /// no AUX record. The AUXTRACE_INFO words must tell the decoder that the recording is in
    /// snapshot mode.
    pub fn snapshot(&mut self, offset: u64, data: &[u8]) -> &mut Self {
        self.auxtrace(AuxBuffer {
            data,
            offset: Some(offset),
            reference: 0,
        })
    }

    /// Adds an AUX record, without the AUXTRACE record that would hold its data.
    pub fn aux_record(&mut self, offset: u64, size: u64, flags: u64) -> &mut Self {
        self.trace_record(
            record_type::AUX,
            Fields::new().words(&[offset, size, flags]),
        )
    }

    /// Adds an AUXTRACE record, without the AUX record that would announce its data.
    pub fn auxtrace(&mut self, buffer: AuxBuffer) -> &mut Self {
        let offset = buffer.offset.unwrap_or(self.aux_head());
        self.aux_heads
            .insert(self.owner(), offset.wrapping_add(buffer.data.len() as u64));
        let mut payload = buffer.data.to_vec();
        payload.resize(payload.len().next_multiple_of(8), 0);
        // The one that does not own the queue is -1.
        let is_per_cpu = self.cpus.is_some();
        let tid = if is_per_cpu {
            u32::MAX
        } else {
            self.cursor.tid
        };
        let cpu = if is_per_cpu {
            self.cursor.cpu
        } else {
            u32::MAX
        };
        let body = Fields::new().words(&[payload.len() as u64, offset, buffer.reference]);
        let body = body.u32(self.queue()).u32(tid).u32(cpu).u32(0);
        self.records.push(Record {
            payload,
            ..Record::new(record_type::AUXTRACE, 0, body)
        });
        self
    }

    /// Returns the offset at which the next buffer of the cursor's queue starts.
    pub fn aux_head(&self) -> u64 {
        self.aux_heads.get(&self.owner()).copied().unwrap_or(0)
    }

    /// Adds AUXTRACE_ERROR: an earlier decoder failed here.
    pub fn auxtrace_error(&mut self, error: TraceError) -> &mut Self {
        let cpu = if self.cpus.is_some() {
            self.cursor.cpu
        } else {
            u32::MAX
        };
        let body = Fields::new()
            .u32(ERROR_TYPE_ITRACE)
            .u32(error.code)
            .u32(cpu)
            .append(self.pid_and_tid())
            .u32(ERROR_FORMAT_WITH_TIME)
            .u64(error.ip)
            .u64(self.cursor.time)
            .text(error.message)
            .align(8);
        self.user_record(record_type::AUXTRACE_ERROR, 0, body)
    }

    /// Adds a record of the kernel's, as written by the event that records the trace.
    fn trace_record(&mut self, kind: u32, body: Fields) -> &mut Self {
        self.queue();
        self.record_of(self.trace_event.unwrap_or(EventId::TRACKING), kind, 0, body)
    }

    /// Returns the index of the cursor's queue, and makes the queue on first use.
    pub(super) fn queue(&mut self) -> u32 {
        let owner = self.owner();
        if let Some(index) = self.queues.iter().position(|&queue| queue == owner) {
            return index as u32;
        }
        self.queues.push(owner);
        self.queues.len() as u32 - 1
    }
}
