//! Remembers where the instructions of each edge are, from the first time that one is sampled.

use ptframe_engine::{Decoding, EdgeId};
use ptframe_sdk::{Edge, NONE};

/// The cache is emptied when it holds more instructions than this, which keeps memory flat.
const MAX_INSTRUCTIONS: usize = 1 << 24;

/// The addresses and lengths of the instructions of the edges that have had a sample.
#[derive(Default)]
pub(crate) struct InstructionCache {
    /// For each edge, where its entries in `offsets` start, or `NONE`.
    firsts: Vec<u32>,
    /// For each edge, the offset from its start of every instruction, and then of its end.
    offsets: Vec<u32>,
    /// The cache has been emptied, so an index into `offsets` may have had another meaning before.
    has_restarted: bool,
}

/// One instruction of an edge.
pub(crate) struct CachedInstruction {
    pub address: u64,
    pub length: u8,
    /// A number that no other instruction has for as long as the cache lives.
    pub site: Option<u32>,
}

impl InstructionCache {
    /// The instruction at `index` of an edge.
    #[inline]
    pub fn find(
        &mut self,
        decoding: &Decoding,
        id: EdgeId,
        edge: &Edge,
        index: u32,
    ) -> CachedInstruction {
        let first = match self.firsts.get(id.0 as usize) {
            Some(&first) if first != NONE => first,
            _ => self.add_edge(decoding, id, edge),
        };
        let entry = first + index;
        let start = self.offsets[entry as usize];
        let end = self.offsets[entry as usize + 1];
        CachedInstruction {
            address: edge.start.wrapping_add(start.into()),
            length: end.wrapping_sub(start) as u8,
            site: (!self.has_restarted).then_some(entry),
        }
    }

    #[cold]
    fn add_edge(&mut self, decoding: &Decoding, id: EdgeId, edge: &Edge) -> u32 {
        if self.offsets.len() > MAX_INSTRUCTIONS {
            *self = InstructionCache {
                has_restarted: true,
                ..InstructionCache::default()
            };
        }
        let first = self.offsets.len() as u32;
        let mut offset = 0u32;
        self.offsets.push(offset);
        for instruction in decoding.instructions(edge) {
            offset = offset.wrapping_add(instruction.length);
            self.offsets.push(offset);
        }
        let index = id.0 as usize;
        if index >= self.firsts.len() {
            self.firsts.resize(index + 1, NONE);
        }
        self.firsts[index] = first;
        first
    }
}
