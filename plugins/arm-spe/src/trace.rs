//! The records of one CPU or thread, and what the kernel has said about them.

use crate::record::{MAX_RECORD_BYTES, Record, Records};
use crate::sync;
use ptframe_sdk::{AuxRecord, Buffer, Input, Owner, Piece, Queue, SyncPoint};
use std::collections::BTreeMap;

/// `PERF_AUX_FLAG_PARTIAL`: the buffer became full in the middle of a record.
const PARTIAL: u64 = 4;
/// `PERF_AUX_FLAG_COLLISION`: an operation was not sampled, as the one before was still followed.
const COLLISION: u64 = 8;
/// perf pads each buffer with up to this many zeros.
const MAX_PADDING: u64 = 7;
/// A snapshot is taken to start where this many records in a row are well formed.
const RECORDS_TO_TRUST: usize = 4;
/// Each piece has at most one sync point in so many bytes.
const SYNC_DISTANCE: usize = 512;

pub struct Trace {
    pub queue: Queue,
    /// For each AUX record that tells of collisions, the offset in the stream at which it ends.
    pub collisions: Vec<u64>,
    /// Whether the records have timestamps, and context packets. The first whole one tells.
    pub has_times: bool,
    pub has_contexts: bool,
}

/// The offsets in an AUX area at which AUX records with a flag end, in order.
#[derive(Default)]
struct Ends {
    partial: Vec<u64>,
    collided: Vec<u64>,
}

impl Trace {
    pub fn all(input: &Input) -> Vec<Trace> {
        let mut ends = BTreeMap::<Owner, Ends>::new();
        for record in input
            .records
            .iter()
            .filter(|record| record.kind == AuxRecord::AUX)
        {
            let [offset, size, flags] = record.values;
            for owner in Owner::candidates(record) {
                let ends = ends.entry(owner).or_default();
                if flags & PARTIAL != 0 {
                    ends.partial.push(offset.wrapping_add(size));
                }
                if flags & COLLISION != 0 {
                    ends.collided.push(offset.wrapping_add(size));
                }
            }
        }
        let queues = Queue::trimmed(input, |queue, buffer| {
            let (start, continues) = start_of_new_trace(input, queue.pieces.last(), buffer);
            (start..input.buffers[buffer].bytes.len(), continues)
        });
        let trace_of = |queue: Queue| {
            Trace::new(
                input,
                &queue,
                ends.remove(&queue.owner()).unwrap_or_default(),
            )
        };
        queues.into_iter().map(trace_of).collect()
    }

    fn new(input: &Input, whole: &Queue, mut ends: Ends) -> Trace {
        ends.partial.sort_unstable();
        let queue = cut_at(input, whole, &ends.partial);
        let mut collisions: Vec<u64> = ends
            .collided
            .iter()
            .map(|&end| stream_offset(input, &queue, end).max(1))
            .collect();
        collisions.sort_unstable();
        let first = Records::new(input, &queue.pieces, 0)
            .find(|record| !record.is_damaged && record.instruction.is_some());
        Trace {
            collisions,
            has_times: first.is_some_and(|record| record.time != 0),
            has_contexts: first.is_some_and(|record| record.context.is_some()),
            queue,
        }
    }

    /// The records from `offset` on, which is 0 or a sync point.
    pub fn records<'a>(&'a self, input: &'a Input<'a>, offset: u64) -> Records<'a> {
        Records::new(
            input,
            &self.queue.pieces[self.queue.piece_at(offset)..],
            offset,
        )
    }

    pub fn next_sync(&self, input: &Input, from: u64) -> Option<SyncPoint> {
        let needs_nothing_earlier = |record: &Record| {
            !record.is_damaged
                && (record.time != 0 || !self.has_times)
                && (record.context.is_some() || !self.has_contexts)
        };
        for piece in self.queue.pieces.get(self.queue.piece_at(from)..)? {
            let passed = from.saturating_sub(piece.offset) as usize / SYNC_DISTANCE;
            for start in piece.range.clone().step_by(SYNC_DISTANCE).skip(passed) {
                let part = start..piece.range.end.min(start + SYNC_DISTANCE);
                if let Some(record) = sync::find_record(input, piece, part, needs_nothing_earlier)
                    && record.offset >= from
                {
                    return Some(SyncPoint {
                        offset: record.offset,
                        time: record.time,
                        buffer: piece.buffer as u32,
                        ..SyncPoint::default()
                    });
                }
            }
        }
        None
    }
}

