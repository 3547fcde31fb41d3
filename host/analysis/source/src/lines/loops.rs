//! Says which function of the source a loop belongs to, and to which line.

use super::{Located, LoopCounts};
use crate::flow::{Flow, Loop};
use ptframe_images::{Scope, SourceLine};
use std::sync::Arc;

/// A loop in the source.
pub(super) struct SourceLoop<'a> {
    /// The inlined call that it is in. `None` for the real function.
    pub owner: Option<&'a Arc<Scope>>,
    /// The line of its test, in that function.
    pub line: Option<&'a SourceLine>,
    pub counts: LoopCounts,
}

impl<'a> SourceLoop<'a> {
    pub fn of(found: &Loop, flow: &Flow, located: &'a Located) -> SourceLoop<'a> {
        let last_of = |block: usize| flow.blocks[block].instructions.end - 1;
        let tests_at_end = |&&latch: &&usize| located.instructions[last_of(latch)].is_conditional();
        let testing_latch = found.latches.iter().find(tests_at_end);
        let header_runs = flow.blocks[found.header].count;
        let counts = LoopCounts {
            entries: header_runs.saturating_sub(found.repeats),
            // A header that tests runs once more than the body.
            trips: testing_latch.map_or(found.repeats, |_| header_runs),
        };
        let owner = owner(found, flow, located);
        let test = last_of(testing_latch.copied().unwrap_or(found.header));
        let position = &located.positions[test];
        let depth = owner.map_or(0, |owner| owner.depth);
        let is_in_owner = |owner: &Arc<Scope>| position.scope.iter().any(|it| owner.contains(it));
        let line = if owner.is_none_or(is_in_owner) {
            position.line_at(depth)
        } else {
            None
        };
        SourceLoop {
            owner,
            line,
            counts,
        }
    }
}

/// The innermost inlined call that has all of a loop's conditions, and over three quarters of its
/// instructions. The conditions alone would give a Rust `for` to its iterator's `next`, and a few
/// instructions of any loop may have been made for a caller.
fn owner<'a>(found: &Loop, flow: &Flow, located: &'a Located) -> Option<&'a Arc<Scope>> {
    let blocks = found.body.iter().map(|&block| &flow.blocks[block]);
    let indexes = blocks
        .flat_map(|block| block.instructions.clone())
        .filter(|&index| located.positions[index].line.is_some());
    let scope_of = |index: usize| located.positions[index].scope.as_ref();
    let mut conditions = indexes
        .clone()
        .filter(|&index| located.instructions[index].is_conditional());
    let mut owner = scope_of(conditions.next()?)?;
    for index in conditions {
        let scope = scope_of(index)?;
        owner = owner.outwards().find(|outer| outer.contains(scope))?;
        if owner.depth == 0 {
            return None;
        }
    }
    let all = indexes.clone().count();
    let has_most = |outer: &&Arc<Scope>| {
        let scopes = indexes.clone().filter_map(scope_of);
        4 * scopes.filter(|scope| outer.contains(scope)).count() > 3 * all
    };
    let calls = owner.outwards();
    calls.take_while(|outer| outer.depth != 0).find(has_most)
}
