//! What the numbers in a tape stand for: edges, steps and actors.
//!
//! All workers number from one shared edge_table, so that any of them can render what another decoded. Each reads from a
//! copy of its own, which needs no lock and work_queue its memory. The numbers depend on the order in which workers ask, so
//! no output may. Only a `counter` can have a edge_table to itself.

use crate::Counts;
use crate::paged_vec::PagedVec;
use ptframe_sdk::{Edge, abi::token};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const TOO_MANY_STEPS: &str = "too many steps";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadContextId(pub u32);

/// A thread on a CPU, under one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadContext {
    pub pid: i32,
    pub tid: i32,
    pub comm: Arc<str>,
    /// -1 if unknown.
    pub cpu: i32,
    /// The trace source, for `--format ranges`.
    pub source: u32,
    /// The host's process and the virtual CPU, for a thread that a guest's own sideband names.
    pub guest: Option<(i32, u32)>,
    /// In an untimed trace, how many records come before it.
    pub(crate) position: u32,
}

impl ThreadContext {
    pub fn new(pid: i32, tid: i32, comm: Arc<str>, cpu: i32) -> ThreadContext {
        ThreadContext {
            pid,
            tid,
            comm,
            cpu,
            source: 0,
            guest: None,
            position: 0,
        }
    }
}

/// One edge or several in a row, with sums that let most readers pass over them at once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// Its only edge, or else where its edges start in the edge_table's list.
    first: EdgeId,
    pub instructions: u32,
    /// The flags of all its edges together.
    pub flags: u32,
    count: u8,
    pub(crate) whole_branches: u8,
}

impl Step {
    pub(crate) fn only_edge(&self) -> Option<EdgeId> {
        (self.count == 1).then_some(self.first)
    }

    /// Adds to the sums.
    pub(crate) fn absorb(&mut self, edge: &Step) {
        self.instructions += edge.instructions;
        self.flags |= edge.flags;
        self.count += 1;
        self.whole_branches += edge.whole_branches;
    }
}

#[derive(Clone, Debug, Default)]
pub struct EdgeTable {
    edges: PagedVec<Edge>,
    steps: PagedVec<Step>,
    path_edges: PagedVec<EdgeId>,
    actors: Vec<ThreadContext>,
}

impl EdgeTable {
    #[inline]
    pub fn step(&self, step: u32) -> &Step {
        &self.steps[step as usize]
    }

    #[inline]
    pub fn edges_of<'a>(&'a self, step: &'a Step) -> &'a [EdgeId] {
        match step.count {
            1 => std::slice::from_ref(&step.first),
            count => self.path_edges.slice(step.first.0 as usize, count.into()),
        }
    }

    #[inline]
    pub fn edge(&self, id: EdgeId) -> &Edge {
        &self.edges[id.0 as usize]
    }

    #[inline]
    pub fn actor(&self, id: ThreadContextId) -> &ThreadContext {
        &self.actors[id.0 as usize]
    }

    /// In the order of their [`EdgeId`].
    pub fn edges(&self) -> impl ExactSizeIterator<Item = &Edge> {
        self.edges.iter_from(0)
    }

    /// In the order of their numbers.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Step> {
        self.steps_from(0)
    }

    pub(crate) fn steps_from(&self, first: usize) -> impl ExactSizeIterator<Item = &Step> {
        self.steps.iter_from(first)
    }

    /// Indexed by [`ThreadContextId`].
    pub fn actors(&self) -> &[ThreadContext] {
        &self.actors
    }

    /// Copies what `source` has gained.
    pub(crate) fn catch_up(&mut self, source: &EdgeTable) {
        self.edges.catch_up(&source.edges);
        self.steps.catch_up(&source.steps);
        self.path_edges.catch_up(&source.path_edges);
        self.actors
            .extend_from_slice(&source.actors[self.actors.len()..]);
    }

    pub(crate) fn add_edge(&mut self, edge: &Edge) -> Result<u32, &'static str> {
        let first = EdgeId(self.edges.add(&[*edge]) as u32);
        let (
            Edge {
                instructions,
                flags,
                ..
            },
            whole_branches,
        ) = (*edge, Counts::is_whole_branch(edge).into());
        self.add_step(Step {
            first,
            instructions,
            flags,
            count: 1,
            whole_branches,
        })
    }

    pub(crate) fn add_path(&mut self, edges: &[EdgeId], sums: Step) -> Result<u32, &'static str> {
        let first = u32::try_from(self.path_edges.add(edges)).map_err(|_| TOO_MANY_STEPS)?;
        self.add_step(Step {
            first: EdgeId(first),
            ..sums
        })
    }

    fn add_step(&mut self, step: Step) -> Result<u32, &'static str> {
        (self.steps.len() <= token::NUMBER as usize)
            .then(|| self.steps.add(&[step]) as u32)
            .ok_or(TOO_MANY_STEPS)
    }

    pub(crate) fn add_actor(&mut self, actor: ThreadContext) -> ThreadContextId {
        self.actors.push(actor);
        ThreadContextId(self.actors.len() as u32 - 1)
    }
}

/// Locks even if another thread panicked: that panic ends the program, and a second would only hide it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