/// Where a buffer's new records start, and whether they continue the piece before.
///
/// A snapshot holds the whole AUX area. So it may repeat the end of the one before, or else start
/// in the middle of a record.
fn start_of_new_trace(input: &Input, previous: Option<&Piece>, index: usize) -> (usize, bool) {
    let buffer = &input.buffers[index];
    let Some(previous) = previous.map(|piece| &input.buffers[piece.buffer]) else {
        // A raw file may be a snapshot too.
        let is_whole = buffer.offset == 0 && input.auxtrace_type != 0;
        return (
            if is_whole {
                0
            } else {
                first_record(input, index)
            },
            false,
        );
    };
    let overlap = end_of(previous).wrapping_sub(buffer.offset);
    if let Some(repeated) = repeated_bytes(previous, buffer, overlap) {
        (repeated, true)
    } else if overlap <= MAX_PADDING || buffer.offset == 0 {
        // A recorder that keeps no offsets leaves them all 0.
        (0, true)
    } else {
        (first_record(input, index), false)
    }
}

/// How many bytes of a buffer repeat the one before, whose padding is part of the `overlap`.
fn repeated_bytes(previous: &Buffer, buffer: &Buffer, overlap: u64) -> Option<usize> {
    let start = previous.bytes.len().checked_sub(overlap as usize)?;
    let old = &previous.bytes[start..];
    let same = old
        .iter()
        .zip(buffer.bytes.iter())
        .take_while(|(old, new)| old == new)
        .count();
    let rest = &old[same..];
    let is_padding = rest.len() as u64 <= MAX_PADDING && rest.iter().all(|&byte| byte == 0);
    (overlap > MAX_PADDING && is_padding).then_some(same)
}

fn end_of(buffer: &Buffer) -> u64 {
    buffer.offset.wrapping_add(buffer.bytes.len() as u64)
}

/// The start of a buffer's first whole record, or 0 if none looks like one.
fn first_record(input: &Input, buffer: usize) -> usize {
    let size = input.buffers[buffer].bytes.len();
    let starts_records = |&start: &usize| {
        let range = start..size.min(start + RECORDS_TO_TRUST * MAX_RECORD_BYTES);
        let piece = [Piece {
            offset: 0,
            buffer,
            range,
            continues: false,
        }];
        let mut records = Records::new(input, &piece, 0).take(RECORDS_TO_TRUST);
        records.all(|record| !record.is_damaged && record.instruction.is_some())
    };
    (0..size.min(MAX_RECORD_BYTES))
        .find(starts_records)
        .unwrap_or(0)
}

/// The same queue, in which trace does not continue across these offsets of the AUX area.
fn cut_at(input: &Input, whole: &Queue, cuts: &[u64]) -> Queue {
    let mut queue = Queue {
        pieces: Vec::new(),
        ..*whole
    };
    for piece in &whole.pieces {
        let base = input.buffers[piece.buffer].offset;
        let mut start = piece.range.start;
        let mut continues = piece.continues;
        let first = cuts.partition_point(|&cut| cut < base.wrapping_add(start as u64));
        let positions = cuts[first..]
            .iter()
            .map(|cut| cut.wrapping_sub(base) as usize);
        for position in positions.take_while(|position| piece.range.contains(position)) {
            queue.push(piece.buffer, start..position, continues);
            start = position;
            continues = false;
        }
        queue.push(piece.buffer, start..piece.range.end, continues);
    }
    queue
}

/// The place in the stream that is nearest to an offset in the AUX area.
fn stream_offset(input: &Input, queue: &Queue, aux_offset: u64) -> u64 {
    let start_of = |piece: &Piece| {
        input.buffers[piece.buffer]
            .offset
            .wrapping_add(piece.range.start as u64)
    };
    let index = queue
        .pieces
        .partition_point(|piece| start_of(piece) < aux_offset);
    let piece = &queue.pieces[index.saturating_sub(1)];
    piece.offset
        + aux_offset
            .saturating_sub(start_of(piece))
            .min(piece.range.len() as u64)
}
