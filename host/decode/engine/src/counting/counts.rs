//! The results of counting.

use super::samples::{SampleKey, SampleSum};
use crate::table::{EdgeId, EdgeTable, is_whole_branch};
use crate::thread_context::ThreadContext;
use ptframe_sdk::Edge;
use rustc_hash::FxHashMap;
use std::ops::AddAssign;

/// How much has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount {
    pub instructions: u64,
    /// Those with both ends traced.
    pub taken_branches: u64,
    /// The plugin's own samples, each counted once however many kinds it is of.
    pub samples: u64,
}

impl AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Amount) {
        self.instructions += other.instructions;
        self.taken_branches += other.taken_branches;
        self.samples += other.samples;
    }
}

/// What a thread has run on one CPU under one name.
#[derive(Clone, Debug)]
pub struct ThreadCount {
    pub thread: ThreadContext,
    pub amount: Amount,
}

/// What the selection includes of all runs of an edge.
#[derive(Clone, Copy, Debug)]
pub struct EdgeCount<'a> {
    pub edge: &'a Edge,
    /// How often its last instruction ran.
    pub runs: u64,
    pub amount: Amount,
}

/// What one worker has counted. Other parts may hold the same edges and threads.
pub struct CountedPart {
    pub(super) table: EdgeTable,
    /// By edge, how often it ended in a selected thread at a selected time.
    pub(super) runs: Vec<u64>,
    /// The instructions to add to an edge, or to take from it, because a range of time began or
    /// ended inside one of its runs.
    pub(super) corrections: FxHashMap<EdgeId, i64>,
    /// In no order.
    pub threads: Vec<ThreadCount>,
    /// The plugin's own samples, in no order.
    pub samples: Vec<(SampleKey, SampleSum)>,
}

impl CountedPart {
    /// The edges that count for anything, in the order in which they first ran.
    pub fn edges(&self) -> impl Iterator<Item = EdgeCount<'_>> {
        let ids = (0..self.runs.len() as u32).map(EdgeId);
        let counts = ids.map(|id| self.count_of(id));
        counts.filter(|count| count.amount != Amount::default())
    }

    #[inline]
    fn count_of(&self, id: EdgeId) -> EdgeCount<'_> {
        let edge = self.table.edge(id);
        let runs = self.runs[id.0 as usize];
        let selection = self.table.edge_selection(id);
        let mut amount = Amount::default();
        if selection.run {
            let correction = self.corrections.get(&id).copied().unwrap_or(0);
            amount.instructions =
                (runs * u64::from(edge.instructions)).wrapping_add_signed(correction);
        }
        if selection.branch && is_whole_branch(edge) {
            amount.taken_branches = runs;
        }
        let runs = if selection.run { runs } else { 0 };
        EdgeCount { edge, runs, amount }
    }

    pub(super) fn sorted_edges(&self) -> Vec<(Edge, u64)> {
        // Edges are large, so their numbers are sorted first, by the start alone.
        let mut order: Vec<(u64, EdgeId)> = Vec::new();
        for (id, (edge, &runs)) in (0..).map(EdgeId).zip(self.table.edges().zip(&self.runs)) {
            if runs != 0 && self.table.edge_selection(id).run {
                order.push((edge.start, id));
            }
        }
        order.sort_unstable_by_key(|&(start, _)| start);
        let counted = |&(_, id): &(u64, EdgeId)| (*self.table.edge(id), self.runs[id.0 as usize]);
        let mut edges: Vec<(Edge, u64)> = order.iter().map(counted).collect();
        for same_start in edges.chunk_by_mut(|a, b| a.0.start == b.0.start) {
            same_start.sort_unstable();
        }
        edges
    }
}

/// Merges two sorted lists, and adds the runs of the edges that both have.
pub(super) fn merge_sorted(ours: Vec<(Edge, u64)>, theirs: Vec<(Edge, u64)>) -> Vec<(Edge, u64)> {
    let mut merged = Vec::with_capacity(ours.len() + theirs.len());
    let mut theirs = theirs.into_iter().peekable();
    for (edge, mut runs) in ours {
        while let Some((other, other_runs)) = theirs.next_if(|(other, _)| *other <= edge) {
            if other == edge {
                runs += other_runs;
            } else {
                merged.push((other, other_runs));
            }
        }
        merged.push((edge, runs));
    }
    merged.extend(theirs);
    merged
}
