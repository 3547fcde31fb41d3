//! Reads a queue's trace byte by byte, across the ends of its buffers.

use crate::{AuxRecord, Buffer, Input, Owner, Piece, Queue};
use rustc_hash::FxHashSet;

/// perf pads each buffer with up to this many zeros.
const MAX_PADDING: u64 = 7;

/// The bytes of a [`Queue`] from some offset on. As an iterator it ends at the end of the queue,
/// and also wherever trace is missing: see [`Reader::cross_gap`].
///
/// ```
/// use ptframe_sdk::{Buffer, Input, Queue, Slice};
///
/// let buffers = [
///     Buffer::new(b"pac\0\0\0\0\0"),
///     Buffer { offset: 3, ..Buffer::new(b"ket") },
///     Buffer { offset: 100, ..Buffer::new(b"later") },
/// ];
/// let input = Input { buffers: Slice::new(&buffers), ..Input::default() };
/// let queue = &Queue::unpadded(&input)[0];
/// let mut reader = queue.reader(&input, 0);
/// assert!(reader.by_ref().eq(*b"packet"));
/// assert!(reader.cross_gap());
/// assert!(reader.eq(*b"later"));
/// ```
#[derive(Clone)]
pub struct Reader<'a> {
    input: &'a Input<'a>,
    /// What is left of the current piece.
    bytes: &'a [u8],
    /// The offset in the stream at which that ends.
    end: u64,
    later_pieces: &'a [Piece],
}

impl Queue {
    /// Like [`Queue::all`], but without the zeros with which perf pads each buffer. They can fall
    /// in the middle of a packet. A piece continues the one before only if their offsets fit.
    pub fn unpadded(input: &Input) -> Vec<Queue> {
        let ends = ends_of_aux_records(input);
        let unpad = |padded: Queue| {
            let mut queue = Queue {
                pieces: Vec::new(),
                ..padded
            };
            let mut expected_offset = 0;
            for (index, piece) in padded.pieces.iter().enumerate() {
                let buffer = &input.buffers[piece.buffer];
                let next = padded.pieces.get(index + 1);
                let next_offset = next.map(|next| input.buffers[next.buffer].offset);
                let is_end =
                    |end| next_offset == Some(end) || ends.contains(&(padded.owner(), end));
                let size = true_size(buffer, is_end);
                // A recorder that keeps no offsets leaves them all 0.
                let continues = buffer.flags & Buffer::IN_SAMPLE == 0
                    && (buffer.offset == expected_offset || buffer.offset == 0);
                queue.push(piece.buffer, 0..size, continues);
                expected_offset = buffer.offset.wrapping_add(size as u64);
            }
            queue
        };
        Queue::all(input).into_iter().map(unpad).collect()
    }

    /// Returns a reader at `offset`. `input` must be the one that the queue was made from.
    pub fn reader<'a>(&'a self, input: &'a Input<'a>, offset: u64) -> Reader<'a> {
        let mut reader = Reader {
            input,
            bytes: &[],
            end: self.length(),
            later_pieces: &self.pieces[self.piece_at(offset)..],
        };
        if let Some(first) = reader.later_pieces.first() {
            reader.cross_gap();
            reader.bytes = &reader.bytes[(offset - first.offset) as usize..];
        }
        reader
    }
}

/// The offsets in each AUX area at which the kernel has announced that trace ends.
fn ends_of_aux_records(input: &Input) -> FxHashSet<(Owner, u64)> {
    let mut ends = FxHashSet::default();
    for record in input
        .records
        .iter()
        .filter(|record| record.kind == AuxRecord::AUX)
    {
        let [offset, size, _] = record.values;
        ends.extend(Owner::candidates(record).map(|owner| (owner, offset.wrapping_add(size))));
    }
    ends
}

/// The size of a buffer without its padding. `is_end` says whether trace ends at an offset.
fn true_size(buffer: &Buffer, is_end: impl Fn(u64) -> bool) -> usize {
    let size = buffer.bytes.len();
    let zeros = buffer.bytes.iter().rev().take(MAX_PADDING as usize);
    let zeros = zeros.take_while(|&&byte| byte == 0).count();
    let mut sizes = (size - zeros..=size).rev();
    let ends_trace = |&size: &usize| is_end(buffer.offset.wrapping_add(size as u64));
    sizes.find(ends_trace).unwrap_or(size)
}

impl Reader<'_> {
    /// Returns the offset in the stream of the next byte.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.end - self.bytes.len() as u64
    }

    /// Goes on after missing trace, once the iterator has ended. Returns false at the queue's end.
    pub fn cross_gap(&mut self) -> bool {
        let Some((piece, rest)) = self.later_pieces.split_first() else {
            return false;
        };
        self.bytes = piece.bytes(self.input);
        self.end = piece.end();
        self.later_pieces = rest;
        true
    }

    #[cold]
    fn next_in_next_piece(&mut self) -> Option<u8> {
        if !self.later_pieces.first()?.continues {
            return None;
        }
        self.cross_gap();
        self.next()
    }
}

impl Iterator for Reader<'_> {
    type Item = u8;

    #[inline]
    fn next(&mut self) -> Option<u8> {
        match self.bytes.split_first() {
            Some((&byte, rest)) => {
                self.bytes = rest;
                Some(byte)
            }
            None => self.next_in_next_piece(),
        }
    }
}
