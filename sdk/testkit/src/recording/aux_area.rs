//! Trace data, and the records that describe it.

use super::{EventId, Fields, Record, Recording};

pub(super) const AUXTRACE: u32 = 71;

/// The `PERF_AUX_FLAG_*` bits of an AUX record.
pub mod aux_flags {
    /// Trace was lost because the buffer was full.
    pub const TRUNCATED: u64 = 1;
    /// Snapshot mode: the record's offset is the end of the data.
    pub const OVERWRITE: u64 = 2;
    /// The data has gaps.
    pub const PARTIAL: u64 = 4;
    /// A sample collided with another.
    pub const COLLISION: u64 = 8;
    /// CoreSight: one source's bytes, without formatter frames.
    pub const CORESIGHT_RAW: u64 = 0x100;
}

/// The contents of an AUXTRACE record, for [`Recording::auxtrace`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AuxBuffer<'a> {
    /// The trace. It is padded with zeros to a multiple of 8 bytes, as perf does.
    pub data: &'a [u8],
    /// Its position in the queue's stream. By default it follows the previous buffer; snapshots may overlap.
    pub offset: Option<u64>,
    /// The trace's clock when the buffer was read. Intel PT takes the top byte of its timestamps from it.
    pub reference: u64,
}

/// An AUXTRACE_ERROR record, as `perf inject` leaves them. The thread, CPU and time are the cursor's.
#[derive(Clone, Copy, Debug, Default)]
pub struct TraceError<'a> {
    /// The decoder's own code.
    pub code: u32,
    /// Where decoding failed.
    pub ip: u64,
    /// Up to 63 bytes.
    pub message: &'a str,
}

impl Recording {
    /// ITRACE_START: tracing begins for the cursor's thread.
    pub fn itrace_start(&mut self) -> &mut Self {
        self.trace_record(12, self.pid_and_tid())
    }

    /// AUX_OUTPUT_HW_ID, by which CoreSight announces a CPU's trace id.
    pub fn aux_output_hw_id(&mut self, hardware_id: u64) -> &mut Self {
        self.trace_record(21, Fields::new().u64(hardware_id))
    }

    /// Appends trace to the cursor's queue: an AUX record, and an AUXTRACE record with the data.
    pub fn aux(&mut self, data: &[u8]) -> &mut Self {
        self.aux_with(data, 0, 0)
    }

    /// [`aux`](Self::aux) with [`aux_flags`] and an [`AuxBuffer::reference`].
    pub fn aux_with(&mut self, data: &[u8], flags: u64, reference: u64) -> &mut Self {
        self.aux_record(self.aux_head(), data.len() as u64, flags)
            .auxtrace(AuxBuffer {
                data,
                offset: None,
                reference,
            })
    }

    /// A snapshot of the ring buffer that starts `offset` bytes into the queue's stream, with no AUX record.
    /// The decoder's AUXTRACE_INFO words must say that the recording is in snapshot mode.
    pub fn snapshot(&mut self, offset: u64, data: &[u8]) -> &mut Self {
        self.auxtrace(AuxBuffer {
            data,
            offset: Some(offset),
            reference: 0,
        })
    }

    /// An AUX record alone.
    pub fn aux_record(&mut self, offset: u64, size: u64, flags: u64) -> &mut Self {
        self.trace_record(11, Fields::new().words(&[offset, size, flags]))
    }

    /// An AUXTRACE record alone.
    pub fn auxtrace(&mut self, buffer: AuxBuffer) -> &mut Self {
        let offset = buffer.offset.unwrap_or(self.aux_head());
        self.aux_heads
            .insert(self.owner(), offset.wrapping_add(buffer.data.len() as u64));
        let mut payload = buffer.data.to_vec();
        payload.resize(payload.len().next_multiple_of(8), 0);
        let (tid, cpu) = if self.cpus.is_some() {
            (u32::MAX, self.cursor.cpu)
        } else {
            (self.cursor.tid, u32::MAX)
        };
        let body = Fields::new().words(&[payload.len() as u64, offset, buffer.reference]);
        let body = body.u32(self.queue()).u32(tid).u32(cpu).u32(0);
        self.records.push(Record {
            payload,
            ..Record::new(AUXTRACE, 0, body)
        });
        self
    }

    /// Where the next buffer of the cursor's queue starts.
    pub fn aux_head(&self) -> u64 {
        self.aux_heads.get(&self.owner()).copied().unwrap_or(0)
    }

    /// AUXTRACE_ERROR.
    pub fn auxtrace_error(&mut self, error: TraceError) -> &mut Self {
        let (itrace, format_with_time) = (1, 1);
        let cpu = self.cpus.map_or(u32::MAX, |_| self.cursor.cpu);
        let body = Fields::new()
            .u32(itrace)
            .u32(error.code)
            .u32(cpu)
            .append(self.pid_and_tid())
            .u32(format_with_time);
        self.user_record(
            72,
            0,
            body.u64(error.ip)
                .u64(self.cursor.time)
                .text(error.message)
                .align(8),
        )
    }

    fn trace_record(&mut self, kind: u32, body: Fields) -> &mut Self {
        self.queue();
        self.record_of(self.trace_event.unwrap_or(EventId::TRACKING), kind, 0, body)
    }

    /// The index of the cursor's queue, which is made on first use.
    pub(super) fn queue(&mut self) -> u32 {
        let owner = self.owner();
        self.queues
            .iter()
            .position(|&queue| queue == owner)
            .unwrap_or_else(|| {
                self.queues.push(owner);
                self.queues.len() - 1
            }) as u32
    }
}
