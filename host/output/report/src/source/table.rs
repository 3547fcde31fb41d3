//! Flat tables: the cost of each line, file or binary, and the counts of each branch.

use super::listing::{Branch, time_of};
use super::{by_name, lines_of};
use crate::{Cost, FunctionName, Weight};
use ptframe_images::SourceLine;
use ptframe_source::{Code, Executed, ExecutedFunction, Located, SourceFiles};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What a row of a [`SourceTable`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum By {
    /// A line of source. Code without lines has a row for each function.
    Line,
    /// A source file. Code without lines has a row for each binary.
    File,
    /// A program, a library or a kernel.
    Binary,
    /// A conditional or an indirect branch.
    Branch,
}

/// Where instructions and time went. The rows add up to the total, unless they are branches.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SourceTable {
    /// All that were counted.
    pub instructions: u64,
    /// Their time, if that was asked for.
    pub time_ns: Option<u64>,
    /// Whether the counts of instructions are counts of samples, as with Arm's SPE.
    pub sampled: bool,
    /// The number of places at which trace is missing.
    pub gaps: u64,
    /// What the rows stand for.
    pub by: By,
    /// How many further rows there are, beyond a limit.
    pub left_out: usize,
    /// The most costly first.
    pub rows: Vec<SourceRow>,
}

/// A line, a file, a binary or a branch.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SourceRow {
    /// The binary that it is in.
    pub binary: String,
    /// The path that DWARF has for its file.
    pub file: Option<String>,
    /// The number of its line. In inlined code, that is the innermost function's.
    pub line: Option<u32>,
    /// The function in which the line cost most.
    pub function: Option<String>,
    /// How often execution passed through the line or the branch.
    pub runs: Option<u64>,
    /// Its own instructions.
    pub instructions: u64,
    /// Their time, if that was asked for.
    pub time_ns: Option<u64>,
    /// With inlined frames, a line's instructions and those of the inlined calls that it makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_instructions: Option<u64>,
    /// The branch's counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<Branch>,
    /// The text of the line, if the file was found.
    pub source: Option<String>,
}

/// What tells rows apart.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    binary: &'a str,
    file: Option<Arc<str>>,
    line: Option<u32>,
    /// Only for code without lines.
    function: Option<&'a str>,
    address: Option<u64>,
}

#[derive(Default)]
struct Sum<'a> {
    own: Cost,
    total: Cost,
    runs: u64,
    /// The function with the most instructions in it, after their number.
    function: Option<(u64, String)>,
    branch: Option<Branch>,
    /// The last real function that has added to it.
    real: Option<&'a ExecutedFunction>,
}

impl SourceTable {
    /// With `inline`, lines that only make inlined calls are listed too, and order goes by totals.
    pub(crate) fn of(
        executed: &Executed,
        by: By,
        weight: Weight,
        inline: bool,
        limit: usize,
        code: &mut Code,
        sources: &mut SourceFiles,
    ) -> SourceTable {
        let mut sums = Sums(BTreeMap::new());
        for function in by_name(executed) {
            match by {
                By::Binary => sums.of(function, Key::default()).own += function.cost(),
                By::Line | By::File => sums.add_lines(function, by),
                By::Branch => sums.add_branches(function, code),
            }
        }
        let has_totals = inline && by == By::Line;
        let cost = |sum: &Sum| if has_totals { sum.total } else { sum.own };
        let mut sums = Vec::from_iter(sums.0);
        sums.retain(|(_, sum)| cost(sum).instructions != 0);
        sums.sort_by_key(|(_, sum)| Reverse((cost(sum).by(weight), sum.own.instructions)));
        let left_out = sums.split_off(limit.min(sums.len())).len();
        let row = |(key, sum): (Key, Sum)| {
            let line = key.file.clone().zip(key.line);
            let line = line.map(|(file, line)| SourceLine { file, line });
            let has_runs = !executed.is_sampled && (line.is_some() || by == By::Branch);
            if let Some(real) = sum.real
                && key.file.is_none()
                && by != By::Binary
            {
                sources.note_if_without_lines(real);
            }
            let image = sum.real.and_then(|real| real.image.as_deref());
            SourceRow {
                binary: key.binary.into(),
                file: key.file.as_deref().map(String::from),
                line: key.line,
                function: sum.function.map(|(_, name)| name),
                runs: has_runs.then_some(sum.runs),
                instructions: sum.own.instructions,
                time_ns: time_of(sum.own, executed),
                total_instructions: has_totals.then_some(sum.total.instructions),
                branch: sum.branch,
                source: line.and_then(|line| sources.line(image, &line)),
            }
        };
        let total = executed.total();
        SourceTable {
            instructions: total.instructions,
            time_ns: time_of(total, executed),
            sampled: executed.is_sampled,
            gaps: executed.gaps,
            by,
            left_out,
            rows: sums.into_iter().map(row).collect(),
        }
    }
}

struct Sums<'a>(BTreeMap<Key<'a>, Sum<'a>>);

impl<'a> Sums<'a> {
    /// The sum for `key` in a function's binary.
    fn of(&mut self, function: &'a ExecutedFunction, mut key: Key<'a>) -> &mut Sum<'a> {
        key.binary = &function.name().binary;
        let sum = self.0.entry(key).or_default();
        sum.real = Some(function);
        sum
    }

    fn add_lines(&mut self, function: &'a ExecutedFunction, by: By) {
        let mut without_line = function.cost();
        for lines in lines_of(function) {
            for (line, counts) in &lines.lines {
                let key = Key {
                    file: Some(line.file.clone()),
                    line: (by == By::Line).then_some(line.line),
                    ..Key::default()
                };
                let sum = self.of(function, key);
                sum.own += counts.own;
                sum.total += counts.total;
                sum.runs += counts.runs;
                if by == By::Line {
                    sum.offer_function(&lines.name, counts.total);
                }
                without_line = without_line - counts.own;
            }
        }
        let key = Key {
            function: (by == By::Line).then_some(&function.name().name),
            ..Key::default()
        };
        if without_line.instructions == 0 {
            return;
        }
        let sum = self.of(function, key);
        sum.own += without_line;
        sum.total += without_line;
        if by == By::Line {
            sum.offer_function(function.name(), without_line);
        }
    }

    fn add_branches(&mut self, function: &'a ExecutedFunction, code: &mut Code) {
        let located = Located::new(function, code.instructions_that_ran(function));
        for (index, position) in located.positions.iter().enumerate() {
            let Some(branch) = located.branch(index) else {
                continue;
            };
            let key = Key {
                file: position.line.as_ref().map(|line| line.file.clone()),
                line: position.line.as_ref().map(|line| line.line),
                address: Some(branch.address),
                function: Some(&function.name().name),
                ..Key::default()
            };
            let sum = self.of(function, key);
            sum.own += branch.instruction.cost;
            sum.runs += branch.instruction.count();
            sum.offer_function(&located.name_at(position), branch.instruction.cost);
            sum.branch = Some(Branch::of(&branch));
        }
    }
}

impl Sum<'_> {
    fn offer_function(&mut self, name: &FunctionName, cost: Cost) {
        let known = self.function.as_ref();
        if known.is_none_or(|&(most, _)| most < cost.instructions) {
            self.function = Some((cost.instructions, name.name.clone()));
        }
    }
}
