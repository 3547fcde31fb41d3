//! The text of `diff`.

use super::more;
use super::names::{Names, Style, excerpt, location};
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, duration, signed};
use crate::{By, Change, Difference, Weight};
use std::io::{self, Write};

/// Writes the totals, and the `limit` largest changes.
pub fn difference(
    difference: &Difference,
    limit: usize,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let Difference {
        old,
        new,
        weight,
        by,
        ..
    } = *difference;
    total(
        "instructions",
        old.instructions,
        new.instructions,
        count,
        out,
    )?;
    if let (Some(old), Some(new)) = (old.time_ns, new.time_ns) {
        total("running", old, new, duration, out)?;
    }
    writeln!(out)?;
    if difference.rows.is_empty() {
        writeln!(out, "Nothing has changed.")?;
    }
    let (rows, rest) = difference.rows.split_at(limit.min(difference.rows.len()));
    let functions = rows.iter().filter_map(|row| row.function.as_deref());
    let names = match by {
        Some(_) => Names::narrow(functions, style),
        None => Names::of(functions, style),
    };
    let amount = match weight {
        Weight::Instructions => count,
        Weight::Time => duration,
    };
    let runs = if by.is_some() { "runs" } else { "calls" };
    Table::of(rows)
        .column("change", Right, |row| {
            signed(row.old.own(weight), row.new.own(weight), amount)
        })
        .column("old", Right, |row| amount(row.old.own(weight)))
        .column("new", Right, |row| amount(row.new.own(weight)))
        .column(runs, Right, |row| match (row.old.runs, row.new.runs) {
            (0, 0) => String::new(),
            (old, new) if old == new => count(new),
            (old, new) => format!("{} -> {}", count(old), count(new)),
        })
        .column("binary", Left, |row| {
            row.binary.rsplit('/').next().unwrap_or_default().into()
        })
        .column("function", Left, |row| {
            let name = names.get(row.function.as_deref().unwrap_or_default());
            name + if row.inlined && by.is_none() {
                crate::FunctionName::INLINED
            } else {
                ""
            }
        })
        .column(
            if by == Some(By::File) { "file" } else { "line" },
            Left,
            place,
        )
        .column("source", Left, |row| excerpt(row.source.as_deref()))
        .write(out)?;
    more(rest.len(), "change", out)?;
    for (name, gaps) in [("old", old.gaps), ("new", new.gaps)] {
        if gaps != 0 {
            let gaps = counted(gaps, "gap");
            writeln!(
                out,
                "\nThe {name} trace has {gaps}. What ran in a gap is not counted."
            )?;
        }
    }
    Ok(())
}

fn total(
    what: &str,
    old: u64,
    new: u64,
    amount: fn(u64) -> String,
    out: &mut dyn Write,
) -> io::Result<()> {
    let change = signed(old, new, amount);
    write!(out, "{what}: {} -> {}, {change}", amount(old), amount(new))?;
    if old != 0 {
        write!(
            out,
            " ({:+.2}%)",
            100.0 * (new as f64 - old as f64) / old as f64
        )?;
    }
    writeln!(out)
}

fn place(row: &Change) -> String {
    match (row.new.line, row.old.line) {
        (None, None) => row.file.clone().unwrap_or_default(),
        (None, old) => format!("{} (old)", location(row.file.as_deref(), old)),
        (new, _) => location(row.file.as_deref(), new),
    }
}
