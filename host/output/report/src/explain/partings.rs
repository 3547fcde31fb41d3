//! Picks the branches that tell two calls apart, and describes them.

use super::walk::{Contexts, Walked, Way};
use crate::json::hexadecimal;
use crate::source::merge_targets;
use crate::{BranchTarget, FunctionName};
use ptframe_engine::Decoding;
use ptframe_images::Position;
use ptframe_sdk::{Edge, branch};
use ptframe_session::SpaceId;
use ptframe_source::SourceFiles;
use ptframe_stacks::Functions;
use serde::Serialize;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A detour is the cause if it has one in this many of the extra instructions.
const MIN_SHARE_OF_DETOUR: u64 = 4;

/// A branch that went different ways in the two calls.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Parting {
    /// The function of the source that it is in.
    pub function: FunctionName,
    /// Its address, as `objdump` shows it.
    #[serde(serialize_with = "hexadecimal")]
    pub address: u64,
    /// The path that DWARF has for its file.
    pub file: Option<String>,
    /// Its line.
    pub line: Option<u32>,
    /// The text of that line, if the file was found.
    pub source: Option<String>,
    /// How many instructions the slow call had run when it first went this way.
    pub after_instructions: u64,
    /// How it went in the slow call.
    pub slow: Ways,
    /// How it went in the typical call.
    pub typical: Ways,
    /// The instructions that it led to, before the slow call was back in code that both ran.
    pub detour_instructions: u64,
    /// The function that most of those ran in or under, unless that is the branch's own.
    pub leads_to: Option<String>,
}

/// How a branch went in one call.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Ways {
    /// How often it branched.
    pub taken: u64,
    /// How often execution went on after it instead.
    pub not_taken: u64,
    /// Where an indirect branch went, the most frequent first.
    pub targets: Vec<BranchTarget>,
}

pub(super) struct Comparison<'a> {
    pub decoding: &'a Decoding<'a>,
    pub functions: RefCell<Functions<'a>>,
    pub contexts: &'a Contexts,
    pub slow: &'a Walked,
    pub typical: &'a Walked,
}

