//! Finds the places in a stream at which the kernel stopped tracing, because the AUX area was full.

use ptframe_sdk::{AuxRecord, Input, Owner, Queue};
use std::collections::BTreeMap;

/// `PERF_AUX_FLAG_TRUNCATED`, which says that what came after a record's trace is lost.
const TRUNCATED: u64 = 1;

/// The positions at which each AUX area was full, in order.
pub struct FullBuffers(BTreeMap<Owner, Vec<u64>>);

impl FullBuffers {
    /// Reads the AUX records of `input`.
    pub fn find(input: &Input) -> FullBuffers {
        let mut positions: BTreeMap<Owner, Vec<u64>> = BTreeMap::new();
        for record in input.records.iter() {
            let [offset, size, flags] = record.values;
            if record.kind != AuxRecord::AUX || flags & TRUNCATED == 0 {
                continue;
            }
            let end = offset.saturating_add(size);
            for owner in Owner::candidates(record) {
                positions.entry(owner).or_default().push(end);
            }
        }
        for positions in positions.values_mut() {
            positions.sort_unstable();
        }
        FullBuffers(positions)
    }

    /// The offsets in `queue` before which trace is lost, in order. They are above 0, and the last
    /// may be the queue's length.
    pub fn offsets_in(&self, queue: &Queue, input: &Input) -> Vec<u64> {
        let positions = self.0.get(&queue.owner()).into_iter().flatten();
        let mut positions = positions.peekable();
        let mut offsets = Vec::new();
        for piece in &queue.pieces {
            let buffer_position = input.buffers[piece.buffer].offset;
            let start = buffer_position.saturating_add(piece.range.start as u64);
            let end = start.saturating_add(piece.range.len() as u64);
            while let Some(position) = positions.next_if(|&&position| position <= end) {
                offsets.push(piece.offset + position.saturating_sub(start));
            }
        }
        if positions.peek().is_some() {
            offsets.push(queue.length());
        }
        offsets.dedup();
        offsets.retain(|&offset| offset > 0);
        offsets
    }
}
