//! One thread's counting of steps.
//!
//! No thread reads another's steps here. So if the plugin allows it, each numbers its own, without a lock.

use crate::edge_table::lock;
use crate::interner::Interner;
use crate::services::{Batch, Sink};
use crate::{At, CountedPart, Counts, Decoding, Step, ThreadContextId, ThreadCount};
use ptframe_sdk::abi::token;
use ptframe_sdk::{Description, Event};
use rustc_hash::FxHashMap;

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

pub(crate) struct Counter<'a> {
    decoding: &'a Decoding<'a>,
    interner: Option<Interner>,
    tallies: Vec<Tally>,
    by_actor: FxHashMap<ThreadContextId, Totals>,
}

impl<'a> Counter<'a> {
    pub fn new(decoding: &'a Decoding<'a>) -> Self {
        let has_own_steps = decoding.description().flags & Description::STEPS_STAY_IN_WORKER != 0;
        let interner = has_own_steps.then(Interner::default);
        Counter {
            decoding,
            interner,
            tallies: Vec::new(),
            by_actor: FxHashMap::default(),
        }
    }

    fn learn_new_steps(&mut self) {
        let (filter, mut shared) = (&self.decoding.settings().filter, None);
        let edge_table = &self
            .interner
            .as_ref()
            .unwrap_or_else(|| shared.insert(lock(&self.decoding.interner)))
            .edge_table;
        let size = |instructions: u32, branches: u8| {
            u64::from(instructions) << BRANCH_BITS | u64::from(branches)
        };
        let shown_size = |step: &Step| match filter.levels.is_empty() {
            true => size(step.instructions, step.whole_branches),
            false => (edge_table
                .edges_of(step)
                .iter()
                .map(|&id| edge_table.edge(id)))
            .filter(|edge| filter.shows_level(edge.level))
            .map(|edge| size(edge.instructions, Counts::is_whole_branch(edge).into()))
            .sum(),
        };
        self.tallies
            .extend(edge_table.steps_from(self.tallies.len()).map(|step| Tally {
                runs: 0,
                size: shown_size(step),
            }));
    }

    pub fn finish(self) -> CountedPart {
        let mut shared = lock(&self.decoding.interner);
        let ran = self
            .by_actor
            .iter()
            .filter(|(_, totals)| totals.instructions != 0 || totals.taken_branches != 0);
        let threads = ran
            .map(
                |(
                    &id,
                    &Totals {
                        instructions,
                        taken_branches,
                        ..
                    },
                )| ThreadCount {
                    actor: shared.edge_table.actor(id).clone(),
                    instructions,
                    taken_branches,
                },
            )
            .collect();
        let edge_table = match self.interner {
            Some(own) => {
                shared.seen.absorb(own.seen);
                own.edge_table
            }
            None => shared.edge_table.clone(),
        };
        drop(shared);
        let mut runs = vec![0; edge_table.edges().len()];
        for (step, tally) in edge_table
            .steps()
            .zip(&self.tallies)
            .filter(|(_, tally)| tally.runs != 0)
        {
            edge_table
                .edges_of(step)
                .iter()
                .for_each(|id| runs[id.0 as usize] += tally.runs);
        }
        let filter = &self.decoding.settings().filter;
        edge_table
            .edges()
            .zip(&mut runs)
            .filter(|(edge, _)| !filter.shows_level(edge.level))
            .for_each(|(_, runs)| *runs = 0);
        CountedPart {
            edge_table,
            runs,
            threads,
        }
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
        let totals = self
            .by_actor
            .entry(batch.at.actor)
            .or_insert_with(|| Totals {
                shown: filter.shows_actor(
                    lock(&self.decoding.interner)
                        .edge_table
                        .actor(batch.at.actor),
                ),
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

    fn own_interner(&mut self) -> Option<&mut Interner> {
        self.interner.as_mut()
    }
}