impl Comparison<'_> {
    pub fn first_parting(&self, sources: &mut SourceFiles) -> Option<Parting> {
        let (index, after) = self.slow.first_parting?;
        let mut parting = self.describe(&self.slow.ways[index as usize], sources);
        parting.after_instructions = after;
        Some(parting)
    }

    /// The start of the largest detour. Without one that matters, the same code ran more often, and
    /// the cause is the outermost loop that went round more often too.
    pub fn cause(&self, sources: &mut SourceFiles) -> Option<Parting> {
        let slow = self.slow.executed.total().instructions;
        let typical = self.typical.executed.total().instructions;
        let extra = slow.checked_sub(typical).filter(|&extra| extra != 0)?;
        let ways = self.slow.ways.iter();
        let largest = ways.clone().min_by_key(|way| Reverse(detour_size(way)))?;
        if detour_size(largest).saturating_mul(MIN_SHARE_OF_DETOUR) >= extra {
            return Some(self.describe(largest, sources));
        }
        // A way explains the growth if it has grown at least half as much as the whole call.
        let explains = |way: &&Way| {
            let before = same_branch(self.typical, way).find(|it| it.target == way.target);
            let before = before.map_or(0, |before| before.count);
            let growth = u128::from(way.count.saturating_sub(before));
            same_branch(self.slow, way).count() > 1
                && same_branch(self.typical, way).next().is_some()
                && growth != 0
                && 2 * growth * u128::from(typical) >= u128::from(extra) * u128::from(before)
        };
        // The test of a loop leaves it as seldom as the loop is entered.
        let outermost = ways.filter(explains).min_by_key(|way| {
            let rarest = same_branch(self.slow, way).map(|it| it.count).min();
            let depth = self.contexts.depth(way.site.context);
            (depth, rarest, Reverse(way.count))
        });
        Some(self.describe(outermost?, sources))
    }

    fn describe(&self, way: &Way, sources: &mut SourceFiles) -> Parting {
        let space = SpaceId(way.edge.space);
        let location = self.decoding.session().locate(space, way.edge.source());
        let image = location.image.map(|(_, image)| image);
        let position = location.position();
        let function = self
            .functions
            .borrow_mut()
            .name_at(space, location.address, true);
        let line = position.line.as_ref();
        Parting {
            function,
            address: image.map_or(location.offset, |it| it.linked_address(location.offset)),
            file: line.map(|line| line.file.to_string()),
            line: line.map(|line| line.line),
            source: line.and_then(|line| sources.line(image, line)),
            after_instructions: way.first_after,
            slow: self.ways(self.slow, way),
            typical: self.typical_ways(way),
            detour_instructions: detour_size(way),
            leads_to: self.leads_to(way, &position),
        }
    }

    /// If the typical call ran another copy of the test, that may be the other way round. It is
    /// then told in the sense of the slow call's copy.
    fn typical_ways(&self, way: &Way) -> Ways {
        let mut ways = self.ways(self.typical, way);
        if ways.taken + ways.not_taken == 0 && way.edge.flags & branch::CONDITIONAL != 0 {
            let runs = self.typical.ways_of(way.site).map(|it| it.count).sum();
            if way.edge.is_taken() {
                ways.not_taken = runs;
            } else {
                ways.taken = runs;
            }
        }
        ways
    }

    fn ways(&self, call: &Walked, way: &Way) -> Ways {
        let mut ways = Ways::default();
        for Way { edge, count, .. } in same_branch(call, way) {
            if !edge.is_taken() {
                ways.not_taken += count;
                continue;
            }
            ways.taken += count;
            if edge.flags & branch::CONDITIONAL == 0 {
                let function = self.function_at(edge.target_space, edge.target);
                let is_local = function == self.function_at(edge.space, edge.source());
                let line = if is_local {
                    self.position(edge.target_space, edge.target).line
                } else {
                    None
                };
                ways.targets.push(BranchTarget {
                    function: function.name,
                    line: line.map(|line| line.line),
                    count: *count,
                });
            }
        }
        merge_targets(&mut ways.targets);
        ways
    }

    fn leads_to(&self, way: &Way, branch: &Position) -> Option<String> {
        let mut by_function = BTreeMap::<Option<String>, u64>::new();
        for (edge, instructions) in way.detours.values() {
            *by_function
                .entry(self.callee(edge, way, branch))
                .or_default() += instructions;
        }
        let most = by_function.into_iter().max_by_key(|&(_, size)| size)?;
        most.0
    }

    /// The outermost function that an edge of a detour runs in or calls, and that the detour's
    /// branch is not in.
    fn callee(&self, edge: &Edge, way: &Way, branch: &Position) -> Option<String> {
        let function = self.function_at(edge.space, edge.source());
        if function != self.function_at(way.edge.space, way.edge.source()) {
            return Some(function.name);
        }
        let position = self.position(edge.space, edge.source());
        let mut calls = position.inlined_calls().into_iter();
        let new = calls.find(|call| !branch.scope.iter().any(|scope| call.contains(scope)));
        if let Some(call) = new {
            return Some(call.function.name.clone());
        }
        let is_call = edge.is_taken() && edge.flags & branch::CALL != 0;
        is_call.then(|| self.function_at(edge.target_space, edge.target).name)
    }

    fn function_at(&self, space: u32, address: u64) -> FunctionName {
        self.functions
            .borrow_mut()
            .name_at(SpaceId(space), address, false)
    }

    fn position(&self, space: u32, address: u64) -> Position {
        self.decoding
            .session()
            .locate(SpaceId(space), address)
            .position()
    }
}

/// The ways that a call has gone from the same instruction as `way`.
fn same_branch<'a>(call: &'a Walked, way: &'a Way) -> impl Iterator<Item = &'a Way> {
    call.ways_of(way.site)
        .filter(|other| other.source == way.source)
}

fn detour_size(way: &Way) -> u64 {
    way.detours.values().map(|(_, size)| size).sum()
}
