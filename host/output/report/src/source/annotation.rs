//! Functions with their source and their assembly, and the counts of both.

use super::listing::{Branch, Listing, time_of};
use super::{by_name, inlined_into};
use crate::json::hexadecimal;
use crate::{Cost, FunctionName};
use ptframe_images::{Image, Position};
use ptframe_sdk::Syntax;
use ptframe_source::{Code, Executed, ExecutedFunction, FunctionLines, Located, SourceFiles};
use ptframe_stacks::Target;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What an [`Annotation`] holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AnnotationOptions {
    /// How many of the hottest functions, if none is named. The default is 3.
    pub functions: usize,
    /// Whether to disassemble. A function whose source is missing is disassembled in any case.
    pub assembly: bool,
    /// Whether x86 code is in Intel's syntax.
    pub intel_syntax: bool,
}

impl Default for AnnotationOptions {
    fn default() -> Self {
        AnnotationOptions {
            functions: 3,
            assembly: false,
            intel_syntax: false,
        }
    }
}

/// The source of some functions, with how often each line and each branch ran.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Annotation {
    /// All that were counted, in any function.
    pub instructions: u64,
    /// Their time, if that was asked for.
    pub time_ns: Option<u64>,
    /// Whether the counts of instructions are counts of samples, as with Arm's SPE.
    pub sampled: bool,
    /// The number of places at which trace is missing.
    pub gaps: u64,
    /// The hottest first.
    pub functions: Vec<AnnotatedFunction>,
}

/// One function. Copies of it that have one name are added up.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AnnotatedFunction {
    /// The function.
    #[serde(flatten)]
    pub function: FunctionName,
    /// Its instructions, with those that are inlined into it.
    pub instructions: u64,
    /// Their time, if that was asked for.
    pub time_ns: Option<u64>,
    /// Its own lines, and then those of each function that is inlined into it, the hottest first.
    pub listings: Vec<Listing>,
    /// Its instructions, if they were asked for or its source is missing.
    pub assembly: Vec<AnnotatedInstruction>,
}

/// One instruction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AnnotatedInstruction {
    /// Its address, as `objdump` shows it.
    #[serde(serialize_with = "hexadecimal")]
    pub address: u64,
    /// Its disassembly, if the plugin has one.
    pub text: String,
    /// How often it ran.
    pub runs: u64,
    /// Its share of the time, if that was asked for.
    pub time_ns: Option<u64>,
    /// The innermost function that it was made for.
    pub function: String,
    /// The file of its line in that function.
    pub file: Option<String>,
    /// The number of that line.
    pub line: Option<u32>,
    /// The text of that line.
    pub source: Option<String>,
    /// Its counts as a branch, if it is conditional or indirect.
    pub branch: Option<Branch>,
}

impl Annotation {
    /// Annotates the functions of `target`, or else the hottest.
    pub(crate) fn of(
        executed: &Executed,
        target: Option<&Target>,
        options: &AnnotationOptions,
        code: &mut Code,
        sources: &mut SourceFiles,
    ) -> Annotation {
        let weight = |cost: Cost| Reverse((cost.nanoseconds, cost.instructions));
        let mut chosen = Vec::from_iter(copies_by_name(executed, target));
        if target.is_none() {
            chosen.sort_by_cached_key(|(_, copies)| {
                weight(
                    copies
                        .iter()
                        .fold(Cost::default(), |sum, it| sum + it.cost()),
                )
            });
            chosen.truncate(options.functions);
        }
        let mut annotator = Annotator {
            executed,
            options,
            code,
            sources,
        };
        let mut functions = Vec::new();
        for (name, copies) in chosen {
            functions.push(annotator.function(name, &copies));
        }
        functions.sort_by_key(|function| Reverse((function.time_ns, function.instructions)));
        let total = executed.total();
        Annotation {
            instructions: total.instructions,
            time_ns: time_of(total, executed),
            sampled: executed.is_sampled,
            gaps: executed.gaps,
            functions,
        }
    }
}

