//! The instructions inside an edge, which itself tells only their number and where they end.

use crate::decoding::Decoding;
use ptframe_sdk::Edge;
use ptframe_session::SpaceId;
use std::ops::Range;

/// One instruction of an edge's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    pub length: u32,
}

impl Decoding<'_> {
    /// The instructions of an edge, in order. It decodes each, so keep the answer.
    ///
    /// Where the code is missing, or the plugin cannot tell lengths, all are taken to be equally
    /// long.
    pub fn instructions(&self, edge: &Edge) -> impl Iterator<Item = Instruction> {
        let size = edge.end.wrapping_sub(edge.start);
        let average_length = (size / u64::from(edge.instructions.max(1))) as u32;
        let mut next = edge.start;
        (0..edge.instructions).map(move |_| {
            let address = next;
            let length = self
                .instruction_length(edge, address)
                .unwrap_or(average_length);
            next = address.wrapping_add(length.into());
            Instruction { address, length }
        })
    }

    /// Those of them that have these indexes.
    pub fn instructions_in(
        &self,
        edge: &Edge,
        part: Range<u32>,
    ) -> impl Iterator<Item = Instruction> {
        let all = self.instructions(edge);
        all.take(part.end as usize).skip(part.start as usize)
    }

    fn instruction_length(&self, edge: &Edge, address: u64) -> Option<u32> {
        let code = self.session().code(SpaceId(edge.space), address).ok()?;
        let bytes = code
            .bytes
            .get(address.checked_sub(code.start)? as usize..)?;
        let length = self.instance()?.instruction_length(edge.isa, bytes)?;
        Some(length as u32)
    }
}
