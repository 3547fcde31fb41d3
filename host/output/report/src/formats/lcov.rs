//! lcov's tracefile: the lines, functions and branches of each source file, whether or not they ran.

use crate::Error;
use crate::source::by_name;
use ptframe_images::Image;
use ptframe_source::{
    BranchCounts, Code, Executed, ExecutedFunction, FunctionLines, Located, SourceFiles,
};
use ptframe_text::escaped;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

/// The counts of one source file.
#[derive(Default)]
struct Coverage {
    /// By the line and the name that DWARF has for each.
    functions: BTreeMap<(u32, String), FunctionCalls>,
    lines: BTreeMap<u32, u64>,
    /// For each branch of a line, how often it went each way.
    branches: BTreeMap<u32, Vec<Vec<u64>>>,
}

struct FunctionCalls {
    /// As in gcov, this is the mangled name, which DWARF may lack.
    name: String,
    calls: u64,
}

/// Writes the coverage of the binaries that ran. `genhtml` stops at a source that it cannot read,
/// so those are left out, unless `all_files` is set or none can be read.
pub(crate) fn write(
    executed: &Executed,
    code: &mut Code,
    sources: &mut SourceFiles,
    all_files: bool,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let functions = by_name(executed);
    let mut ran = functions.clone();
    ran.retain(|it| !it.instructions.is_empty());
    ran.retain(|it| it.image.as_ref().is_some_and(|image| image.has_lines()));
    // A function without source may hold the user's inlined code, but a whole such binary does not.
    let mut wanted = ran.clone();
    wanted.retain(|function| all_files || has_source(function, sources));
    let keeps_all = all_files || wanted.is_empty();
    if wanted.is_empty() {
        wanted = ran;
        wanted.retain(|function| !is_system_library(&function.name().binary));
    }
    if wanted.is_empty() {
        return Err(Error::NoLines);
    }
    let wanted_images = wanted.iter().flat_map(|function| &function.image);
    let wanted_images: FxHashSet<_> = wanted_images.map(Arc::as_ptr).collect();
    sources.leaves_out_missing = !keeps_all;

    let mut files = Files {
        sources,
        keeps_all,
        paths: BTreeMap::new(),
        coverage: BTreeMap::new(),
    };
    for function in functions {
        let image = function.image.as_ref().filter(|image| image.has_lines());
        let Some(image) = image else {
            files.sources.note_if_without_lines(function);
            continue;
        };
        if wanted_images.contains(&Arc::as_ptr(image)) {
            for lines in Located::new(function, code.instructions(function)).lines(None) {
                files.add(image, function, &lines);
            }
        }
    }
    if executed.gaps != 0 {
        let gaps = executed.gaps;
        writeln!(
            out,
            "# Gaps in the trace: {gaps}. The counts are lower bounds."
        )?;
    }
    for (path, coverage) in &files.coverage {
        coverage.write(path, out)?;
    }
    Ok(())
}

fn has_source(function: &ExecutedFunction, sources: &mut SourceFiles) -> bool {
    let image = function.image.as_deref();
    let position = image.map(|image| image.position(function.instructions[0].offset));
    let line = position.as_ref().and_then(|position| position.line_at(0));
    line.is_some_and(|line| sources.get(image, &line.file).is_some())
}

fn is_system_library(path: &str) -> bool {
    path.starts_with("/usr/lib") || path.starts_with("/lib")
}

struct Files<'a> {
    sources: &'a mut SourceFiles,
    keeps_all: bool,
    /// The path on this machine for each that DWARF has, or `None` for a file that is left out.
    paths: BTreeMap<Arc<str>, Option<Arc<str>>>,
    coverage: BTreeMap<Arc<str>, Coverage>,
}

