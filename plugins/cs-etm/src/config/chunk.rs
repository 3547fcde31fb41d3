//! The parts that a stream is made of.

use std::ops::Range;

use ptframe_sdk::Input;

use crate::framing::Framing;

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
    /// Whether trace before the chunk was overwritten.
    pub follows_loss: bool,
}

impl Chunk {
    /// Makes a chunk that covers a whole buffer.
    pub(super) fn whole_buffer(
        input: &Input,
        buffer: usize,
        framing: Framing,
        unit: usize,
    ) -> Chunk {
        Chunk {
            stream_offset: 0,
            buffer,
            range: 0..input.buffers[buffer].bytes.len(),
            framing,
            unit,
            time: 0,
            follows_loss: false,
        }
    }

    /// Returns the chunk's range of its buffer, with frames and other units' trace still in it.
    pub fn bytes<'a>(&self, input: &Input<'a>) -> &'a [u8] {
        let buffer = &input.buffers.get_all()[self.buffer];
        &buffer.bytes.get_all()[self.range.clone()]
    }

    /// Returns the offset in the stream at which the chunk ends.
    pub fn stream_end(&self) -> u64 {
        self.stream_offset + self.range.len() as u64
    }
}
