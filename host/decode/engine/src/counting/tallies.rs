//! One worker's counts of steps and threads.

use super::counts::{Amount, CountedPart, ThreadCount};
use super::samples::SampleTallies;
use crate::decoding::Decoding;
use crate::table::{EdgeId, EdgeTable, Step, is_whole_branch};
use crate::thread_context::ThreadContextId;
use ptframe_sdk::Sample;
use rustc_hash::FxHashMap;

/// The low bits of a [`Tally::size`], which count taken branches.
const BRANCH_BITS: u32 = 20;

/// A step's count beside its size, so that counting it touches one cache line.
struct Tally {
    runs: u64,
    /// Instructions and taken branches in one word, so that one addition sums both over a batch.
    size: u64,
}

#[derive(Default)]
pub(super) struct Tallies {
    by_step: Vec<Tally>,
    by_thread: FxHashMap<ThreadContextId, Amount>,
    corrections: FxHashMap<EdgeId, i64>,
    samples: SampleTallies,
}

impl Tallies {
    pub fn known_steps(&self) -> usize {
        self.by_step.len()
    }

    /// How often each step has run.
    pub fn runs(&self) -> impl Iterator<Item = u64> {
        self.by_step.iter().map(|tally| tally.runs)
    }

    /// Makes room for the steps that `table` has gained.
    pub fn learn_steps(&mut self, table: &EdgeTable, filters_edges: bool) {
        let tally = |step: &Step| {
            let size = if filters_edges {
                selected_size(table, step)
            } else {
                packed_size(step.instructions, step.whole_branches)
            };
            Tally { runs: 0, size }
        };
        self.by_step
            .extend(table.steps_from(self.by_step.len()).map(tally));
    }

    /// Counts the steps of at most one batch of tokens.
    #[inline]
    pub fn add(&mut self, thread: ThreadContextId, tokens: &[u32]) {
        let mut size = 0;
        for &word in tokens {
            // Tokens other than steps are beyond the list's end, so the bounds check skips them.
            if let Some(tally) = self.by_step.get_mut(word as usize) {
                tally.runs += 1;
                size += tally.size;
            }
        }
        *self.by_thread.entry(thread).or_default() += Amount {
            instructions: size >> BRANCH_BITS,
            taken_branches: size & ((1 << BRANCH_BITS) - 1),
            samples: 0,
        };
    }

    /// Counts samples of the plugin's own, whose thread and times are selected.
    pub fn add_samples(
        &mut self,
        decoding: &Decoding,
        thread: ThreadContextId,
        samples: &[Sample],
    ) {
        let selected = samples
            .iter()
            .filter(|sample| self.samples.add(decoding, sample));
        self.by_thread.entry(thread).or_default().samples += selected.count() as u64;
    }

    /// Adds instructions of one run of an edge, or takes away some that have been counted.
    pub fn correct(&mut self, thread: ThreadContextId, edge: EdgeId, instructions: i64) {
        *self.corrections.entry(edge).or_default() += instructions;
        let amount = self.by_thread.entry(thread).or_default();
        amount.instructions = amount.instructions.wrapping_add_signed(instructions);
    }

    /// `table` is the one that numbered the steps.
    pub fn finish(self, decoding: &Decoding, table: EdgeTable) -> CountedPart {
        let mut runs = vec![0; table.edges().len()];
        for (step, tally) in table.steps().zip(&self.by_step) {
            if tally.runs != 0 {
                for id in table.edges_of(step) {
                    runs[id.0 as usize] += tally.runs;
                }
            }
        }
        let threads = decoding.with_table(|shared| {
            let ran = self
                .by_thread
                .iter()
                .filter(|(_, amount)| **amount != Amount::default());
            ran.map(|(&id, &amount)| ThreadCount {
                thread: shared.thread(id).clone(),
                amount,
            })
            .collect()
        });
        CountedPart {
            table,
            runs,
            corrections: self.corrections,
            threads,
            samples: self.samples.finish(),
        }
    }
}

fn packed_size(instructions: u32, taken_branches: u8) -> u64 {
    u64::from(instructions) << BRANCH_BITS | u64::from(taken_branches)
}

fn selected_size(table: &EdgeTable, step: &Step) -> u64 {
    let size_of_edge = |&id: &EdgeId| {
        let edge = table.edge(id);
        let selection = table.edge_selection(id);
        let instructions = if selection.run { edge.instructions } else { 0 };
        packed_size(
            instructions,
            (selection.branch && is_whole_branch(edge)).into(),
        )
    };
    table.edges_of(step).iter().map(size_of_edge).sum()
}
