//! Joins the buffers of each AUX area into one stream.

use crate::{AuxRecord, Input, Stream};
use std::collections::BTreeMap;
use std::ops::Range;

/// The part of one buffer that belongs to a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Its offset in the stream.
    pub offset: u64,
    /// An index into [`Input::buffers`].
    pub buffer: usize,
    pub range: Range<usize>,
    /// Whether the trace runs on from the piece before.
    pub continues: bool,
}

impl Piece {
    pub fn bytes<'a>(&self, input: &Input<'a>) -> &'a [u8] {
        &input.buffers.get_all()[self.buffer].bytes.get_all()[self.range.clone()]
    }

    pub fn end(&self) -> u64 {
        self.offset + self.range.len() as u64
    }
}

/// Whose an AUX area is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    Cpu(i32),
    Thread(i32),
}

impl Owner {
    /// A record names both its CPU and its thread, and does not tell which of them owns the area.
    pub fn candidates(record: &AuxRecord) -> [Owner; 2] {
        [Owner::Cpu(record.cpu), Owner::Thread(record.tid)]
    }
}

/// The pieces of one stream, in order.
///
/// ```
/// use ptframe_sdk::{Buffer, Input, Queue, Slice};
///
/// let buffers = [Buffer::new(b"first"), Buffer { queue: 1, ..Buffer::new(b"other") }, Buffer::new(b"second")];
/// let input = Input { buffers: Slice::new(&buffers), ..Input::default() };
/// let queue = &Queue::all(&input)[0];
/// assert_eq!(queue.stream().length, 11);
/// assert_eq!(queue.pieces[queue.piece_at(5)].bytes(&input), b"second");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub id: u32,
    pub cpu: i32,
    pub tid: i32,
    pub pieces: Vec<Piece>,
}

impl Queue {
    /// A queue for each AUX area, with its buffers whole.
    pub fn all(input: &Input) -> Vec<Queue> {
        Self::trimmed(input, |_, buffer| {
            (0..input.buffers[buffer].bytes.len(), true)
        })
    }

    /// The same, keeping of each buffer the range that `keep` gives, with whether it continues the queue so far.
    /// Snapshots overlap, and need this.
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

    pub fn length(&self) -> u64 {
        self.pieces.last().map_or(0, Piece::end)
    }

    /// The index of the piece that holds `offset`, or the number of pieces if none does.
    pub fn piece_at(&self, offset: u64) -> usize {
        self.pieces.partition_point(|piece| piece.end() <= offset)
    }

    /// Its CPU, or in a per-thread recording its thread.
    pub fn owner(&self) -> Owner {
        if self.cpu >= 0 {
            Owner::Cpu(self.cpu)
        } else {
            Owner::Thread(self.tid)
        }
    }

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
