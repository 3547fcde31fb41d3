//! Which inlined functions the instructions of a run belong to.

use super::labels::{Label, Labels};
use ptframe_engine::{Decoding, EdgeId};
use ptframe_sdk::Edge;
use ptframe_session::{ImageId, SpaceId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Inlined functions within each other. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chain(u32);

/// The inlined functions of each edge that has run.
pub struct Inlines {
    /// The outermost first.
    chains: Vec<Vec<Label>>,
    by_labels: FxHashMap<Vec<Label>, Chain>,
    by_place: FxHashMap<(ImageId, u64), Chain>,
    /// For each edge that has run, its part of `changes`.
    by_edge: Vec<Option<Range<u32>>>,
    changes: Vec<(u32, Chain)>,
}

impl Inlines {
    pub fn new() -> Inlines {
        let by_labels = FxHashMap::from_iter([(Vec::new(), Chain::default())]);
        Inlines {
            chains: vec![Vec::new()],
            by_labels,
            by_place: FxHashMap::default(),
            by_edge: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub fn labels(&self, chain: Chain) -> &[Label] {
        &self.chains[chain.0 as usize]
    }

    /// Looks an edge up, if this is the first time.
    #[inline]
    pub fn learn(&mut self, id: EdgeId, edge: &Edge, decoding: &Decoding, labels: &mut Labels) {
        if !matches!(self.by_edge.get(id.0 as usize), Some(Some(_))) {
            self.walk(id, edge, decoding, labels);
        }
    }

    /// Each chain of a learnt edge's run, with the number of instructions before it.
    #[inline]
    pub fn changes(&self, id: EdgeId) -> &[(u32, Chain)] {
        self.by_edge[id.0 as usize].as_ref().map_or(&[], |part| {
            &self.changes[part.start as usize..part.end as usize]
        })
    }

    #[cold]
    fn walk(&mut self, id: EdgeId, edge: &Edge, decoding: &Decoding, labels: &mut Labels) {
        let first = self.changes.len();
        for (index, instruction) in (0..).zip(decoding.instructions(edge)) {
            let chain = self.chain_at(decoding, SpaceId(edge.space), instruction.address, labels);
            if self.changes[first..]
                .last()
                .is_none_or(|&(_, last)| last != chain)
            {
                self.changes.push((index, chain));
            }
        }
        self.by_edge
            .resize(self.by_edge.len().max(id.0 as usize + 1), None);
        self.by_edge[id.0 as usize] = Some(first as u32..self.changes.len() as u32);
    }

    fn chain_at(
        &mut self,
        decoding: &Decoding,
        space: SpaceId,
        address: u64,
        labels: &mut Labels,
    ) -> Chain {
        let location = decoding.session().locate(space, address);
        let Some((id, image)) = location.image else {
            return Chain::default();
        };
        *self
            .by_place
            .entry((id, location.offset))
            .or_insert_with(|| {
                // The outermost frame is the function itself.
                let inlined = image.frames(location.offset).into_iter().rev().skip(1);
                let name = |function: Option<String>| {
                    format!("{} [inlined]", function.as_deref().unwrap_or("[unknown]"))
                };
                let chain = inlined
                    .map(|frame| labels.get(&name(frame.function), location.dso))
                    .collect();
                *self.by_labels.entry(chain).or_insert_with_key(|chain| {
                    self.chains.push(chain.clone());
                    Chain(self.chains.len() as u32 - 1)
                })
            })
    }
}
