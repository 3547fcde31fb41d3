//! The lines of one function, with their text and their counts.

use crate::json::hexadecimal;
use crate::{Cost, FunctionName};
use ptframe_images::{Image, SourceLine};
use ptframe_source::{BranchCounts, Executed, FunctionLines, LineCounts, SourceFiles};
use serde::Serialize;
use std::cmp::Reverse;

/// More lines without code than this are not shown between two that have some.
const MAX_LINES_BETWEEN: u32 = 8;

/// The lines of one function of the source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The function.
    #[serde(flatten)]
    pub function: FunctionName,
    /// How often it was entered. Samples do not tell.
    pub calls: Option<u64>,
    /// Its own instructions.
    pub instructions: u64,
    /// The same with those of the functions that are inlined into it.
    pub total_instructions: u64,
    /// The lines that have code, whether or not that ran. Those of its own file come first.
    pub lines: Vec<AnnotatedLine>,
}

/// A line that has code.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AnnotatedLine {
    /// The path that DWARF has for its file.
    pub file: String,
    /// Its number, from 1.
    pub line: u32,
    /// Its text, if the file was found.
    pub source: Option<String>,
    /// How often execution passed through it. Samples do not tell.
    pub runs: Option<u64>,
    /// Its own instructions.
    pub instructions: u64,
    /// The same with those of the inlined calls that it makes.
    pub total_instructions: u64,
    /// The time of all those, if time was asked for.
    pub total_time_ns: Option<u64>,
    /// Its conditional and its indirect branches.
    pub branches: Vec<Branch>,
    /// The loops whose test it is.
    pub loops: Vec<Loop>,
    /// The text of the lines since the one before, if they are few.
    #[serde(skip)]
    pub(crate) lines_before: Vec<String>,
}

/// A conditional or an indirect branch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Branch {
    /// Its address, as `objdump` shows it.
    #[serde(serialize_with = "hexadecimal")]
    pub address: u64,
    /// `conditional`, `indirect call` or `indirect jump`.
    pub kind: &'static str,
    /// How often it branched. The compiler decides whether that means "true" in the source.
    pub taken: u64,
    /// How often execution went on after it instead.
    pub not_taken: u64,
    /// Where an indirect branch went, the most frequent first.
    pub targets: Vec<BranchTarget>,
}

/// A place that an indirect branch has gone to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BranchTarget {
    /// The function there.
    pub function: String,
    /// The line, if that is the branch's own function.
    pub line: Option<u32>,
    /// How often.
    pub count: u64,
}

/// A loop that has gone round.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Loop {
    /// How often it was started.
    pub entries: u64,
    /// How often its body ran. One trip of an unrolled loop stands for several in the source.
    pub trips: u64,
}

impl Listing {
    pub(crate) fn of(
        function: FunctionLines,
        image: Option<&Image>,
        executed: &Executed,
        sources: &mut SourceFiles,
    ) -> Listing {
        let own_file = function.first_line().map(|line| line.file.clone());
        let mut lines = Vec::from_iter(function.lines);
        lines.sort_by_key(|(line, _)| Some(&line.file) != own_file.as_ref());
        let mut previous: Option<SourceLine> = None;
        let mut annotated = Vec::new();
        for (line, counts) in lines {
            let text = sources.get(image, &line.file);
            let text_of = |number| Some(text.as_ref()?.line(number)?.to_owned());
            let mut entry = AnnotatedLine::of(&line, &counts, executed);
            entry.source = text_of(line.line);
            if let Some(previous) = previous.filter(|previous| previous.file == line.file)
                && line.line - previous.line <= MAX_LINES_BETWEEN + 1
            {
                let between: Option<_> = (previous.line + 1..line.line).map(text_of).collect();
                entry.lines_before = between.unwrap_or_default();
            }
            annotated.push(entry);
            previous = Some(line);
        }
        Listing {
            function: function.name,
            calls: (!executed.is_sampled).then_some(function.calls),
            instructions: function.own.instructions,
            total_instructions: function.total.instructions,
            lines: annotated,
        }
    }

    /// Whether the text of any line was found.
    pub(crate) fn has_source(&self) -> bool {
        self.lines.iter().any(|line| line.source.is_some())
    }
}

impl AnnotatedLine {
    fn of(line: &SourceLine, counts: &LineCounts, executed: &Executed) -> AnnotatedLine {
        let mut annotated = AnnotatedLine {
            file: line.file.to_string(),
            line: line.line,
            source: None,
            runs: None,
            instructions: counts.own.instructions,
            total_instructions: counts.total.instructions,
            total_time_ns: time_of(counts.total, executed),
            branches: Vec::new(),
            loops: Vec::new(),
            lines_before: Vec::new(),
        };
        if !executed.is_sampled {
            annotated.runs = Some(counts.runs);
            annotated.branches = counts.branches.iter().map(Branch::of).collect();
            annotated.loops.extend(counts.loops.iter().map(|it| Loop {
                entries: it.entries,
                trips: it.trips,
            }));
        }
        annotated
    }
}

/// The time of a cost, if the counts have times.
pub(crate) fn time_of(cost: Cost, executed: &Executed) -> Option<u64> {
    executed.is_timed.then_some(cost.nanoseconds)
}

impl Branch {
    pub(crate) fn of(counts: &BranchCounts) -> Branch {
        let instruction = &counts.instruction;
        let mut branch = Branch {
            address: counts.address,
            kind: "conditional",
            taken: instruction.times_taken(),
            not_taken: instruction
                .count()
                .saturating_sub(instruction.times_taken()),
            targets: Vec::new(),
        };
        if !instruction.is_indirect {
            return branch;
        }
        branch.kind = if instruction.is_call() {
            "indirect call"
        } else {
            "indirect jump"
        };
        let places = instruction.taken.iter().zip(&counts.target_lines);
        branch
            .targets
            .extend(places.map(|(taken, line)| BranchTarget {
                function: taken.function.name.clone(),
                line: line.as_ref().map(|line| line.line),
                count: taken.count,
            }));
        merge_targets(&mut branch.targets);
        branch
    }
}

/// Adds up the targets that look alike, and puts the most frequent first.
pub(crate) fn merge_targets(targets: &mut Vec<BranchTarget>) {
    targets.sort_by(|a, b| (&a.function, a.line).cmp(&(&b.function, b.line)));
    targets.dedup_by(|next, kept| {
        let is_same = next.function == kept.function && next.line == kept.line;
        kept.count += if is_same { next.count } else { 0 };
        is_same
    });
    targets.sort_by_key(|target| Reverse(target.count));
}
