//! What the numbers in a tape stand for: edges, steps and actors.
//!
//! All workers number from one shared catalog, so that any of them can render what another decoded. Each reads from a
//! copy of its own, which needs no lock and shares its memory. The numbers depend on the order in which workers ask, so
//! no output may.

use crate::shelf::Shelf;
use hashbrown::HashTable;
use ptframe_sdk::{Edge, MAX_PATH_EDGES, abi::token};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Keeps the sum over a path within `u32`.
const MAX_EDGE_INSTRUCTIONS: u32 = 1 << 24;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    first: u32,
    pub instructions: u32,
    /// The flags of all its edges together.
    pub flags: u32,
    count: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    edges: Shelf<Edge>,
    steps: Shelf<Step>,
    step_edges: Shelf<EdgeId>,
    actors: Vec<Actor>,
}

impl Catalog {
    #[inline]
    pub fn step(&self, step: u32) -> &Step {
        &self.steps[step as usize]
    }

    #[inline]
    pub fn edges_of(&self, step: &Step) -> &[EdgeId] {
        self.step_edges.slice(step.first as usize, step.count.into())
    }

    #[inline]
    pub fn edge(&self, id: EdgeId) -> &Edge {
        &self.edges[id.0 as usize]
    }

    #[inline]
    pub fn actor(&self, id: ActorId) -> &Actor {
        &self.actors[id.0 as usize]
    }

    /// In the order of their [`EdgeId`].
    pub fn edges(&self) -> impl ExactSizeIterator<Item = &Edge> {
        self.edges.iter_from(0)
    }

    pub fn has_edges(&self) -> bool {
        self.edges().len() != 0
    }

    /// In the order of their numbers.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Step> {
        self.steps_from(0)
    }

    pub(crate) fn steps_from(&self, first: usize) -> impl ExactSizeIterator<Item = &Step> {
        self.steps.iter_from(first)
    }

    /// Indexed by [`ActorId`].
    pub fn actors(&self) -> &[Actor] {
        &self.actors
    }

    /// Copies what `source` has gained.
    pub(crate) fn catch_up(&mut self, source: &Catalog) {
        self.edges.catch_up(&source.edges);
        self.steps.catch_up(&source.steps);
        self.step_edges.catch_up(&source.step_edges);
        self.actors.extend_from_slice(&source.actors[self.actors.len()..]);
    }

    fn push_step(&mut self, edges: &[EdgeId]) -> Result<u32, &'static str> {
        let first =
            u32::try_from(self.step_edges.add(edges)).ok().filter(|_| self.steps.len() <= token::NUMBER as usize);
        let mut step =
            Step { first: first.ok_or("too many steps")?, instructions: 0, flags: 0, count: edges.len() as u8 };
        for &id in edges {
            step.instructions += self.edge(id).instructions;
            step.flags |= self.edge(id).flags;
        }
        Ok(self.steps.add(&[step]) as u32)
    }
}

/// The catalog that workers add to.
#[derive(Default)]
pub(crate) struct Numbering {
    pub catalog: Catalog,
    edge_index: StepIndex,
    path_index: StepIndex,
    actor_index: FxHashMap<Actor, ActorId>,
}

/// Holds step numbers, whose keys are in the catalog. Each has its hash beside it, so that growing reads no key.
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
        self.0.find(Self::widen(hash), |&(other, step)| other == hash && has_key(step)).map(|&(_, step)| step)
    }

    fn insert(&mut self, hash: u32, step: u32) {
        self.0.insert_unique(Self::widen(hash), (hash, step), |&(hash, _)| Self::widen(hash));
    }
}

impl Numbering {
    /// An error says what is wrong with the edge.
    pub fn edge(&mut self, edge: &Edge) -> Result<u32, &'static str> {
        if edge.instructions > MAX_EDGE_INSTRUCTIONS {
            return Err("an edge of more than 2^24 instructions");
        }
        let catalog = &mut self.catalog;
        let hash = StepIndex::hash(edge);
        if let Some(step) =
            self.edge_index.find(hash, |step| catalog.edge(catalog.edges_of(catalog.step(step))[0]) == edge)
        {
            return Ok(step);
        }
        let id = EdgeId(catalog.edges.add(&[*edge]) as u32);
        let step = catalog.push_step(&[id])?;
        self.edge_index.insert(hash, step);
        Ok(step)
    }

    pub fn path(&mut self, steps: &[u32]) -> Result<u32, &'static str> {
        let catalog = &mut self.catalog;
        let mut buffer = [EdgeId(0); MAX_PATH_EDGES];
        let edges = buffer.get_mut(..steps.len()).ok_or("a path of too many edges")?;
        for (edge, &step) in edges.iter_mut().zip(steps) {
            match ((step as usize) < catalog.steps.len()).then(|| catalog.edges_of(catalog.step(step))) {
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
        let hash = StepIndex::hash(edges);
        if let Some(step) = self.path_index.find(hash, |step| catalog.edges_of(catalog.step(step)) == edges) {
            return Ok(step);
        }
        let step = catalog.push_step(edges)?;
        self.path_index.insert(hash, step);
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
