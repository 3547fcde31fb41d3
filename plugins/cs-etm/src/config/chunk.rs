//! The parts that a stream is made of.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ptframe_sdk::Input;

use crate::framing::{FrameIndex, Framing, Source, count_data};
use crate::unit::TraceUnit;

/// One trace unit's trace in a range of a buffer. Decoding starts afresh in each chunk.
///
/// If several units share a sink, each has a chunk with the same range.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The chunk's offset in its stream, which is set when the stream is made.
    pub stream_offset: u64,
    /// The index of one of the input's buffers.
    pub buffer: usize,
    /// The chunk's bytes in that buffer.
    pub range: Range<usize>,
    pub framing: Framing,
    /// The index of one of the configuration's trace units.
    pub unit: usize,
    /// The time at which the kernel collected the chunk, or 0.
    pub time: u64,
    /// The thread that ran if the trace names none, or -1 to let the host decide.
    pub tid: i32,
    /// Whether trace before the chunk was overwritten, and no barrier packet says so.
    pub follows_loss: bool,
    /// Whether an AUX record says that trace after the chunk was dropped.
    pub precedes_loss: bool,
    pub(super) shared: Arc<SharedRange>,
}

/// What is known of a range of a buffer, for the chunks of all units that have trace in it.
#[derive(Debug)]
pub(super) struct SharedRange {
    index: Option<FrameIndex>,
    /// How many bytes of the range are trace of any unit. They are only counted for a loss.
    trace_length: OnceLock<u64>,
}

impl SharedRange {
    pub fn new(index: Option<FrameIndex>) -> Arc<SharedRange> {
        Arc::new(SharedRange {
            index,
            trace_length: OnceLock::new(),
        })
    }
}

impl Chunk {
    /// Makes a chunk that covers a range of a buffer, without a time, a thread or a loss.
    pub(super) fn new(
        buffer: usize,
        range: Range<usize>,
        framing: Framing,
        unit: usize,
        shared: &Arc<SharedRange>,
    ) -> Chunk {
        Chunk {
            stream_offset: 0,
            buffer,
            range,
            framing,
            unit,
            time: 0,
            tid: -1,
            follows_loss: false,
            precedes_loss: false,
            shared: Arc::clone(shared),
        }
    }

    /// Returns how much of the buffer `length` bytes of the unit's trace stand for.
    ///
    /// The range is divided among the `units` by how much trace each has in it. So frames, padding
    /// and other sources' data change no share: if all units lose all, the whole range is lost.
    pub fn size_in_buffer(&self, input: &Input, units: &[TraceUnit], length: u64) -> u64 {
        if self.framing == Framing::Raw {
            return length;
        }
        let trace_length = *self.shared.trace_length.get_or_init(|| {
            let counts = count_data(self.bytes(input), self.framing);
            let ids: BTreeSet<u8> = units.iter().map(|unit| unit.trace_id).collect();
            ids.into_iter().map(|id| counts[usize::from(id)]).sum()
        });
        let scaled = u128::from(length) * self.range.len() as u128;
        (scaled / u128::from(trace_length.max(length).max(1))) as u64
    }

    /// Returns where a deformatter finds the trace of the chunk's `unit`.
    pub fn source<'a>(&'a self, input: &Input<'a>, unit: &TraceUnit) -> Source<'a> {
        Source {
            buffer: self.bytes(input),
            framing: self.framing,
            trace_id: unit.trace_id,
            index: self.shared.index.as_ref(),
        }
    }

    /// Returns the chunk's range of its buffer, with frames and other units' trace still in it.
    fn bytes<'a>(&self, input: &Input<'a>) -> &'a [u8] {
        let buffer = &input.buffers.get_all()[self.buffer];
        &buffer.bytes.get_all()[self.range.clone()]
    }

    /// Returns the offset in the stream at which the chunk ends.
    pub fn stream_end(&self) -> u64 {
        self.stream_offset + self.range.len() as u64
    }
}
