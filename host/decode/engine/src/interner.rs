//! Gives each edge, path and actor its number in a [`EdgeTable`], and the same number when it is asked again.

use crate::{EdgeId, EdgeTable, Step, ThreadContext, ThreadContextId};
use hashbrown::HashTable;
use ptframe_sdk::{Edge, MAX_PATH_EDGES};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash};

/// Keeps the sum over a path within `u32`.
const MAX_EDGE_INSTRUCTIONS: u32 = 1 << 24;

#[derive(Default)]
pub(crate) struct Interner {
    pub edge_table: EdgeTable,
    pub seen: Seen,
    edge_index: StepIndex,
    path_index: StepIndex,
    actor_index: FxHashMap<ThreadContext, ThreadContextId>,
}

/// What there has been among the edges, which helps to explain an empty result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub edges: bool,
    pub instructions: bool,
    /// Bit `n` stands for exception level `n`.
    levels: u8,
}

impl Seen {
    fn of(edge: &Edge) -> Seen {
        let bit = |level: u8| if level <= 3 { 1 << level } else { 0 };
        Seen {
            edges: true,
            instructions: edge.instructions != 0,
            levels: bit(edge.level) | bit(edge.target_level),
        }
    }

    pub(crate) fn absorb(&mut self, other: Seen) {
        self.edges |= other.edges;
        self.instructions |= other.instructions;
        self.levels |= other.levels;
    }

    pub fn levels(&self) -> Vec<u8> {
        (0..=3)
            .filter(|level| self.levels >> level & 1 != 0)
            .collect()
    }
}

/// Holds step numbers, whose keys are in the edge_table. Each has its hash beside it, so that growing reads no key.
#[derive(Default)]
struct StepIndex(HashTable<(u32, u32)>);

impl StepIndex {
    fn hash(key: impl Hash) -> u32 {
        FxBuildHasher.hash_one(key) as u32
    }

    /// The table uses both ends of a hash.
    fn widen(hash: u32) -> u64 {
        u64::from(hash) << 32 | u64::from(hash)
    }

    fn find(&self, hash: u32, has_key: impl Fn(u32) -> bool) -> Option<u32> {
        self.0
            .find(Self::widen(hash), |&(other, step)| {
                other == hash && has_key(step)
            })
            .map(|&(_, step)| step)
    }

    fn insert(&mut self, hash: u32, step: u32) {
        self.0
            .insert_unique(Self::widen(hash), (hash, step), |&(hash, _)| {
                Self::widen(hash)
            });
    }
}

impl Interner {
    /// An error says what is wrong with the edge.
    pub fn edge(&mut self, edge: &Edge) -> Result<u32, &'static str> {
        if edge.instructions > MAX_EDGE_INSTRUCTIONS {
            return Err("an edge of more than 2^24 instructions");
        }
        let edge_table = &mut self.edge_table;
        let hash = StepIndex::hash(edge);
        let is_edge = |step| {
            edge_table
                .step(step)
                .only_edge()
                .is_some_and(|id| edge_table.edge(id) == edge)
        };
        if let Some(step) = self.edge_index.find(hash, is_edge) {
            return Ok(step);
        }
        let step = edge_table.add_edge(edge)?;
        self.edge_index.insert(hash, step);
        self.seen.absorb(Seen::of(edge));
        Ok(step)
    }

    pub fn path(&mut self, steps: &[u32]) -> Result<u32, &'static str> {
        let edge_table = &mut self.edge_table;
        let (mut buffer, mut sums) = ([EdgeId(0); MAX_PATH_EDGES], Step::default());
        let edges = buffer
            .get_mut(..steps.len())
            .ok_or("a path of too many edges")?;
        for (edge, &number) in edges.iter_mut().zip(steps) {
            let step =
                ((number as usize) < edge_table.steps().len()).then(|| edge_table.step(number));
            *edge = step
                .and_then(Step::only_edge)
                .ok_or("a path through something that is not an edge")?;
            sums.absorb(edge_table.step(number));
        }
        let edges = &*edges;
        match steps {
            [] => return Err("an empty path"),
            &[only] => return Ok(only),
            _ => {}
        }
        // By steps, so that the look-up need not wait for their edges.
        let hash = StepIndex::hash(steps);
        if let Some(step) = self.path_index.find(hash, |step| {
            edge_table.edges_of(edge_table.step(step)) == edges
        }) {
            return Ok(step);
        }
        let step = edge_table.add_path(edges, sums)?;
        self.path_index.insert(hash, step);
        Ok(step)
    }

    pub fn actor(&mut self, actor: ThreadContext) -> ThreadContextId {
        *self
            .actor_index
            .entry(actor)
            .or_insert_with_key(|actor| self.edge_table.add_actor(actor.clone()))
    }
}
