//! Joins the buffers of one AUX area into a stream of records. It leaves out their overlaps, and
//! marks a gap wherever the kernel lost data.

use crate::record::{self, Record, SIZE};
use crate::snapshots;
use ptframe_sdk::{AuxRecord, Input, Owner, Queue, SyncPoint};
use rustc_hash::FxHashMap;

/// `PERF_AUX_FLAG_TRUNCATED`, which says that the AUX area was full, so what came next is lost.
const TRUNCATED: u64 = 1;

/// The records of one stream.
pub struct Trace {
    /// Each of its pieces starts with a whole record.
    pub queue: Queue,
}

impl Trace {
    /// Makes a trace for each AUX area. `is_snapshot_mode` says whether buffers may overlap.
    pub fn all(input: &Input, is_snapshot_mode: bool) -> Vec<Trace> {
        let mut last_buffers = FxHashMap::default();
        let queues = Queue::trimmed(input, |queue, index| {
            let bytes = input.buffers[index].bytes.get_all();
            let earlier = last_buffers.insert(queue.id, bytes).unwrap_or_default();
            if is_snapshot_mode {
                let repeated = snapshots::overlap(earlier, bytes);
                // Shared padding does not prove that nothing was lost between two snapshots.
                let continues = record::branches(&bytes[..repeated]).next().is_some();
                (repeated..bytes.len(), continues)
            } else {
                let continues = record::truncated_length(earlier).is_none();
                (0..bytes.len(), continues)
            }
        });
        let losses = loss_positions(input);
        let mut traces = Vec::new();
        for queue in queues {
            let losses = losses.get(&queue.owner()).map_or(&[][..], Vec::as_slice);
            traces.push(Trace::split_at_losses(queue, losses, input));
        }
        traces
    }

    /// Splits the pieces of a queue at `losses`, which are positions in the AUX area, so that no
    /// run of instructions is rebuilt across one. The host reports the loss itself.
    fn split_at_losses(unsplit: Queue, losses: &[u64], input: &Input) -> Trace {
        let mut losses = losses.iter().peekable();
        let mut queue = Queue {
            pieces: Vec::new(),
            ..unsplit
        };
        for piece in &unsplit.pieces {
            let buffer_position = input.buffers[piece.buffer].offset;
            let piece_position = buffer_position.saturating_add(piece.range.start as u64);
            let length = piece.range.len() as u64;
            let mut start = piece.range.start;
            let mut continues = piece.continues;
            while let Some(loss) =
                losses.next_if(|loss| loss.saturating_sub(piece_position) < length)
            {
                let bytes_before = loss.saturating_sub(piece_position) as usize;
                let record_boundary = piece.range.start + bytes_before.next_multiple_of(SIZE);
                let end = record_boundary.min(piece.range.end);
                queue.push(piece.buffer, start..end, continues);
                start = end;
                continues = false;
            }
            queue.push(piece.buffer, start..piece.range.end, continues);
        }
        Trace { queue }
    }

    /// The first record at or after `from` that is not padding. A segment can start at any of them.
    pub fn next_record(&self, input: &Input, from: u64) -> Option<SyncPoint> {
        let pieces = &self.queue.pieces[self.queue.piece_at(from)..];
        pieces.iter().find_map(|piece| {
            let first = (from.saturating_sub(piece.offset) as usize).div_ceil(SIZE);
            let records = record::whole(piece.bytes(input)).get(first..)?;
            let padding_records = records
                .iter()
                .position(|bytes| !Record::parse(bytes).is_padding())?;
            Some(SyncPoint {
                offset: piece.offset + ((first + padding_records) * SIZE) as u64,
                buffer: piece.buffer as u32,
                ..SyncPoint::default()
            })
        })
    }

    /// The target of the last branch before `offset`, or 0 if there is none since the last gap.
    pub fn target_before(&self, input: &Input, offset: u64) -> u64 {
        let last_piece = self.queue.piece_at(offset);
        let pieces = self.queue.pieces.get(..=last_piece).unwrap_or_default();
        for piece in pieces.iter().rev() {
            let length = (offset.min(piece.end()) - piece.offset) as usize;
            if let Some(record) = record::branches(&piece.bytes(input)[..length]).next_back() {
                return record.target;
            }
            if !piece.continues {
                break;
            }
        }
        0
    }
}

/// The positions at which each AUX area lost data, in order.
fn loss_positions(input: &Input) -> FxHashMap<Owner, Vec<u64>> {
    let mut positions: FxHashMap<Owner, Vec<u64>> = FxHashMap::default();
    for aux in input.records.iter() {
        let [offset, size, flags] = aux.values;
        if aux.kind != AuxRecord::AUX || flags & TRUNCATED == 0 {
            continue;
        }
        let end = offset.saturating_add(size);
        for owner in Owner::candidates(aux) {
            positions.entry(owner).or_default().push(end);
        }
    }
    for positions in positions.values_mut() {
        positions.sort_unstable();
    }
    positions
}
