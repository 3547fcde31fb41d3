//! The counts of each line, in a function and in all that is inlined into it.

mod loops;
mod tally;

use crate::executed::{ExecutedFunction, Instruction, Taken};
use ptframe_images::{Declaration, Position, SourceLine};
use ptframe_stacks::{Cost, FunctionName};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The instructions of a real function, with their places in the source.
pub struct Located<'a> {
    /// The function.
    pub function: &'a ExecutedFunction,
    /// Its instructions, by their offsets.
    pub instructions: Vec<Instruction>,
    /// The position of each.
    pub positions: Vec<Position>,
}

/// A function of the source: a real one, or the inlined calls of one.
#[derive(Clone, Default)]
pub struct FunctionLines {
    /// Its name.
    pub name: FunctionName,
    /// What DWARF says of it.
    pub declaration: Option<Arc<Declaration>>,
    /// How often it was entered.
    pub calls: u64,
    /// The cost of its own instructions, with or without lines.
    pub own: Cost,
    /// The same with all that is inlined into it.
    pub total: Cost,
    /// Its lines that have code.
    pub lines: BTreeMap<SourceLine, LineCounts>,
}

/// What one line has done.
#[derive(Clone, Default)]
pub struct LineCounts {
    /// How often execution passed through it.
    pub runs: u64,
    /// The cost of its own instructions.
    pub own: Cost,
    /// The same with the inlined calls that it makes.
    pub total: Cost,
    /// Its conditional and its indirect branches.
    pub branches: Vec<BranchCounts>,
    /// The loops that it closes.
    pub loops: Vec<LoopCounts>,
}

/// A conditional or an indirect branch.
#[derive(Clone)]
pub struct BranchCounts {
    /// The address that its file is linked at.
    pub address: u64,
    /// The branch, and where it went.
    pub instruction: Instruction,
    /// For each place that it went to, the line there if that is in the same function.
    pub target_lines: Vec<Option<SourceLine>>,
}

/// A loop that has gone round.
#[derive(Clone, Copy)]
pub struct LoopCounts {
    /// How often it was started.
    pub entries: u64,
    /// How often its body ran.
    pub trips: u64,
}

impl<'a> Located<'a> {
    /// Looks up the instructions that ran, or those that [`Code`](crate::Code) has given.
    pub fn new(function: &'a ExecutedFunction, instructions: Vec<Instruction>) -> Located<'a> {
        let position = |instruction: &Instruction| match &function.image {
            Some(image) => image.position(instruction.offset),
            None => Position::default(),
        };
        Located {
            function,
            positions: instructions.iter().map(position).collect(),
            instructions,
        }
    }

    /// The real function, and then each that is inlined into it. With `within`, only the inlined
    /// calls of that function, and what is inlined into those.
    pub fn lines(&self, within: Option<&str>) -> Vec<FunctionLines> {
        tally::lines(self, within)
    }

    /// The counts of the instruction at `index`, if it is a conditional or an indirect branch.
    pub fn branch(&self, index: usize) -> Option<BranchCounts> {
        let instruction = &self.instructions[index];
        if !instruction.is_conditional() && !instruction.is_indirect {
            return None;
        }
        let depth = self.positions[index]
            .scope
            .as_ref()
            .map_or(0, |it| it.depth);
        let is_switch = instruction.is_indirect && !instruction.is_call();
        let line_of = |taken: &Taken| {
            if !is_switch || !taken.is_local {
                return None;
            }
            let found = self
                .instructions
                .binary_search_by_key(&taken.offset, |it| it.offset);
            self.positions[found.ok()?].line_at(depth).cloned()
        };
        Some(BranchCounts {
            address: self.address(instruction.offset),
            instruction: instruction.clone(),
            target_lines: instruction.taken.iter().map(line_of).collect(),
        })
    }

    /// The address that the instruction at `offset` is linked at.
    pub fn address(&self, offset: u64) -> u64 {
        let image = self.function.image.as_ref();
        image.map_or(offset, |image| image.linked_address(offset))
    }

    /// The name of the innermost function at a position.
    pub fn name_at(&self, position: &Position) -> FunctionName {
        let real = self.function.name();
        match &position.scope {
            Some(scope) if scope.depth != 0 => {
                FunctionName::new(&scope.function.name, &real.binary, true)
            }
            _ => real.clone(),
        }
    }
}

impl FunctionLines {
    /// Where its definition starts.
    pub fn first_line(&self) -> Option<&SourceLine> {
        self.declaration.as_ref()?.line.as_ref()
    }

    /// Adds another copy of the function.
    pub fn add(&mut self, other: FunctionLines) {
        self.name = other.name;
        self.declaration = self.declaration.take().or(other.declaration);
        self.calls += other.calls;
        self.own += other.own;
        self.total += other.total;
        for (line, counts) in other.lines {
            self.lines.entry(line).or_default().add(counts);
        }
    }
}

impl LineCounts {
    /// Adds another copy of the line.
    pub fn add(&mut self, other: LineCounts) {
        self.runs += other.runs;
        self.own += other.own;
        self.total += other.total;
        self.branches.extend(other.branches);
        self.loops.extend(other.loops);
    }
}
