//! A decoded segment, kept in the compact form in which the plugin reported it.

use super::chunk::{Body, Chunk};
use super::spill::{SpillReader, SpillWriter};
use crate::segments::{Batch, Sink};
use crate::thread_context::ThreadContextId;
use std::io;

/// Several times what a usual segment takes. The rest of a longer one goes to a file.
const MAX_BYTES_IN_MEMORY: usize = 16 << 20;

/// A segment's chunks, or as many of the first as may be in memory.
pub(super) struct DecodedSegment {
    pub chunks: Vec<Chunk>,
    pub rest: Option<SpillReader>,
}

impl DecodedSegment {
    /// Reads the next part of a segment that was too long.
    pub fn resume(mut rest: SpillReader) -> io::Result<DecodedSegment> {
        let mut chunks = Vec::new();
        let mut bytes = 0;
        while bytes < MAX_BYTES_IN_MEMORY / 4 {
            let Some(chunk) = rest.read()? else {
                return Ok(DecodedSegment { chunks, rest: None });
            };
            bytes += chunk.bytes();
            chunks.push(chunk);
        }
        Ok(DecodedSegment {
            chunks,
            rest: Some(rest),
        })
    }
}

/// Collects what the plugin reports. A plugin cannot be stopped, so an error waits for `finish`.
#[derive(Default)]
pub(super) struct SegmentRecorder {
    chunks: Vec<Chunk>,
    bytes: usize,
    rest: Option<io::Result<SpillWriter>>,
    /// A bit for each kind of the plugin's samples that need not be kept.
    unwanted_kinds: u32,
}

impl SegmentRecorder {
    pub fn new(wanted_sample_kinds: u32) -> Self {
        SegmentRecorder {
            unwanted_kinds: !wanted_sample_kinds,
            ..Self::default()
        }
    }

    pub fn finish(self) -> io::Result<DecodedSegment> {
        let rest = self.rest.map(|writer| writer?.into_reader());
        let rest = rest.transpose().map_err(|error| {
            io::Error::other(format!(
                "cannot keep a long stretch of decoded trace in a temporary file: {error}"
            ))
        })?;
        Ok(DecodedSegment {
            chunks: self.chunks,
            rest,
        })
    }

    fn push(&mut self, chunk: Chunk) {
        if self.bytes < MAX_BYTES_IN_MEMORY {
            self.bytes += chunk.bytes();
            self.chunks.push(chunk);
        } else if let Ok(writer) = self.rest.get_or_insert_with(SpillWriter::create)
            && let Err(error) = writer.write(&chunk)
        {
            self.rest = Some(Err(error));
        }
    }
}

impl Sink for SegmentRecorder {
    fn batch(&mut self, batch: &Batch) {
        self.push(Chunk {
            thread: batch.thread,
            time: batch.time,
            end_time: batch.end_time,
            body: Body::Tokens(batch.tokens.to_vec()),
        });
    }

    fn samples(&mut self, thread: ThreadContextId, samples: &[ptframe_sdk::Sample]) {
        // The last one stays in any case, as it tells how far the stream's time has come.
        let Some((&last, earlier)) = samples.split_last() else {
            return;
        };
        let mut kept = Vec::with_capacity(samples.len());
        kept.extend(
            earlier
                .iter()
                .filter(|sample| sample.kinds & !self.unwanted_kinds != 0),
        );
        kept.push(last);
        self.push(Chunk::of_samples(thread, kept));
    }

    fn event(&mut self, thread: ThreadContextId, time: u64, event: &ptframe_sdk::Event) {
        let body = Body::Event(Box::new(event.into()));
        self.push(Chunk {
            thread,
            time,
            end_time: time,
            body,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Event;

    fn nth_chunk(number: u64) -> Chunk {
        if number.is_multiple_of(5) {
            let sample = ptframe_sdk::Sample {
                time: number,
                address: 1,
                target: 2,
                weight: 3,
                values: [4, 5, 6],
                kinds: 7,
                level: 1,
                ..Default::default()
            };
            return Chunk::of_samples(ThreadContextId(0), vec![sample; 30]);
        }
        if !number.is_multiple_of(3) {
            return Chunk::of_tokens(number, number + 1, &[number as u32; 1024]);
        }
        let event = Event {
            kind: 7,
            address: number,
            values: [1, 2, number],
            data: [9; 3].into(),
            ..Event::default()
        };
        Chunk {
            body: Body::Event(Box::new(event)),
            ..Chunk::of_tokens(number, number, &[])
        }
    }

    #[test]
    fn a_long_segment_comes_back_whole_in_bounded_parts() {
        let mut recorder = SegmentRecorder::default();
        for number in 0..12_000 {
            recorder.push(nth_chunk(number));
        }
        let mut next = Some(recorder.finish().unwrap());
        let mut parts = 0;
        let mut seen = 0;
        while let Some(part) = next {
            assert!(
                part.chunks.iter().map(Chunk::bytes).sum::<usize>() < MAX_BYTES_IN_MEMORY + 8192
            );
            assert!(
                part.chunks
                    .iter()
                    .zip(seen..)
                    .all(|(chunk, number)| *chunk == nth_chunk(number))
            );
            parts += 1;
            seen += part.chunks.len() as u64;
            next = part.rest.map(|rest| DecodedSegment::resume(rest).unwrap());
        }
        assert!(parts > 2 && seen == 12_000);
    }
}