impl Files<'_> {
    fn of(&mut self, image: &Image, name: &Arc<str>) -> Option<&mut Coverage> {
        let path = self.paths.entry(name.clone()).or_insert_with(|| {
            let Some(source) = self.sources.get(Some(image), name) else {
                return self.keeps_all.then(|| name.clone());
            };
            let found = source
                .path
                .as_ref()
                .and_then(|it| std::path::absolute(it).ok());
            Some(found.map_or(name.clone(), |path| path.to_string_lossy().into()))
        });
        Some(self.coverage.entry(path.clone()?).or_default())
    }

    fn add(&mut self, image: &Image, real: &ExecutedFunction, function: &FunctionLines) {
        // GCC gives a lambda no line of its own.
        if let Some(declaration) = &function.declaration
            && let Some(line) = function.first_line().or(function.lines.keys().next())
            && let Some(coverage) = self.of(image, &line.file)
        {
            let name = declaration.linkage_name.as_ref();
            let name = name.unwrap_or(&declaration.name);
            let entry = coverage.functions.entry((line.line, name.clone()));
            let known = entry.or_insert_with(|| FunctionCalls {
                name: name.clone(),
                calls: 0,
            });
            let symbol = match real.symbol() {
                Some(symbol) if !function.name.is_inlined => symbol.linkage_name(),
                _ => "".into(),
            };
            // Such a part is called by the function's own first test.
            if !symbol.contains(".part.") {
                known.calls += function.calls;
            }
            // GCC's DWARF has no mangled name for a static function.
            if declaration.linkage_name.is_none()
                && let Some(mangled) = symbol.split('.').next()
                && mangled.starts_with("_Z")
            {
                known.name = mangled.into();
            }
        }
        for (line, counts) in &function.lines {
            let Some(coverage) = self.of(image, &line.file) else {
                continue;
            };
            *coverage.lines.entry(line.line).or_default() += counts.runs;
            for ways in counts.branches.iter().filter_map(ways) {
                coverage.branches.entry(line.line).or_default().push(ways);
            }
        }
    }
}

/// How often a branch went each way. Of a jump through a table, only the ways that it took are
/// known.
fn ways(branch: &BranchCounts) -> Option<Vec<u64>> {
    let instruction = &branch.instruction;
    if instruction.is_conditional() {
        let taken = instruction.times_taken();
        return Some(vec![instruction.count().saturating_sub(taken), taken]);
    }
    let cases = instruction.taken.iter().filter(|taken| taken.is_local);
    let cases: Vec<u64> = cases.map(|taken| taken.count).collect();
    (!instruction.is_call() && !cases.is_empty()).then_some(cases)
}

impl Coverage {
    fn write(&self, path: &str, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "TN:\nSF:{}", escaped(path))?;
        // Readers know a function by its name, which must have no comma.
        let mut functions = BTreeMap::new();
        for ((line, _), function) in &self.functions {
            let name = function.name.replace(',', ";");
            functions.entry(name).or_insert((line, 0)).1 += function.calls;
        }
        for (name, (line, _)) in &functions {
            writeln!(out, "FN:{line},{}", escaped(name))?;
        }
        for (name, (_, calls)) in &functions {
            writeln!(out, "FNDA:{calls},{}", escaped(name))?;
        }
        summary(out, "FN", functions.values().map(|(_, calls)| calls))?;
        for (line, branches) in &self.branches {
            for (block, ways) in branches.iter().enumerate() {
                let has_run = ways.iter().any(|&count| count != 0);
                for (way, count) in ways.iter().enumerate() {
                    if has_run {
                        writeln!(out, "BRDA:{line},{block},{way},{count}")?;
                    } else {
                        writeln!(out, "BRDA:{line},{block},{way},-")?;
                    }
                }
            }
        }
        summary(out, "BR", self.branches.values().flatten().flatten())?;
        for (line, runs) in &self.lines {
            writeln!(out, "DA:{line},{runs}")?;
        }
        summary(out, "L", self.lines.values())?;
        writeln!(out, "end_of_record")
    }
}

/// Writes how many were found, and how many of those were hit.
fn summary<'a>(
    out: &mut dyn Write,
    key: &str,
    counts: impl Iterator<Item = &'a u64> + Clone,
) -> io::Result<()> {
    let hit = counts.clone().filter(|&&count| count != 0).count();
    writeln!(out, "{key}F:{}\n{key}H:{hit}", counts.count())
}
