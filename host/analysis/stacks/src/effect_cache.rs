//! Remembers the effect of each edge, and the effects of each step.
//!
//! Most steps hold no call and no return, and cost one look-up here.

use crate::effect::{Action, Effect};
use crate::functions::Functions;
use ptframe_engine::{EdgeId, EdgeTable};
use ptframe_sdk::abi::token;
use ptframe_sdk::prefetch;

/// How many tokens ahead a step's summary is prefetched.
const SUMMARY_PREFETCH_DISTANCE: usize = 24;
/// How many tokens ahead its branches are. By then its summary has arrived.
const BRANCH_PREFETCH_DISTANCE: usize = 12;

/// A step, reduced to the branches in it that change a stack.
#[derive(Clone, Copy)]
pub(crate) struct StepSummary {
    /// The instructions after the last such branch.
    pub trailing_instructions: u32,
    /// The branches are `first..end` of [`EffectCache::branches`]. Both are 0 if there are none.
    first: u32,
    end: u32,
}

impl StepSummary {
    /// Stands for a step that has not run yet.
    const UNKNOWN: StepSummary = StepSummary {
        trailing_instructions: 0,
        first: 0,
        end: u32::MAX,
    };
}

/// A branch in a step that changes a stack.
#[derive(Clone, Copy)]
pub(crate) struct StackBranch {
    /// The instructions since the step's previous such branch, including this one.
    pub instructions: u32,
    pub effect: Effect,
}

/// It is filled in when a step first runs, and not when the table gets the step. So functions are
/// numbered alike however the worker threads were timed.
#[derive(Default)]
pub(crate) struct EffectCache {
    by_edge: Vec<Option<Effect>>,
    by_step: Vec<StepSummary>,
    branches: Vec<StackBranch>,
}

impl EffectCache {
    #[inline]
    pub fn of_edge(&mut self, id: EdgeId, table: &EdgeTable, functions: &mut Functions) -> &Effect {
        if id.0 as usize >= self.by_edge.len() {
            self.by_edge.resize(table.edges().len(), None);
        }
        self.by_edge[id.0 as usize].get_or_insert_with(|| Effect::of(table.edge(id), functions))
    }

    /// Starts to load what the coming steps will need.
    #[inline]
    pub fn prefetch(&self, tokens: &[u32]) {
        let Some(ahead) = tokens.first_chunk::<{ SUMMARY_PREFETCH_DISTANCE + 1 }>() else {
            return;
        };
        let step_or_0 = |word: u32| {
            if word & token::KIND == token::STEP {
                word as usize
            } else {
                0
            }
        };
        prefetch(&self.by_step, step_or_0(ahead[SUMMARY_PREFETCH_DISTANCE]));
        let near = self.by_step.get(step_or_0(ahead[BRANCH_PREFETCH_DISTANCE]));
        prefetch(
            &self.branches,
            near.map_or(0, |summary| summary.first as usize),
        );
    }

    /// The number of instructions in a step, if it is known to leave the stack alone.
    #[inline]
    pub fn instructions_if_no_effect(&self, step: u32) -> Option<u32> {
        let summary = self.by_step.get(step as usize)?;
        (summary.end == 0).then_some(summary.trailing_instructions)
    }

    #[inline]
    pub fn of_step(
        &mut self,
        step: u32,
        table: &EdgeTable,
        functions: &mut Functions,
    ) -> StepSummary {
        match self.by_step.get(step as usize) {
            Some(&summary) if summary.end != StepSummary::UNKNOWN.end => summary,
            _ => self.summarize(step, table, functions),
        }
    }

    #[inline]
    pub fn branches_of(&self, summary: StepSummary) -> &[StackBranch] {
        &self.branches[summary.first as usize..summary.end as usize]
    }

    #[cold]
    fn summarize(
        &mut self,
        step: u32,
        table: &EdgeTable,
        functions: &mut Functions,
    ) -> StepSummary {
        let first = self.branches.len() as u32;
        let mut instructions = 0;
        for &id in table.edges_of(table.step(step)) {
            instructions += table.edge(id).instructions;
            let effect = *self.of_edge(id, table, functions);
            if effect.action != Action::Nothing {
                self.branches.push(StackBranch {
                    instructions,
                    effect,
                });
                instructions = 0;
            }
        }
        let mut summary = StepSummary {
            trailing_instructions: instructions,
            first,
            end: self.branches.len() as u32,
        };
        if summary.first == summary.end {
            summary.first = 0;
            summary.end = 0;
        }
        let step_count = table.steps().len().max(self.by_step.len());
        self.by_step.resize(step_count, StepSummary::UNKNOWN);
        self.by_step[step as usize] = summary;
        summary
    }
}
