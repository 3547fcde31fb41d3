//! The table of functions, and the trees.

use super::names::{Names, Style};
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, duration, share};
use super::{indent, more, notes};
use crate::{Profile, Row, Weight};
use std::io::{self, Write};

/// Writes a row for each function. `left_out` is the number of further ones.
pub fn functions(
    profile: &Profile,
    rows: &[Row],
    left_out: usize,
    weight: Weight,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    costs(profile, rows, weight, "function", style, out)?;
    more(left_out, "function", out)?;
    notes(rows.iter().any(|row| row.guessed), profile.gaps, out)
}

/// Writes rows indented by their depth, under the heading `title`.
pub fn tree(
    profile: &Profile,
    rows: &[Row],
    weight: Weight,
    title: &str,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    costs(profile, rows, weight, title, style, out)?;
    notes(rows.iter().any(|row| row.guessed), profile.gaps, out)
}

fn costs(
    profile: &Profile,
    rows: &[Row],
    weight: Weight,
    title: &str,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let total = profile.total();
    write!(
        out,
        "{} in {}",
        counted(total.instructions, "instruction"),
        counted(profile.threads, "thread")
    )?;
    if profile.timed {
        write!(out, ", running for {}", duration(total.nanoseconds))?;
    } else {
        write!(out, "; the trace has no time")?;
    }
    if weight == Weight::Time {
        write!(out, "; shares are of time")?;
    }
    writeln!(out, "\n")?;
    let time = |nanoseconds| {
        if profile.timed {
            duration(nanoseconds)
        } else {
            String::new()
        }
    };
    let is_function = |row: &Row| !row.function.binary.is_empty();
    let names = Names::of(rows.iter().map(|row| &*row.function.name), style);
    Table::of(rows)
        .column("own", Right, |row| {
            share(row.own.by(weight), total.by(weight))
        })
        .column("instructions", Right, |row| count(row.own.instructions))
        .column("time", Right, |row| time(row.own.nanoseconds))
        .column("   total", Right, |row| {
            share(row.total.by(weight), total.by(weight))
        })
        .column("instructions", Right, |row| count(row.total.instructions))
        .column("time", Right, |row| time(row.total.nanoseconds))
        .column("   calls", Right, |row| {
            if is_function(row) {
                count(row.calls)
            } else {
                String::new()
            }
        })
        .column("binary", Left, |row| row.function.short_binary().into())
        .column(title, Left, |row| {
            indent(row.depth as usize) + &names.marked(row.function, row.guessed)
        })
        .write(out)
}
