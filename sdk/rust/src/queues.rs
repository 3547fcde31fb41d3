//! Joins the buffers of each AUX area into one stream.

use crate::{AuxRecord, Input, Stream};
use std::collections::BTreeMap;
use std::ops::Range;

/// The part of one buffer that belongs to a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The offset in the stream at which the piece starts.
    pub offset: u64,
    /// The index of its buffer in [`Input::buffers`].
    pub buffer: usize,
    /// The bytes of that buffer that belong to the stream.
    pub range: Range<usize>,
    /// Whether the trace continues from the piece before, with nothing missing between them.
    pub continues: bool,
}

impl Piece {
    /// Returns the piece's trace. `input` must be the one that the piece was made from.
    pub fn bytes<'a>(&self, input: &Input<'a>) -> &'a [u8] {
        let buffer = &input.buffers.get_all()[self.buffer];
        &buffer.bytes.get_all()[self.range.clone()]
    }

    /// Returns the offset in the stream just past the piece.
    pub fn end(&self) -> u64 {
        self.offset + self.range.len() as u64
    }
}

/// The CPU or the thread that an AUX area belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    /// The CPU with this number, in a per-CPU recording.
    Cpu(i32),
    /// The thread with this id, in a per-thread recording.
    Thread(i32),
}

impl Owner {
    /// Returns the two possible owners of the area that a record is about. A record names both its
    /// CPU and its thread, and does not say which of them owns the area.
    pub fn candidates(record: &AuxRecord) -> [Owner; 2] {
        [Owner::Cpu(record.cpu), Owner::Thread(record.tid)]
    }
}

/// The trace of one AUX area: pieces of its buffers, joined into one stream.
///
/// ```
/// use ptframe_sdk::{Buffer, Input, Queue, Slice};
///
/// let buffers = [
///     Buffer::new(b"first"),
///     Buffer { queue: 1, ..Buffer::new(b"other") },
///     Buffer::new(b"second"),
/// ];
/// let input = Input { buffers: Slice::new(&buffers), ..Input::default() };
/// let queue = &Queue::all(&input)[0];
/// assert_eq!(queue.stream().length, 11);
/// assert_eq!(queue.pieces[queue.piece_at(5)].bytes(&input), b"second");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Queue {
    /// The [`Buffer::queue`](crate::Buffer::queue) of its buffers, which becomes the stream's id.
    pub id: u32,
    /// The traced CPU, or -1 in a per-thread recording.
    pub cpu: i32,
    /// The traced thread, or -1 in a per-CPU recording.
    pub tid: i32,
    /// The pieces, in the order of their offsets.
    pub pieces: Vec<Piece>,
}

impl Queue {
    /// Returns a queue for each AUX area that has trace, with all the bytes of its buffers.
    pub fn all(input: &Input) -> Vec<Queue> {
        Self::trimmed(input, |_, buffer| {
            (0..input.buffers[buffer].bytes.len(), true)
        })
    }

    /// Returns a queue for each AUX area that has trace, with only part of each buffer. Snapshots
    /// need this, because they overlap.
    ///
    /// `keep` gets the queue so far and the index of its next buffer. It returns the range of that
    /// buffer to keep, and whether that range continues the queue's trace.
    pub fn trimmed(
        input: &Input,
        mut keep: impl FnMut(&Queue, usize) -> (Range<usize>, bool),
    ) -> Vec<Queue> {
        let mut queues = BTreeMap::new();
        for (index, buffer) in input.buffers.iter().enumerate() {
            let new = || Queue {
                id: buffer.queue,
                cpu: buffer.cpu,
                tid: buffer.tid,
                pieces: Vec::new(),
            };
            let queue = queues.entry(buffer.queue).or_insert_with(new);
            let (range, continues) = keep(queue, index);
            queue.push(index, range, continues);
        }
        queues
            .into_values()
            .filter(|queue| !queue.pieces.is_empty())
            .collect()
    }

    /// Appends a range of a buffer, unless it is empty.
    pub fn push(&mut self, buffer: usize, range: Range<usize>, continues: bool) {
        if !range.is_empty() {
            let continues = continues && !self.pieces.is_empty();
            self.pieces.push(Piece {
                offset: self.length(),
                buffer,
                range,
                continues,
            });
        }
    }

    /// Returns the number of bytes in all the pieces.
    pub fn length(&self) -> u64 {
        self.pieces.last().map_or(0, Piece::end)
    }

    /// Returns the index of the piece that holds `offset`, or the number of pieces if none does.
    pub fn piece_at(&self, offset: u64) -> usize {
        // A recording can have a million pieces. They are mostly of similar sizes, so the search
        // starts at a guess, and widens from there.
        let count = self.pieces.len();
        let is_before = |piece: &Piece| piece.end() <= offset;
        let guess = (offset as f64 / self.length() as f64 * count as f64) as usize;
        let guess = guess.min(count);
        let mut distance = 1;
        loop {
            let first = guess.saturating_sub(distance);
            let end = count.min(guess + distance);
            let index = first + self.pieces[first..end].partition_point(is_before);
            if (index > first || first == 0) && (index < end || end == count) {
                return index;
            }
            distance *= 32;
        }
    }

    /// Returns the queue's CPU, or in a per-thread recording its thread.
    pub fn owner(&self) -> Owner {
        if self.cpu >= 0 {
            Owner::Cpu(self.cpu)
        } else {
            Owner::Thread(self.tid)
        }
    }

    /// Returns the stream that describes this queue to the host.
    pub fn stream(&self) -> Stream {
        Stream {
            length: self.length(),
            id: self.id,
            cpu: self.cpu,
            tid: self.tid,
            reserved: 0,
        }
    }
}
