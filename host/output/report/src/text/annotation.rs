//! The text of `annotate`.

use super::names::{Names, Style, excerpt, location};
use super::notes;
use super::source::branch_note;
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, duration, plain, share};
use crate::{AnnotatedFunction, AnnotatedInstruction, AnnotatedLine, Annotation, Listing, Loop};
use std::io::{self, Write};

/// A function that is inlined from another file is listed if it has one in this many instructions.
const MIN_SHARE_LISTED: u64 = 100;
/// A macro, or a function that is inlined often, can have hundreds of branches on a line.
const MAX_NOTES: usize = 8;
/// Of assembly that only stands in for a missing source, about this much is listed.
const MAX_INSTRUCTIONS: usize = 60;
/// Tabs in source become this many columns.
const TAB_WIDTH: usize = 4;

/// What the text has beyond the code that matters most.
#[derive(Clone, Copy)]
pub struct Detail {
    /// Minor inlined functions are listed, and not only counted.
    pub all_inlined: bool,
    /// Assembly that ran little, or never, is listed too.
    pub all_assembly: bool,
}

/// Writes each function.
pub fn annotation(
    annotation: &Annotation,
    detail: Detail,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let unit = if annotation.sampled {
        "sample"
    } else {
        "instruction"
    };
    if annotation.functions.is_empty() {
        writeln!(out, "No function ran.")?;
    }
    for (index, function) in annotation.functions.iter().enumerate() {
        if index != 0 {
            writeln!(out)?;
        }
        let printer = Printer {
            unit,
            names: Names::of(function.listings.iter().map(|it| &*it.function.name), style),
            targets: Names::narrow(targets_in(function), style),
        };
        printer.heading(function, annotation, out)?;
        // Assembly has the line numbers too.
        if function.assembly.is_empty() || function.listings.iter().any(Listing::has_source) {
            printer.listings(function, detail.all_inlined, out)?;
        }
        printer.assembly(&function.assembly, detail.all_assembly, out)?;
    }
    notes(false, annotation.gaps, out)
}

fn targets_in(function: &AnnotatedFunction) -> impl Iterator<Item = &str> {
    let lines = function.listings.iter().flat_map(|listing| &listing.lines);
    let in_assembly = function.assembly.iter().flat_map(|it| &it.branch);
    let branches = lines.flat_map(|line| &line.branches).chain(in_assembly);
    branches.flat_map(|it| &it.targets).map(|it| &*it.function)
}

/// A row of a listing or of assembly. All but its text may be empty.
#[derive(Default)]
struct Row {
    runs: String,
    instructions: String,
    time: String,
    place: String,
    text: String,
}

impl Row {
    fn of_text(text: String) -> Row {
        Row {
            text,
            ..Row::default()
        }
    }
}

struct Printer<'a> {
    unit: &'static str,
    names: Names<'a>,
    /// Those of the functions that indirect branches went to.
    targets: Names<'a>,
}

