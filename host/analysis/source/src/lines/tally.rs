//! Gives each instruction to its line, and to the line of each inlined call that it is in.

use super::loops::SourceLoop;
use super::{FunctionLines, LineCounts, Located};
use crate::flow::{Flow, Loop};
use ptframe_images::{Declaration, Scope, SourceLine};
use ptframe_stacks::{Cost, FunctionName};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// An inlined call, or with `None` the real function.
type Call<'a> = Option<&'a Arc<Scope>>;

/// Some instructions whose passes are counted together: a line of a call, or all of one.
#[derive(Default)]
struct Group<'a> {
    counts: LineCounts,
    blocks: Vec<usize>,
    /// The loops in the calls that it makes.
    inner_loops: Vec<&'a Loop>,
    /// Whether an instruction has run that the compiler cannot have moved here from elsewhere.
    has_branched: bool,
}

#[derive(Default)]
struct CallGroups<'a> {
    call: Call<'a>,
    whole: Group<'a>,
    /// A line is known by its number and by the address of its file's name, which is quicker.
    lines: FxHashMap<(u32, *const u8), (&'a SourceLine, Group<'a>)>,
}

struct Tally<'a> {
    located: &'a Located<'a>,
    /// By the id of the scope.
    calls: FxHashMap<Option<u32>, CallGroups<'a>>,
}

pub(super) fn lines(located: &Located, within: Option<&str>) -> Vec<FunctionLines> {
    let flow = Flow::of(&located.instructions, located.function.start());
    let loops = flow.loops();
    let mut tally = Tally {
        located,
        calls: FxHashMap::default(),
    };
    tally.groups(None);
    let mut block_of = vec![None; located.instructions.len()];
    for (index, block) in flow.blocks.iter().enumerate() {
        block_of[block.instructions.clone()].fill(Some(index));
    }
    for (index, block) in block_of.into_iter().enumerate() {
        tally.add_instruction(index, block);
    }
    for found in &loops {
        tally.add_loop(found, SourceLoop::of(found, &flow, located));
    }

    let is_wanted = |call: Call| {
        let mut around = call.into_iter().flat_map(Scope::outwards);
        within
            .is_none_or(|name| around.any(|scope| scope.depth != 0 && scope.function.name == name))
    };
    let mut functions = BTreeMap::<(bool, FunctionName), FunctionLines>::new();
    for groups in tally.calls.into_values() {
        if is_wanted(groups.call) {
            let lines = groups.finish(located, &flow, &loops);
            let key = (lines.name.is_inlined, lines.name.clone());
            functions.entry(key).or_default().add(lines);
        }
    }
    let all_lines = functions.values_mut().flat_map(|it| it.lines.values_mut());
    for counts in all_lines {
        counts.branches.sort_by_key(|branch| branch.address);
        counts.loops.sort_by_key(|it| (it.trips, it.entries));
    }
    functions.into_values().collect()
}

fn inlined(scope: Option<&Arc<Scope>>) -> Call<'_> {
    scope.filter(|scope| scope.depth != 0)
}

