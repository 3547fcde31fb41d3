//! The tables of a plugin's own samples.

use super::more;
use super::names::{Names, Style};
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, share};
use crate::sampled::{Sampled, SampledRow};
use std::io::{self, Write};

/// Writes the first `limit` functions, and as many instructions.
pub fn sampled(
    sampled: &Sampled,
    limit: usize,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "{}", counted(sampled.total.samples, "sample"))?;
    if sampled.by_weight {
        write!(out, "; shares are of their summed latency")?;
    }
    writeln!(out)?;
    rows(sampled, &sampled.functions, limit, "function", style, out)?;
    rows(
        sampled,
        &sampled.instructions,
        limit,
        "instruction",
        style,
        out,
    )
}

fn rows(
    sampled: &Sampled,
    all: &[SampledRow],
    limit: usize,
    noun: &str,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (shown, rest) = all.split_at(limit.min(all.len()));
    let whole = sampled.total.measure(sampled.by_weight);
    let mut table = Table::of(shown);
    table.column("share", Right, |row| {
        share(row.tally.measure(sampled.by_weight), whole)
    });
    table.column("samples", Right, |row| count(row.tally.samples));
    for (index, (name, is_reported)) in sampled.kinds.iter().enumerate() {
        if *is_reported && sampled.total.of_kind(index) != 0 {
            table.column(name, Right, |row| count(row.tally.of_kind(index)));
        }
    }
    if sampled.has_weights {
        table.column("mean latency", Right, |row| {
            format!("{:.1}", row.tally.weight as f64 / row.tally.samples as f64)
        });
    }
    let names = Names::of(shown.iter().map(|row| &*row.function.name), style);
    table.column(noun, Left, |row| name(row, &names));
    table.column("binary", Left, |row| row.function.short_binary().into());
    writeln!(out)?;
    table.write(out)?;
    more(rest.len(), noun, out)
}

fn name(row: &SampledRow, names: &Names) -> String {
    let function = names.marked(&row.function, false);
    match row.instruction {
        None => function,
        Some(instruction) => match instruction.symbol_offset {
            Some(offset) => format!("{function}+{offset:#x}"),
            None => format!("{:#x} in {function}", instruction.file_offset),
        },
    }
}