impl Printer<'_> {
    fn heading(
        &self,
        function: &AnnotatedFunction,
        whole: &Annotation,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let name = self.names.marked(&function.function, false);
        writeln!(
            out,
            "{} ({})",
            plain(&name),
            plain(&function.function.binary)
        )?;
        if let Some(calls) = function.listings.first().and_then(|own| own.calls) {
            write!(out, "{}, ", counted(calls, "call"))?;
        }
        let part = share(function.instructions, whole.instructions);
        write!(
            out,
            "{} ({part})",
            counted(function.instructions, self.unit)
        )?;
        if let (Some(time), Some(whole)) = (function.time_ns, whole.time_ns) {
            write!(out, ", {} ({})", duration(time), share(time, whole))?;
        }
        writeln!(out)
    }

    fn listings(
        &self,
        function: &AnnotatedFunction,
        all_inlined: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some((own, inlined)) = function.listings.split_first() else {
            return Ok(());
        };
        self.listing(own, out)?;
        let file_of = |listing: &Listing| listing.lines.first().map(|line| line.file.clone());
        let is_listed = |listing: &&Listing| {
            let is_hot = listing.total_instructions * MIN_SHARE_LISTED >= function.instructions;
            let matters = is_hot && listing.has_source() || file_of(listing) == file_of(own);
            all_inlined || matters && listing.total_instructions != 0
        };
        let (listed, rest): (Vec<_>, Vec<_>) = inlined.iter().partition(is_listed);
        for listing in listed {
            write!(
                out,
                "\n  {}: ",
                plain(&self.names.marked(&listing.function, false))
            )?;
            if let Some(calls) = listing.calls {
                write!(out, "{}, ", counted(calls, "call"))?;
            }
            writeln!(out, "{}", counted(listing.total_instructions, self.unit))?;
            self.listing(listing, out)?;
        }
        if !rest.is_empty() {
            let functions = counted(rest.len() as u64, "more inlined function");
            writeln!(out, "\n  and {functions}; --all-inlined shows them")?;
        }
        Ok(())
    }

    fn listing(&self, listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
        for lines in listing.lines.chunk_by(|one, next| one.file == next.file) {
            let mut rows = Vec::new();
            for (index, line) in lines.iter().enumerate() {
                let first = line.line - line.lines_before.len() as u32;
                if index != 0 && lines[index - 1].line + 1 != first && line.source.is_some() {
                    rows.push(Row::of_text("...".into()));
                }
                rows.extend((first..).zip(&line.lines_before).map(|(number, text)| Row {
                    place: number.to_string(),
                    ..Row::of_text(expand_tabs(text))
                }));
                self.add_line(line, &mut rows);
            }
            if !listing.function.is_inlined {
                writeln!(out)?;
            }
            Table::of(&rows)
                .column("runs", Right, |row| row.runs.clone())
                .column(&format!("{}s", self.unit), Right, |row| {
                    row.instructions.clone()
                })
                .column("time", Right, |row| row.time.clone())
                .column("line", Right, |row| row.place.clone())
                .column(&plain(&lines[0].file), Left, |row| row.text.clone())
                .write(out)?;
        }
        Ok(())
    }

    fn add_line(&self, line: &AnnotatedLine, rows: &mut Vec<Row>) {
        let text = expand_tabs(line.source.as_deref().unwrap_or("?"));
        let indent = " ".repeat(text.len() - text.trim_start_matches(' ').len());
        let mut row = Row {
            runs: line.runs.map(count).unwrap_or_default(),
            place: line.line.to_string(),
            ..Row::of_text(text)
        };
        if line.total_instructions != 0 {
            row.instructions = count(line.total_instructions);
            row.time = line.total_time_ns.map(duration).unwrap_or_default();
        }
        rows.push(row);
        for note in notes_of(line, &self.targets) {
            rows.push(Row::of_text(format!("{indent}^ {note}")));
        }
    }

    fn assembly(
        &self,
        assembly: &[AnnotatedInstruction],
        lists_all: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if assembly.is_empty() {
            return Ok(());
        }
        let mut rows = Vec::new();
        let mut shown = None;
        let least_runs = if lists_all { 0 } else { least_runs(assembly) };
        for (index, instruction) in assembly.iter().enumerate() {
            if instruction.runs < least_runs {
                if index == 0 || assembly[index - 1].runs >= least_runs {
                    rows.push(Row::of_text("...".into()));
                }
                continue;
            }
            let place = location(instruction.file.as_deref(), instruction.line);
            if !place.is_empty() && shown.as_ref() != Some(&place) {
                let source = excerpt(instruction.source.as_deref());
                rows.push(Row::of_text(format!("{place}  {source}")));
                shown = Some(place);
            }
            let mut text = format!("    {}", expand_tabs(&instruction.text));
            if let Some(branch) = &instruction.branch
                && instruction.runs != 0
            {
                text = format!("{text:44}  {}", branch_note(branch, &self.targets));
            }
            rows.push(Row {
                runs: count(instruction.runs),
                time: instruction.time_ns.map(duration).unwrap_or_default(),
                place: format!("{:x}", instruction.address),
                ..Row::of_text(text)
            });
        }
        writeln!(out)?;
        let heading = if self.unit == "sample" {
            "samples"
        } else {
            "runs"
        };
        Table::of(&rows)
            .column(heading, Right, |row| row.runs.clone())
            .column("time", Right, |row| row.time.clone())
            .column("address", Right, |row| row.place.clone())
            .column("assembly", Left, |row| row.text.clone())
            .write(out)?;
        if assembly.iter().any(|it| it.runs < least_runs) {
            writeln!(out, "  the rest ran less often; --assembly shows it")?;
        }
        Ok(())
    }
}

/// The runs that an instruction needs to be among the hottest of its function.
fn least_runs(assembly: &[AnnotatedInstruction]) -> u64 {
    let mut runs: Vec<u64> = assembly.iter().map(|it| it.runs).collect();
    runs.sort_unstable_by(|a, b| b.cmp(a));
    runs.get(MAX_INSTRUCTIONS).copied().unwrap_or(0)
}

/// What a line's loops and branches have done, with a note for each.
pub(crate) fn line_notes(line: &AnnotatedLine) -> Vec<String> {
    let targets = line.branches.iter().flat_map(|branch| &branch.targets);
    let names = targets.map(|target| &*target.function);
    notes_of(line, &Names::narrow(names, Style::default()))
}

fn notes_of(line: &AnnotatedLine, names: &Names) -> Vec<String> {
    let ran = line.branches.iter();
    let ran = ran.filter(|branch| branch.taken + branch.not_taken != 0);
    let branches = ran.map(|branch| branch_note(branch, names));
    let mut notes: Vec<String> = line.loops.iter().map(loop_note).chain(branches).collect();
    if notes.len() > MAX_NOTES {
        let rest = notes.split_off(MAX_NOTES - 1).len();
        notes.push(format!("and {rest} more; --assembly and --json have all"));
    }
    notes
}

fn loop_note(counts: &Loop) -> String {
    let trips = counted(counts.trips, "trip");
    let average = counts.trips as f64 / counts.entries.max(1) as f64;
    match counts.entries {
        0 | 1 => format!("loop: {trips}"),
        entries => format!(
            "loop: {trips} in {} runs, {average:.1} each",
            count(entries)
        ),
    }
}

fn expand_tabs(text: &str) -> String {
    let mut expanded = String::new();
    for (index, part) in text.split('\t').enumerate() {
        if index != 0 {
            expanded += &" ".repeat(TAB_WIDTH - expanded.chars().count() % TAB_WIDTH);
        }
        expanded += part;
    }
    expanded
}
