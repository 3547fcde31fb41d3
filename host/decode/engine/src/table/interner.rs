//! Gives each edge, path and thread a number, and the same number when it is asked again.

use super::edge_table::{EdgeId, EdgeTable, Step};
use crate::selection::{EdgeSelection, Selection};
use crate::thread_context::{ThreadContext, ThreadContextId};
use hashbrown::HashTable;
use ptframe_sdk::{Edge, MAX_PATH_EDGES};
use ptframe_session::Session;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash};

/// Keeps the sum over a path within `u32`.
const MAX_EDGE_INSTRUCTIONS: u32 = 1 << 24;
const MAX_LEVEL: u8 = ptframe_sdk::abi::MAX_LEVELS as u8 - 1;

/// An [`EdgeTable`], with the indexes that find its entries by their contents.
#[derive(Default)]
pub(crate) struct Interner {
    pub table: EdgeTable,
    pub seen: Seen,
    edge_index: StepIndex,
    path_index: StepIndex,
    thread_index: FxHashMap<ThreadContext, ThreadContextId>,
}

/// What there has been among the edges and samples, which helps to explain an empty result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub edges: bool,
    pub instructions: bool,
    /// Whether the plugin has reported a sample of its own.
    pub samples: bool,
    /// Whether any edge or such sample was in the selected levels, binaries and symbols.
    pub selected_edges: bool,
    /// Bit `n` stands for exception level `n`.
    levels: u8,
}

#[inline]
fn level_bit(level: u8) -> u8 {
    if level <= MAX_LEVEL { 1 << level } else { 0 }
}

impl Seen {
    fn of(edge: &Edge, selection: EdgeSelection) -> Seen {
        Seen {
            edges: true,
            samples: false,
            instructions: edge.instructions != 0,
            selected_edges: selection.run || selection.branch,
            levels: level_bit(edge.level) | level_bit(edge.target_level),
        }
    }

    #[inline]
    pub(crate) fn add_sample(&mut self, level: u8, is_selected: impl FnOnce() -> bool) {
        self.samples = true;
        self.levels |= level_bit(level);
        self.selected_edges = self.selected_edges || is_selected();
    }

    pub(crate) fn absorb(&mut self, other: Seen) {
        self.samples |= other.samples;
        self.edges |= other.edges;
        self.instructions |= other.instructions;
        self.selected_edges |= other.selected_edges;
        self.levels |= other.levels;
    }

    /// The exception levels at which code ran, in order.
    pub fn levels(&self) -> Vec<u8> {
        (0..=MAX_LEVEL)
            .filter(|level| self.levels >> level & 1 != 0)
            .collect()
    }
}

/// A hash table of step numbers, whose keys are in the edge table. Each number has its hash beside
/// it, so that growing the table reads no key.
#[derive(Default)]
struct StepIndex(HashTable<(u32, u32)>);

impl StepIndex {
    fn hash(key: impl Hash) -> u32 {
        FxBuildHasher.hash_one(key) as u32
    }

    /// The table uses both ends of a 64-bit hash.
    fn widen(hash: u32) -> u64 {
        u64::from(hash) << 32 | u64::from(hash)
    }

    fn find(&self, hash: u32, has_key: impl Fn(u32) -> bool) -> Option<u32> {
        let is_match = |&(other, step): &(u32, u32)| other == hash && has_key(step);
        let &(_, step) = self.0.find(Self::widen(hash), is_match)?;
        Some(step)
    }

    fn insert(&mut self, hash: u32, step: u32) {
        self.0
            .insert_unique(Self::widen(hash), (hash, step), |&(hash, _)| {
                Self::widen(hash)
            });
    }
}

impl Interner {
    /// The step of an edge. An error says what is wrong with the edge.
    pub fn edge(
        &mut self,
        edge: &Edge,
        selection: &Selection,
        session: &Session,
    ) -> Result<u32, &'static str> {
        if edge.instructions > MAX_EDGE_INSTRUCTIONS {
            return Err("an edge of more than 2^24 instructions");
        }
        let table = &mut self.table;
        let hash = StepIndex::hash(edge);
        let is_edge = |step| {
            table
                .step(step)
                .only_edge()
                .is_some_and(|id| table.edge(id) == edge)
        };
        if let Some(step) = self.edge_index.find(hash, is_edge) {
            return Ok(step);
        }
        let selected = selection
            .filters_edges()
            .then(|| selection.of_edge(session, edge));
        let step = table.add_edge(edge, selected)?;
        self.edge_index.insert(hash, step);
        self.seen
            .absorb(Seen::of(edge, selected.unwrap_or(EdgeSelection::ALL)));
        Ok(step)
    }

    /// The step of a path through the edges with these steps.
    pub fn path(&mut self, steps: &[u32]) -> Result<u32, &'static str> {
        const NOT_AN_EDGE: &str = "a path through something that is not an edge";
        let table = &mut self.table;
        let mut buffer = [EdgeId(0); MAX_PATH_EDGES];
        let edges = buffer
            .get_mut(..steps.len())
            .ok_or("a path of too many edges")?;
        let mut sums = Step::default();
        for (edge, &number) in edges.iter_mut().zip(steps) {
            if number as usize >= table.steps().len() {
                return Err(NOT_AN_EDGE);
            }
            let step = table.step(number);
            *edge = step.only_edge().ok_or(NOT_AN_EDGE)?;
            sums.add_to_sums(step);
        }
        match steps {
            [] => return Err("an empty path"),
            &[only] => return Ok(only),
            _ => {}
        }
        // The steps are hashed, so that the look-up need not wait for their edges to be loaded.
        let hash = StepIndex::hash(steps);
        let is_path = |step| table.edges_of(table.step(step)) == edges;
        if let Some(step) = self.path_index.find(hash, is_path) {
            return Ok(step);
        }
        let step = table.add_path(edges, sums)?;
        self.path_index.insert(hash, step);
        Ok(step)
    }

    pub fn thread(&mut self, thread: ThreadContext, selection: &Selection) -> ThreadContextId {
        let add = |thread: &ThreadContext| {
            self.table
                .add_thread(thread.clone(), selection.has_thread(thread))
        };
        *self.thread_index.entry(thread).or_insert_with_key(add)
    }
}
