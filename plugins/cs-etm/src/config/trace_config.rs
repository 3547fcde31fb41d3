//! The trace units and streams of an input.

use std::sync::OnceLock;

use ptframe_sdk::{Description, NO_LEVEL, Stream};

use super::chunk::Chunk;
use super::timing::Timing;
use crate::guests::Guests;
use crate::unit::TraceUnit;

/// All that the decoder knows about an input before it reads packets.
pub struct TraceConfig {
    pub units: Vec<TraceUnit>,
    pub streams: Vec<Stream>,
    /// The chunks of each stream, in order.
    chunks: Vec<Vec<Chunk>>,
    pub timing: Timing,
    /// The exception level of the host's kernel, or `NO_LEVEL` if it is unknown.
    pub host_level: u8,
    /// Whether the trace shows how EL0 is entered, and that tells a guest's from the host's. If so,
    /// the decoder must remember it while it is at EL0.
    pub tracks_outer_level: bool,
    /// Whether the branch that ends a trace has its target, if the trace gives one. perf prints 0.
    pub reports_untraced_targets: bool,
    /// Whether the walk goes on where the trace contradicts the code, as OpenCSD's does, so that
    /// the two list the same ranges for a snapshot. The error is still reported, and counted as a
    /// loss.
    pub walks_on_after_mismatch: bool,
    /// Whether threads are a guess wherever the trace does not name them.
    pub depends_on_thread_ids: bool,
    pub guests: Guests,
    /// The parts of the SDK's description that depend on the kind of input.
    pub description: Description,
    /// Remarks for the user, which are reported at the start of each stream.
    pub notes: Vec<String>,
    /// All chunks in the order of the buffers. Only a dump needs them.
    chunks_in_buffer_order: OnceLock<Vec<Chunk>>,
}

impl TraceConfig {
    /// Makes an untimed configuration without streams.
    pub(super) fn new(units: Vec<TraceUnit>) -> TraceConfig {
        TraceConfig {
            units,
            streams: Vec::new(),
            chunks: Vec::new(),
            timing: Timing::Untimed,
            host_level: NO_LEVEL,
            tracks_outer_level: false,
            reports_untraced_targets: true,
            walks_on_after_mismatch: false,
            depends_on_thread_ids: false,
            guests: Guests::default(),
            description: Description::default(),
            notes: Vec::new(),
            chunks_in_buffer_order: OnceLock::new(),
        }
    }

    /// Adds a stream, unless all its chunks are empty. It belongs to the thread `tid`, or, if that
    /// is -1, to the CPU of the chunks' trace unit.
    pub(super) fn add_stream(&mut self, tid: i32, mut chunks: Vec<Chunk>) {
        chunks.retain(|chunk| !chunk.range.is_empty());
        let Some(first) = chunks.first() else {
            return;
        };
        let unit = &self.units[first.unit];
        let mut length = 0;
        for chunk in &mut chunks {
            chunk.stream_offset = length;
            length = chunk.stream_end();
        }
        self.streams.push(Stream {
            length,
            id: unit.trace_id.into(),
            cpu: if tid == -1 { unit.cpu } else { -1 },
            tid,
            reserved: 0,
        });
        self.chunks.push(chunks);
    }

    /// Returns the chunks of all streams that lie in a buffer, in the order of their bytes.
    pub fn chunks_of_buffer(&self, buffer: usize) -> &[Chunk] {
        let chunks = self.chunks_in_buffer_order.get_or_init(|| {
            let mut chunks = self.chunks.concat();
            chunks.sort_by_key(|chunk| (chunk.buffer, chunk.range.start));
            chunks
        });
        let start = chunks.partition_point(|chunk| chunk.buffer < buffer);
        let end = chunks.partition_point(|chunk| chunk.buffer <= buffer);
        &chunks[start..end]
    }

    /// Returns a stream's chunks, from the one that holds `offset`.
    pub fn chunks_from(&self, stream: usize, offset: u64) -> &[Chunk] {
        let chunks = &self.chunks[stream];
        let start = chunks.partition_point(|chunk| chunk.stream_end() <= offset);
        &chunks[start..]
    }
}