impl<'a> Tally<'a> {
    fn groups(&mut self, call: Call<'a>) -> &mut CallGroups<'a> {
        let entry = self.calls.entry(call.map(|scope| scope.id));
        entry.or_insert_with(|| CallGroups {
            call,
            ..CallGroups::default()
        })
    }

    /// `block` is `None` if the instruction never ran.
    fn add_instruction(&mut self, index: usize, block: Option<usize>) {
        let located = self.located;
        let instruction = &located.instructions[index];
        let position = &located.positions[index];
        let mut call = inlined(position.scope.as_ref());
        let groups = self.groups(call);
        groups.whole.counts.own += instruction.cost;
        if let Some(line) = &position.line {
            let group = groups.line(line);
            group.counts.own += instruction.cost;
            group.counts.branches.extend(located.branch(index));
            group.has_branched |= block.is_some() && instruction.shows_position();
        }
        // An instruction without a line says nothing of where the program is.
        let block = position.line.as_ref().and(block);
        let mut line = position.line.as_ref();
        loop {
            let groups = self.groups(call);
            groups.whole.add(instruction.cost, block);
            if let Some(line) = line {
                groups.line(line).add(instruction.cost, block);
            }
            let Some(scope) = call else {
                return;
            };
            line = scope.call.as_ref();
            call = inlined(scope.parent.as_ref());
        }
    }

    fn add_loop(&mut self, found: &'a Loop, source: SourceLoop<'a>) {
        if let Some(line) = source.line {
            let counts = &mut self.groups(source.owner).line(line).counts;
            counts.loops.push(source.counts);
        }
        let mut call = source.owner;
        while let Some(scope) = call {
            self.groups(call).whole.inner_loops.push(found);
            call = inlined(scope.parent.as_ref());
            if let Some(line) = &scope.call {
                self.groups(call).line(line).inner_loops.push(found);
            }
        }
    }
}

impl<'a> CallGroups<'a> {
    fn line(&mut self, line: &'a SourceLine) -> &mut Group<'a> {
        let entry = self.lines.entry((line.line, line.file.as_ptr()));
        &mut entry.or_insert_with(|| (line, Group::default())).1
    }

    fn finish(self, located: &Located, flow: &Flow, loops: &[Loop]) -> FunctionLines {
        let whole = self.whole.finish(flow);
        let real = located.function.name();
        let mut function = FunctionLines {
            own: whole.own,
            total: whole.total,
            ..FunctionLines::default()
        };
        if let Some(scope) = self.call {
            function.name = FunctionName::new(&scope.function.name, &real.binary, true);
            function.declaration = Some(scope.function.clone());
            function.calls = whole.runs;
        } else {
            function.name = real.clone();
            function.declaration = declaration(located);
            function.calls = calls(located, flow, loops);
        }
        for (line, group) in self.lines.into_values() {
            let is_doubtful = !group.has_branched && group.counts.own == group.counts.total;
            let mut counts = group.finish(flow);
            if counts.runs != 0 && is_doubtful && !may_have_begun(line, located) {
                counts.runs = 0;
            }
            function.lines.entry(line.clone()).or_default().add(counts);
        }
        // As in gcov, the line that names a function runs with each call.
        if let Some(line) = function.first_line().cloned() {
            let named = LineCounts {
                runs: function.calls,
                ..LineCounts::default()
            };
            function.lines.entry(line).or_insert(named);
        }
        function
    }
}

/// Whether a statement of `line` may have begun in this function. An instruction can have a line
/// that never ran, if it was hoisted out of that, or only lies after it and has no line of its own.
fn may_have_begun(line: &SourceLine, located: &Located) -> bool {
    let ran = &located.function.instructions;
    let (Some(image), Some(first)) = (&located.function.image, ran.first()) else {
        return true;
    };
    let has_run = |address: &u64| {
        let found = ran.binary_search_by_key(address, |it| located.address(it.offset));
        found.is_ok()
    };
    let starts = image.statement_starts(first.offset, line);
    starts.is_empty() || starts.iter().any(has_run)
}

fn declaration(located: &Located) -> Option<Arc<Declaration>> {
    let scope = located.positions.iter().find_map(|it| it.scope.as_ref())?;
    Some(scope.outwards().last()?.function.clone())
}

/// How often a real function was entered at its start.
fn calls(located: &Located, flow: &Flow, loops: &[Loop]) -> u64 {
    let start = located.function.start();
    let offset_of =
        |block: usize| located.instructions[flow.blocks[block].instructions.start].offset;
    let Some(entry) = (0..flow.blocks.len()).find(|&block| Some(offset_of(block)) == start) else {
        return 0;
    };
    let repeats = loops.iter().find(|found| found.header == entry);
    let repeats = repeats.map_or(0, |found| found.repeats);
    flow.blocks[entry].count.saturating_sub(repeats)
}

impl Group<'_> {
    fn add(&mut self, cost: Cost, block: Option<usize>) {
        self.counts.total += cost;
        if self.blocks.last() != block.as_ref() {
            self.blocks.extend(block);
        }
    }

    fn finish(mut self, flow: &Flow) -> LineCounts {
        self.blocks.sort_unstable();
        self.blocks.dedup();
        self.counts.runs = flow.passes(&self.blocks, &self.inner_loops);
        self.counts
    }
}
