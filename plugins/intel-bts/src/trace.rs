//! The records of one AUX area: its buffers without their overlaps, cut where the kernel lost data.

use crate::record::{self, Record, SIZE};
use crate::snapshots;
use ptframe_sdk::{AuxRecord, Input, Owner, Piece, Queue, SyncPoint};
use rustc_hash::FxHashMap;

/// `PERF_AUX_FLAG_TRUNCATED`: the AUX area was full, so what came next is lost.
const TRUNCATED: u64 = 1;

pub struct Trace {
    /// Each piece starts with a whole record.
    pub queue: Queue,
}

impl Trace {
    pub fn all(input: &Input, snapshots: bool) -> Vec<Trace> {
        let mut last_buffers = FxHashMap::default();
        let queues = Queue::trimmed(input, |queue, index| {
            let bytes = input.buffers[index].bytes.get_all();
            let earlier = last_buffers.insert(queue.id, bytes).unwrap_or_default();
            if snapshots {
                let repeated = snapshots::overlap(earlier, bytes);
                (
                    repeated..bytes.len(),
                    record::branches(&bytes[..repeated]).next().is_some(),
                )
            } else {
                (
                    0..bytes.len(),
                    !is_cut_record(earlier.as_chunks::<SIZE>().1),
                )
            }
        });
        let losses = loss_positions(input);
        let cut = |queue: Queue| {
            let losses = losses.get(&queue.owner()).map_or(&[][..], Vec::as_slice);
            Trace::cut_at_losses(queue, losses, input)
        };
        queues.into_iter().map(cut).collect()
    }

    /// No run may be rebuilt across a loss. The host reports the loss itself.
    fn cut_at_losses(whole: Queue, losses: &[u64], input: &Input) -> Trace {
        let mut losses = losses.iter().peekable();
        let position = |piece: &Piece| {
            input.buffers[piece.buffer]
                .offset
                .saturating_add(piece.range.start as u64)
        };
        let mut queue = Queue {
            pieces: Vec::new(),
            ..whole
        };
        for piece in &whole.pieces {
            let (mut start, mut continues) = (piece.range.start, piece.continues);
            let length = piece.range.len() as u64;
            while let Some(loss) =
                losses.next_if(|loss| loss.saturating_sub(position(piece)) < length)
            {
                let before = loss.saturating_sub(position(piece)) as usize;
                let end = (piece.range.start + before.next_multiple_of(SIZE)).min(piece.range.end);
                queue.push(piece.buffer, start..end, continues);
                (start, continues) = (end, false);
            }
            queue.push(piece.buffer, start..piece.range.end, continues);
        }
        Trace { queue }
    }

    /// The first branch at or after `from`. Any can start a segment.
    pub fn next_record(&self, input: &Input, from: u64) -> Option<SyncPoint> {
        self.queue.pieces[self.queue.piece_at(from)..]
            .iter()
            .find_map(|piece| {
                let first = (from.saturating_sub(piece.offset) as usize).div_ceil(SIZE);
                let records = record::whole(piece.bytes(input)).get(first..)?;
                let index = first
                    + records
                        .iter()
                        .position(|bytes| !Record::parse(bytes).is_padding())?;
                let offset = piece.offset + (index * SIZE) as u64;
                Some(SyncPoint {
                    offset,
                    buffer: piece.buffer as u32,
                    ..SyncPoint::default()
                })
            })
    }

    /// The target of the last branch before `offset`, or 0 if the trace does not run on from one.
    pub fn target_before(&self, input: &Input, offset: u64) -> u64 {
        let pieces = self
            .queue
            .pieces
            .get(..=self.queue.piece_at(offset))
            .unwrap_or_default();
        for piece in pieces.iter().rev() {
            let before = (offset.min(piece.end()) - piece.offset) as usize;
            match record::branches(&piece.bytes(input)[..before]).next_back() {
                Some(record) => return record.target,
                None if !piece.continues => break,
                None => {}
            }
        }
        0
    }
}

/// Whether the bytes after a buffer's last whole record are more than padding.
pub fn is_cut_record(rest: &[u8]) -> bool {
    rest.iter().any(|&byte| byte != 0)
}

/// Where each AUX area lost data, in order.
fn loss_positions(input: &Input) -> FxHashMap<Owner, Vec<u64>> {
    let mut positions: FxHashMap<Owner, Vec<u64>> = FxHashMap::default();
    for aux in input
        .records
        .iter()
        .filter(|aux| aux.kind == AuxRecord::AUX && aux.values[2] & TRUNCATED != 0)
    {
        for owner in Owner::candidates(aux) {
            positions
                .entry(owner)
                .or_default()
                .push(aux.values[0].saturating_add(aux.values[1]));
        }
    }
    positions
        .values_mut()
        .for_each(|positions| positions.sort_unstable());
    positions
}
