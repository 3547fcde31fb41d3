//! The tables of a plugin's own samples.

use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, share};
use crate::sampled::{Sampled, SampledRow};
use std::io::{self, Write};

/// Writes the first `limit` functions, and as many instructions.
pub fn sampled(sampled: &Sampled, limit: usize, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{}", counted(sampled.total.samples, "sample"))?;
    if sampled.by_weight {
        write!(out, "; shares are of their summed latency")?;
    }
    writeln!(out)?;
    rows(sampled, &sampled.functions, limit, "function", out)?;
    rows(sampled, &sampled.instructions, limit, "instruction", out)
}

fn rows(
    sampled: &Sampled,
    all: &[SampledRow],
    limit: usize,
    noun: &str,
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
    table.column(noun, Left, name);
    table.column("binary", Left, |row| row.function.short_binary().into());
    writeln!(out)?;
    table.write(out)?;
    if !rest.is_empty() {
        writeln!(
            out,
            "  and {}; --limit 0 shows all",
            counted(rest.len() as u64, &format!("more {noun}"))
        )?;
    }
    Ok(())
}

fn name(row: &SampledRow) -> String {
    let function = &row.function.name;
    match row.instruction {
        None => function.clone(),
        Some(instruction) => match instruction.symbol_offset {
            Some(offset) => format!("{function}+{offset:#x}"),
            None => format!("{:#x} in {function}", instruction.file_offset),
        },
    }
}
