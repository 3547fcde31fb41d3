//! The harts whose trace is in a recording.

use crate::settings::Settings;
use ptframe_sdk::{Error, Input, Queue, Stream, SyncPoint};
use std::collections::BTreeSet;

/// A stream for each hart. Harts that share a queue are told apart by a source id.
pub struct Harts {
    queues: Vec<Queue>,
    /// The index of each stream's queue, and its source id.
    harts: Vec<(usize, u32)>,
    streams: Vec<Stream>,
}

impl Harts {
    /// `sources_in` finds the source ids that have a sync point in a queue.
    pub fn find(
        input: &Input,
        settings: &Settings,
        mut sources_in: impl FnMut(&Queue) -> Result<BTreeSet<u32>, Error>,
    ) -> Result<Harts, Error> {
        let queues = Queue::unpadded(input);
        let mut harts = Vec::new();
        let mut streams = Vec::new();
        for (index, queue) in queues.iter().enumerate() {
            let mut sources = sources_in(queue)?;
            if sources.is_empty() {
                // Its stream will report that none of the trace can be decoded.
                sources.insert(0);
            }
            for source in sources {
                harts.push((index, source));
                streams.push(stream(queue, queues.len(), source, settings.source_bits));
            }
        }
        Ok(Harts {
            queues,
            harts,
            streams,
        })
    }

    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// The queue and the source id of a stream.
    pub fn get(&self, stream: usize) -> Option<(&Queue, u32)> {
        let &(queue, source) = self.harts.get(stream)?;
        Some((&self.queues[queue], source))
    }

    /// Describes the sync point at an offset of a stream.
    pub fn sync_point(&self, stream: usize, offset: u64, time: u64) -> Option<SyncPoint> {
        let (queue, _) = self.get(stream)?;
        let buffer = queue.pieces.get(queue.piece_at(offset))?.buffer as u32;
        Some(SyncPoint {
            offset,
            time,
            buffer,
            ..SyncPoint::default()
        })
    }
}

/// A queue with all of one buffer, for a dump. It is empty if there is no such buffer.
pub fn queue_of_buffer(input: &Input, buffer: usize) -> Queue {
    let size = input
        .buffers
        .get(buffer)
        .map_or(0, |buffer| buffer.bytes.len());
    let mut queue = Queue::default();
    queue.push(buffer, 0..size, false);
    queue
}

/// The stream of the hart with this source id in one of `queue_count` queues.
fn stream(queue: &Queue, queue_count: usize, source: u32, source_bits: u32) -> Stream {
    let mut stream = queue.stream();
    stream.id = queue.id << source_bits | source;
    let has_owner = queue.cpu >= 0 || queue.tid >= 0;
    if source_bits != 0 && queue.tid < 0 {
        stream.cpu = if has_owner || queue_count == 1 {
            source
        } else {
            stream.id
        } as i32;
    } else if !has_owner && queue_count > 1 {
        stream.cpu = queue.id as i32;
    }
    stream
}
