//! Finds the instructions inside runs, the first time that one of a run is sampled.

use ptframe_engine::{Decoding, EdgeId};
use ptframe_sdk::{Edge, NONE};
use ptframe_session::SpaceId;

/// Starting afresh past this many keeps memory flat.
const MOST_INSTRUCTIONS: usize = 1 << 24;

#[derive(Default)]
pub(crate) struct Instructions {
    /// For each edge, where its entries in `offsets` start.
    firsts: Vec<u32>,
    /// For each run, the offset of every instruction, and then of the end.
    offsets: Vec<u32>,
    restarted: bool,
}

pub(crate) struct Instruction {
    pub address: u64,
    pub length: u8,
    /// Its own for as long as the synthesizer lives.
    pub site: Option<u32>,
}

impl Instructions {
    /// The instruction at `index` of an edge's run.
    #[inline]
    pub fn find(
        &mut self,
        decoding: &Decoding,
        id: EdgeId,
        edge: &Edge,
        index: u32,
    ) -> Instruction {
        let first = match self.firsts.get(id.0 as usize) {
            Some(&first) if first != NONE => first,
            _ => self.walk(decoding, id, edge),
        };
        let (start, end) = (
            self.offsets[(first + index) as usize],
            self.offsets[(first + index + 1) as usize],
        );
        let site = (!self.restarted).then_some(first + index);
        Instruction {
            address: edge.start.wrapping_add(start.into()),
            length: end.wrapping_sub(start) as u8,
            site,
        }
    }

    #[cold]
    fn walk(&mut self, decoding: &Decoding, id: EdgeId, edge: &Edge) -> u32 {
        if self.offsets.len() > MOST_INSTRUCTIONS {
            *self = Instructions {
                restarted: true,
                ..Instructions::default()
            };
        }
        let first = self.offsets.len() as u32;
        let even_length =
            (edge.end.wrapping_sub(edge.start) / u64::from(edge.instructions.max(1))) as u32;
        let mut offset = 0u32;
        for _ in 0..edge.instructions {
            self.offsets.push(offset);
            let address = edge.start.wrapping_add(offset.into());
            let code = decoding.session().code(SpaceId(edge.space), address).ok();
            let bytes = code.and_then(|code| code.bytes.get((address - code.start) as usize..));
            let length = bytes
                .zip(decoding.plugin())
                .and_then(|(bytes, plugin)| plugin.instruction_length(edge.isa, bytes));
            offset = offset.wrapping_add(length.map_or(even_length, |length| length as u32));
        }
        self.offsets.push(offset);
        self.firsts
            .resize(self.firsts.len().max(id.0 as usize + 1), NONE);
        self.firsts[id.0 as usize] = first;
        first
    }
}
