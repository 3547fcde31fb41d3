//! Totals of a whole trace, which need no order and no tape.

use crate::catalog::lock;
use crate::services::{self, Batch, Sink};
use crate::shares::Shares;
use crate::{Actor, ActorId, At, Catalog, Decoding};
use ptframe_sdk::abi::token;
use ptframe_sdk::{Edge, Event, branch};
use rustc_hash::FxHashMap;

/// What ran, within the filter. Both lists are sorted by their contents, so they do not depend on the threads.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// How often each edge ran.
    pub edges: Vec<(Edge, u64)>,
    /// A thread has an entry for each of its CPUs and names.
    pub threads: Vec<ThreadCount>,
}

#[derive(Clone, Debug)]
pub struct ThreadCount {
    pub actor: Actor,
    pub instructions: u64,
    pub taken_branches: u64,
}

impl Counts {
    /// Whether an edge is a taken branch with both ends traced.
    pub fn is_whole_branch(edge: &Edge) -> bool {
        let open_ended = edge.flags & (branch::TRACE_BEGIN | branch::TRACE_END) != 0;
        edge.is_taken() && !open_ended && edge.source() != 0 && edge.target != 0
    }
}

impl Decoding<'_> {
    pub fn count(&self) -> Counts {
        let Some(instance) = self.instance() else { return Counts::default() };
        let shares = Shares::new(self.plan.len());
        let counters = self.on_each_thread(self.plan.len(), || {
            let mut counter = Counter { decoding: self, tallies: Vec::new(), by_actor: FxHashMap::default() };
            let mut worker = instance.worker();
            for index in shares.take() {
                services::decode(self, &mut worker, &self.plan[index], &mut counter);
            }
            counter
        });
        self.sum(&counters, &lock(&self.numbering).catalog)
    }

    fn sum(&self, counters: &[Counter], catalog: &Catalog) -> Counts {
        let mut edges: Vec<(Edge, u64)> = catalog.edges().map(|&edge| (edge, 0)).collect();
        let new = |actor: &Actor| ThreadCount { actor: actor.clone(), instructions: 0, taken_branches: 0 };
        let mut threads: Vec<ThreadCount> = catalog.actors().iter().map(new).collect();
        for counter in counters {
            for (step, tally) in catalog.steps().zip(&counter.tallies) {
                for id in catalog.edges_of(step) {
                    edges[id.0 as usize].1 += tally.runs;
                }
            }
            for (id, totals) in &counter.by_actor {
                threads[id.0 as usize].instructions += totals.instructions;
                threads[id.0 as usize].taken_branches += totals.taken_branches;
            }
        }
        edges.retain(|(edge, runs)| *runs != 0 && self.settings().filter.shows_level(edge.level));
        edges.sort_unstable_by_key(|&(edge, _)| edge);
        threads.retain(|thread| thread.instructions != 0 || thread.taken_branches != 0);
        threads.sort_unstable_by(|a, b| a.actor.cmp(&b.actor));
        Counts { edges, threads }
    }
}

/// A step's count beside its size, so that counting it touches one cache line.
struct Tally {
    runs: u64,
    /// Instructions above `BRANCH_BITS` bits of taken branches, so that one addition sums both over a batch.
    size: u64,
}

const BRANCH_BITS: u32 = 20;

struct Totals {
    shown: bool,
    instructions: u64,
    taken_branches: u64,
}

struct Counter<'a> {
    decoding: &'a Decoding<'a>,
    tallies: Vec<Tally>,
    by_actor: FxHashMap<ActorId, Totals>,
}

impl Counter<'_> {
    fn learn_new_steps(&mut self) {
        let filter = &self.decoding.settings().filter;
        let catalog = &lock(&self.decoding.numbering).catalog;
        let size = |edge: &Edge| u64::from(edge.instructions) << BRANCH_BITS | u64::from(Counts::is_whole_branch(edge));
        self.tallies.extend(catalog.steps_from(self.tallies.len()).map(|step| {
            let edges = catalog.edges_of(step).iter().map(|&id| catalog.edge(id));
            Tally { runs: 0, size: edges.filter(|edge| filter.shows_level(edge.level)).map(size).sum() }
        }));
    }
}

/// Tokens other than steps are beyond the table's end, so the bounds check skips them.
#[inline]
fn tally(tallies: &mut [Tally], tokens: impl Iterator<Item = u32>) -> u64 {
    let mut size = 0;
    for word in tokens {
        if let Some(tally) = tallies.get_mut(word as usize) {
            tally.runs += 1;
            size += tally.size;
        }
    }
    size
}

impl Sink for Counter<'_> {
    fn batch(&mut self, batch: &Batch) {
        if batch.step_limit as usize > self.tallies.len() {
            self.learn_new_steps();
        }
        let (filter, timing) = (&self.decoding.settings().filter, self.decoding.timing());
        let totals = self.by_actor.entry(batch.at.actor).or_insert_with(|| Totals {
            shown: filter.shows_actor(lock(&self.decoding.numbering).catalog.actor(batch.at.actor)),
            instructions: 0,
            taken_branches: 0,
        });
        if !totals.shown {
            return;
        }
        let tokens = batch.tokens.iter().copied();
        let size = if filter.times.is_empty() || !timing.matches_records {
            tally(&mut self.tallies, tokens)
        } else {
            let mut time = batch.at.time;
            let in_range = |word: &u32| {
                if word & token::KIND == token::TIME {
                    time = time.saturating_add(u64::from(word & token::NUMBER));
                }
                filter.shows_time(timing.nanoseconds(time))
            };
            tally(&mut self.tallies, tokens.filter(in_range))
        };
        totals.instructions += size >> BRANCH_BITS;
        totals.taken_branches += size & ((1 << BRANCH_BITS) - 1);
    }

    fn event(&mut self, _at: At, _event: &Event) {}
}
