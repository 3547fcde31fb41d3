//! The edges, steps and threads of a decode, by their numbers.

use super::paged_vec::PagedVec;
use crate::selection::EdgeSelection;
use crate::thread_context::{ThreadContext, ThreadContextId};
use ptframe_sdk::abi::token;
use ptframe_sdk::{Edge, branch};

const TOO_MANY_STEPS: &str = "too many steps";

/// The number of an edge: a straight run of instructions, and the way that it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId(pub u32);

/// Whether an edge is a taken branch with both ends traced. These are the branches that count.
pub fn is_whole_branch(edge: &Edge) -> bool {
    let is_open_ended = edge.flags & (branch::TRACE_BEGIN | branch::TRACE_END) != 0;
    edge.is_taken() && !is_open_ended && edge.source() != 0 && edge.target != 0
}

/// What one token stands for: an edge, or a path of several edges in a row. Its sums let most
/// readers pass over a path without looking at the edges.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// Its only edge, or else where its edges start in the table's `path_edges`.
    first: EdgeId,
    pub instructions: u32,
    /// The flags of all its edges together.
    pub flags: u32,
    edge_count: u8,
    pub(crate) whole_branches: u8,
}

impl Step {
    pub(super) fn only_edge(&self) -> Option<EdgeId> {
        (self.edge_count == 1).then_some(self.first)
    }

    /// Adds an edge's step to the sums of a path.
    pub(super) fn add_to_sums(&mut self, edge: &Step) {
        self.instructions += edge.instructions;
        self.flags |= edge.flags;
        self.edge_count += 1;
        self.whole_branches += edge.whole_branches;
    }
}

/// The edges, steps and threads that have been numbered, and whether each is selected.
#[derive(Clone, Debug, Default)]
pub struct EdgeTable {
    edges: PagedVec<Edge>,
    /// By edge. It stays empty if the selection includes all edges.
    edge_selections: PagedVec<EdgeSelection>,
    /// The flags of all edges together.
    flags: u32,
    steps: PagedVec<Step>,
    path_edges: PagedVec<EdgeId>,
    threads: Vec<ThreadContext>,
    thread_selections: Vec<bool>,
}

impl EdgeTable {
    #[inline]
    pub fn step(&self, step: u32) -> &Step {
        &self.steps[step as usize]
    }

    #[inline]
    pub fn edges_of<'a>(&'a self, step: &'a Step) -> &'a [EdgeId] {
        match step.edge_count {
            1 => std::slice::from_ref(&step.first),
            count => self.path_edges.slice(step.first.0 as usize, count.into()),
        }
    }

    #[inline]
    pub fn edge(&self, id: EdgeId) -> &Edge {
        &self.edges[id.0 as usize]
    }

    /// Which parts of an edge are selected, if its thread and its time are.
    #[inline]
    pub fn edge_selection(&self, id: EdgeId) -> EdgeSelection {
        if self.edge_selections.len() == 0 {
            EdgeSelection::ALL
        } else {
            self.edge_selections[id.0 as usize]
        }
    }

    #[inline]
    pub fn thread(&self, id: ThreadContextId) -> &ThreadContext {
        &self.threads[id.0 as usize]
    }

    #[inline]
    pub(crate) fn selects_thread(&self, id: ThreadContextId) -> bool {
        self.thread_selections[id.0 as usize]
    }

    /// In the order of their [`EdgeId`].
    pub fn edges(&self) -> impl ExactSizeIterator<Item = &Edge> {
        self.edges.iter_from(0)
    }

    /// Whether any edge has one of these flags from [`branch`].
    #[inline]
    pub fn has_edge_with(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// In the order of their numbers.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Step> {
        self.steps_from(0)
    }

    pub(crate) fn steps_from(&self, first: usize) -> impl ExactSizeIterator<Item = &Step> {
        self.steps.iter_from(first)
    }

    /// Indexed by [`ThreadContextId`].
    pub fn threads(&self) -> &[ThreadContext] {
        &self.threads
    }

    /// Copies what has been added to `source` since the last call.
    pub(crate) fn catch_up(&mut self, source: &EdgeTable) {
        self.edges.catch_up(&source.edges);
        self.edge_selections.catch_up(&source.edge_selections);
        self.flags = source.flags;
        self.steps.catch_up(&source.steps);
        self.path_edges.catch_up(&source.path_edges);
        let known = self.threads.len();
        self.threads.extend_from_slice(&source.threads[known..]);
        self.thread_selections
            .extend_from_slice(&source.thread_selections[known..]);
    }

    /// Returns the edge's step. `selection` must be given for all edges or for none.
    pub(super) fn add_edge(
        &mut self,
        edge: &Edge,
        selection: Option<EdgeSelection>,
    ) -> Result<u32, &'static str> {
        let id = EdgeId(self.edges.add(&[*edge]) as u32);
        if let Some(selection) = selection {
            self.edge_selections.add(&[selection]);
        }
        self.flags |= edge.flags;
        self.add_step(Step {
            first: id,
            instructions: edge.instructions,
            flags: edge.flags,
            edge_count: 1,
            whole_branches: is_whole_branch(edge).into(),
        })
    }

    pub(super) fn add_path(&mut self, edges: &[EdgeId], sums: Step) -> Result<u32, &'static str> {
        let first = u32::try_from(self.path_edges.add(edges)).map_err(|_| TOO_MANY_STEPS)?;
        self.add_step(Step {
            first: EdgeId(first),
            ..sums
        })
    }

    fn add_step(&mut self, step: Step) -> Result<u32, &'static str> {
        if self.steps.len() > token::NUMBER as usize {
            return Err(TOO_MANY_STEPS);
        }
        Ok(self.steps.add(&[step]) as u32)
    }

    pub(super) fn add_thread(
        &mut self,
        thread: ThreadContext,
        is_selected: bool,
    ) -> ThreadContextId {
        let id = ThreadContextId(self.threads.len() as u32);
        self.threads.push(thread);
        self.thread_selections.push(is_selected);
        id
    }
}