/// For each function that is wanted, the real functions that hold its code.
fn copies_by_name<'a>(
    executed: &'a Executed,
    target: Option<&Target>,
) -> BTreeMap<FunctionName, Vec<&'a ExecutedFunction>> {
    let mut copies = BTreeMap::<_, Vec<_>>::new();
    for function in by_name(executed) {
        let mut names = Vec::new();
        if target.is_none_or(|target| function.names.iter().any(|name| target.has(name))) {
            names.push(function.name().clone());
        }
        if let Some(target) = target.filter(|target| target.has_inlined()) {
            names.extend(
                inlined_into(function)
                    .into_iter()
                    .filter(|it| target.has(it)),
            );
        }
        for name in names {
            copies.entry(name).or_default().push(function);
        }
    }
    copies
}

struct Annotator<'a, 'd> {
    executed: &'a Executed,
    options: &'a AnnotationOptions,
    code: &'a mut Code<'d>,
    sources: &'a mut SourceFiles,
}

impl Annotator<'_, '_> {
    fn function(&mut self, name: FunctionName, copies: &[&ExecutedFunction]) -> AnnotatedFunction {
        let within = name.is_inlined.then_some(&*name.name);
        let mut merged = BTreeMap::<FunctionName, FunctionLines>::new();
        let mut located = Vec::new();
        for &function in copies {
            let copy = Located::new(function, self.code.instructions(function));
            self.sources.note_if_without_lines(function);
            for lines in copy.lines(within) {
                merged.entry(lines.name.clone()).or_default().add(lines);
            }
            located.push(copy);
        }
        let cost = merged
            .values()
            .fold(Cost::default(), |sum, it| sum + it.own);
        let image = copies.first().and_then(|first| first.image.as_deref());
        let mut merged = Vec::from_iter(merged.into_values());
        merged.sort_by_key(|it| (it.name != name, Reverse(it.total.instructions)));
        let listing = |lines| Listing::of(lines, image, self.executed, self.sources);
        let listings: Vec<Listing> = merged.into_iter().map(listing).collect();
        let mut assembly = Vec::new();
        if self.options.assembly || !listings.first().is_some_and(Listing::has_source) {
            for copy in &located {
                self.disassemble(copy, within, &mut assembly);
            }
        }
        AnnotatedFunction {
            function: name,
            instructions: cost.instructions,
            time_ns: time_of(cost, self.executed),
            listings,
            assembly,
        }
    }

    /// With `within`, only the instructions of that inlined function are listed.
    fn disassemble(
        &mut self,
        located: &Located,
        within: Option<&str>,
        assembly: &mut Vec<AnnotatedInstruction>,
    ) {
        let syntax = if self.options.intel_syntax {
            Syntax::Vendor
        } else {
            Syntax::Usual
        };
        let image = located.function.image.as_deref();
        for (index, position) in located.positions.iter().enumerate() {
            let calls = position.inlined_calls();
            if within.is_some_and(|name| calls.iter().all(|call| call.function.name != name)) {
                continue;
            }
            let instruction = &located.instructions[index];
            let text = self.code.disassembly(located.function, instruction, syntax);
            let branch = if self.executed.is_sampled {
                None
            } else {
                located.branch(index)
            };
            assembly.push(AnnotatedInstruction {
                address: located.address(instruction.offset),
                text,
                runs: instruction.count(),
                time_ns: time_of(instruction.cost, self.executed),
                function: located.name_at(position).name,
                file: position.line.as_ref().map(|line| line.file.to_string()),
                line: position.line.as_ref().map(|line| line.line),
                source: self.text_at(image, position),
                branch: branch.as_ref().map(Branch::of),
            });
        }
    }

    fn text_at(&mut self, image: Option<&Image>, position: &Position) -> Option<String> {
        self.sources.line(image, position.line.as_ref()?)
    }
}
