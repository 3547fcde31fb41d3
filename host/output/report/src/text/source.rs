//! The flat tables of lines, files, binaries and branches.

use super::names::{Names, Style, excerpt, location};
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, duration, share};
use super::{more, notes};
use crate::{Branch, BranchTarget, By, SourceRow, SourceTable};
use std::io::{self, Write};

/// A branch's note names this many targets.
const MAX_TARGETS: usize = 6;

/// Writes the total, and the rows.
pub fn source_table(table: &SourceTable, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let unit = if table.sampled {
        "sample"
    } else {
        "instruction"
    };
    write!(out, "{}", counted(table.instructions, unit))?;
    if let Some(time) = table.time_ns {
        write!(out, ", running for {}; shares are of time", duration(time))?;
    }
    writeln!(out, "\n")?;
    let rows = &table.rows;
    let names = Names::narrow(rows.iter().flat_map(names_in), style);
    let text = |value: Option<u64>| value.map(count).unwrap_or_default();
    let mut columns = Table::of(rows);
    if table.by != By::Branch {
        columns
            .column("share", Right, |row| match (row.time_ns, table.time_ns) {
                (Some(time), Some(whole)) => share(time, whole),
                _ => share(row.instructions, table.instructions),
            })
            .column(&format!("{unit}s"), Right, |row| count(row.instructions))
            .column("time", Right, |row| {
                row.time_ns.map(duration).unwrap_or_default()
            })
            .column("with inlined", Right, |row| text(row.total_instructions));
    }
    columns.column("runs", Right, |row| text(row.runs));
    let binary = |row: &SourceRow| row.binary.rsplit('/').next().unwrap_or_default().to_owned();
    match table.by {
        By::Binary => columns.column("binary", Left, |row| row.binary.clone()),
        By::File => columns
            .column("binary", Left, binary)
            .column("file", Left, |row| {
                row.file.clone().unwrap_or("[no source lines]".into())
            }),
        By::Line | By::Branch => columns
            .column("binary", Left, binary)
            .column("function", Left, |row| {
                names.get(row.function.as_deref().unwrap_or_default())
            })
            .column("line", Left, |row| match (&row.file, &row.branch) {
                (None, Some(branch)) => format!("{:#x}", branch.address),
                (None, None) => "[no line]".into(),
                (Some(file), _) => location(Some(file), row.line),
            })
            .column("went", Left, |row| match &row.branch {
                Some(branch) if branch.targets.len() > 1 => {
                    format!("to {} places", branch.targets.len())
                }
                Some(branch) => branch_note(branch, &names),
                None => String::new(),
            })
            .column("source", Left, |row| excerpt(row.source.as_deref())),
    };
    columns.write(out)?;
    more(table.left_out, "row", out)?;
    notes(false, table.gaps, out)
}

fn names_in(row: &SourceRow) -> impl Iterator<Item = &str> {
    let targets = row.branch.iter().flat_map(|branch| &branch.targets);
    let targets = targets.map(|target| &*target.function);
    row.function.as_deref().into_iter().chain(targets)
}

/// `taken 3, not taken 997`, or `Json::encode 700, Xml::encode 100`.
pub(super) fn branch_note(branch: &Branch, names: &Names) -> String {
    ways_note(branch.taken, branch.not_taken, &branch.targets, names)
}

pub(super) fn ways_note(
    taken: u64,
    not_taken: u64,
    targets: &[BranchTarget],
    names: &Names,
) -> String {
    if targets.is_empty() {
        return format!("taken {}, not taken {}", count(taken), count(not_taken));
    }
    let mut parts = Vec::new();
    for target in targets.iter().take(MAX_TARGETS) {
        let place = match target.line {
            Some(line) => format!("line {line}"),
            None => names.get(&target.function),
        };
        parts.push(format!("{} to {place}", count(target.count)));
    }
    if let Some(rest) = targets.get(MAX_TARGETS..).filter(|rest| !rest.is_empty()) {
        let times = count(rest.iter().map(|target| target.count).sum());
        parts.push(format!(
            "{times} to {}",
            counted(rest.len() as u64, "other")
        ));
    }
    parts.join(", ")
}
