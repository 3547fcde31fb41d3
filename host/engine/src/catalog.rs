//! What the numbers in a tape stand for: edges, steps and actors.
//!
//! All workers number from one shared catalog, so that any of them can render what another decoded. Each reads from a
//! copy of its own, which needs no lock. The numbers depend on the order in which workers ask, so no output may.

use hashbrown::HashTable;
use ptframe_sdk::{Edge, MAX_PATH_EDGES, abi::token};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Keeps the sum over a path within `u32`.
const MAX_EDGE_INSTRUCTIONS: u32 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorId(pub u32);

/// A thread on a CPU, under one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Actor {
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

impl Actor {
    pub fn new(pid: i32, tid: i32, comm: Arc<str>, cpu: i32) -> Actor {
        Actor { pid, tid, comm, cpu, source: 0, guest: None, position: 0 }
    }
}

/// One edge or several in a row, with sums that let most readers pass over them at once.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    first: u32,
    pub instructions: u32,
    /// The flags of all its edges together.
    pub flags: u32,
    count: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    edges: Vec<Edge>,
    steps: Vec<Step>,
    step_edges: Vec<EdgeId>,
    actors: Vec<Actor>,
}

impl Catalog {
    #[inline]
    pub fn step(&self, step: u32) -> &Step {
        &self.steps[step as usize]
    }

    #[inline]
    pub fn edges_of(&self, step: &Step) -> &[EdgeId] {
        &self.step_edges[step.first as usize..][..step.count.into()]
    }

    #[inline]
    pub fn edge(&self, id: EdgeId) -> &Edge {
        &self.edges[id.0 as usize]
    }

    #[inline]
    pub fn actor(&self, id: ActorId) -> &Actor {
        &self.actors[id.0 as usize]
    }

    /// Indexed by [`EdgeId`].
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// Indexed by step number.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Indexed by [`ActorId`].
    pub fn actors(&self) -> &[Actor] {
        &self.actors
    }

    /// Copies what `source` has gained.
    pub(crate) fn catch_up(&mut self, source: &Catalog) {
        self.edges.extend_from_slice(&source.edges[self.edges.len()..]);
        self.steps.extend_from_slice(&source.steps[self.steps.len()..]);
        self.step_edges.extend_from_slice(&source.step_edges[self.step_edges.len()..]);
        self.actors.extend_from_slice(&source.actors[self.actors.len()..]);
    }

    fn push_step(&mut self, edges: &[EdgeId]) -> Result<u32, &'static str> {
        let first = u32::try_from(self.step_edges.len()).ok().filter(|_| self.steps.len() <= token::NUMBER as usize);
        let mut step =
            Step { first: first.ok_or("too many steps")?, instructions: 0, flags: 0, count: edges.len() as u8 };
        for &id in edges {
            step.instructions += self.edge(id).instructions;
            step.flags |= self.edge(id).flags;
        }
        self.step_edges.extend_from_slice(edges);
        self.steps.push(step);
        Ok(self.steps.len() as u32 - 1)
    }
}

/// The catalog that workers add to. Its indexes hold step numbers, and find their keys in the catalog.
#[derive(Default)]
pub(crate) struct Numbering {
    pub catalog: Catalog,
    edge_index: HashTable<u32>,
    path_index: HashTable<u32>,
    actor_index: FxHashMap<Actor, ActorId>,
}

impl Numbering {
    /// An error says what is wrong with the edge.
    pub fn edge(&mut self, edge: &Edge) -> Result<u32, &'static str> {
        if edge.instructions > MAX_EDGE_INSTRUCTIONS {
            return Err("an edge of more than 2^24 instructions");
        }
        let catalog = &mut self.catalog;
        fn edge_of(catalog: &Catalog, step: u32) -> &Edge {
            catalog.edge(catalog.edges_of(catalog.step(step))[0])
        }
        let hash = FxBuildHasher.hash_one(edge);
        if let Some(&step) = self.edge_index.find(hash, |&step| edge_of(catalog, step) == edge) {
            return Ok(step);
        }
        catalog.edges.push(*edge);
        let step = catalog.push_step(&[EdgeId(catalog.edges.len() as u32 - 1)])?;
        self.edge_index.insert_unique(hash, step, |&step| FxBuildHasher.hash_one(edge_of(catalog, step)));
        Ok(step)
    }

    pub fn path(&mut self, steps: &[u32]) -> Result<u32, &'static str> {
        let catalog = &mut self.catalog;
        let mut buffer = [EdgeId(0); MAX_PATH_EDGES];
        let edges = buffer.get_mut(..steps.len()).ok_or("a path of too many edges")?;
        for (edge, &step) in edges.iter_mut().zip(steps) {
            match catalog.steps.get(step as usize).map(|step| catalog.edges_of(step)) {
                Some(&[only]) => *edge = only,
                _ => return Err("a path through something that is not an edge"),
            }
        }
        let edges = &*edges;
        match steps {
            [] => return Err("an empty path"),
            &[only] => return Ok(only),
            _ => {}
        }
        let hash = FxBuildHasher.hash_one(edges);
        if let Some(&step) = self.path_index.find(hash, |&step| catalog.edges_of(catalog.step(step)) == edges) {
            return Ok(step);
        }
        let step = catalog.push_step(edges)?;
        self.path_index.insert_unique(hash, step, |&step| FxBuildHasher.hash_one(catalog.edges_of(catalog.step(step))));
        Ok(step)
    }

    pub fn actor(&mut self, actor: Actor) -> ActorId {
        *self.actor_index.entry(actor).or_insert_with_key(|actor| {
            self.catalog.actors.push(actor.clone());
            ActorId(self.catalog.actors.len() as u32 - 1)
        })
    }
}

/// Locks even if another thread panicked: that panic ends the program, and a second would only hide it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
