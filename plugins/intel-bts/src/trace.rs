//! Joins the buffers of one AUX area into a stream of records. It leaves out their overlaps, and
//! marks a gap wherever the kernel lost data.

use crate::record::{self, Record, SIZE};
use crate::snapshots;
use ptframe_sdk::{Input, Piece, Queue, SyncPoint};
use ptframe_x86::FullBuffers;
use rustc_hash::FxHashMap;

/// The records of one stream.
pub struct Trace {
    /// Each of its pieces starts with a whole record.
    pub queue: Queue,
    /// The offsets at which the AUX area was full, in order. Each is the end of a piece.
    losses: Vec<u64>,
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
        let full_buffers = FullBuffers::find(input);
        let mut traces = Vec::new();
        for queue in queues {
            let losses = full_buffers.offsets_in(&queue, input);
            traces.push(Trace::split_at_losses(queue, &losses));
        }
        traces
    }

    /// Splits the pieces of a queue at the first record from each of `offsets` on, so that no run
    /// of instructions is rebuilt across a loss.
    fn split_at_losses(unsplit: Queue, offsets: &[u64]) -> Trace {
        let mut offsets = offsets.iter().peekable();
        let mut queue = Queue {
            pieces: Vec::new(),
            ..unsplit
        };
        let mut losses = Vec::new();
        for piece in &unsplit.pieces {
            let mut start = piece.range.start;
            let mut continues = piece.continues && losses.last() != Some(&piece.offset);
            while let Some(offset) = offsets.next_if(|&&offset| offset <= piece.end()) {
                let bytes_before = (offset - piece.offset) as usize;
                let record_boundary = piece.range.start + bytes_before.next_multiple_of(SIZE);
                let end = record_boundary.min(piece.range.end);
                queue.push(piece.buffer, start..end, continues);
                losses.push(queue.length());
                start = end;
                continues = false;
            }
            queue.push(piece.buffer, start..piece.range.end, continues);
        }
        Trace { queue, losses }
    }

    /// Whether the AUX area was full at `offset`.
    pub fn is_loss_at(&self, offset: u64) -> bool {
        self.losses.binary_search(&offset).is_ok()
    }

    /// Whether `piece` starts afresh for another reason than a full AUX area, as a snapshot does.
    pub fn restarts_at(&self, piece: &Piece) -> bool {
        !piece.continues && piece.offset > 0 && !self.is_loss_at(piece.offset)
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
