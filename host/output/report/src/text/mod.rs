//! The reports as text for a terminal.

mod sampled;
mod table;

pub use sampled::sampled;

use crate::endings::{CallEvent, Ending, Place};
use crate::latency::{HISTOGRAM_BINS, PERCENTILES};
use crate::names::Thread;
use crate::{Endings, Function, Latency, Profile, Row, Weight};
use std::io::{self, Write};
use table::Align::{Left, Right};
use table::{Table, count, counted, duration, plain, seconds, share};

const BAR_WIDTH: u64 = 40;
/// Deeper rows show their depth as a number.
const MAX_INDENT: usize = 40;

/// Writes a row for each function. `left_out` is the number of further ones.
pub fn functions(
    profile: &Profile,
    rows: &[Row],
    left_out: usize,
    weight: Weight,
    out: &mut dyn Write,
) -> io::Result<()> {
    costs(profile, rows, weight, "function", out)?;
    if left_out != 0 {
        writeln!(
            out,
            "  and {}; --limit 0 shows all",
            counted(left_out as u64, "more function")
        )?;
    }
    notes(rows.iter().any(|row| row.guessed), profile.gaps, out)
}

/// Writes rows indented by their depth, under the heading `title`.
pub fn tree(
    profile: &Profile,
    rows: &[Row],
    weight: Weight,
    title: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    costs(profile, rows, weight, title, out)?;
    notes(rows.iter().any(|row| row.guessed), profile.gaps, out)
}

fn costs(
    profile: &Profile,
    rows: &[Row],
    weight: Weight,
    title: &str,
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
            indent(row.depth as usize) + &marked(row.function, row.guessed)
        })
        .write(out)
}

fn indent(depth: usize) -> String {
    let spaces = "  ".repeat(depth.min(MAX_INDENT));
    if depth > MAX_INDENT {
        format!("{spaces}[{depth}] ")
    } else {
        spaces
    }
}

fn marked(function: &Function, guessed: bool) -> String {
    format!("{}{}", function.name, if guessed { " ?" } else { "" })
}

/// The value of `--time` for a span in nanoseconds.
pub(crate) fn time_range(start: u64, end: u64) -> String {
    format!("{},{}", seconds(start), seconds(end))
}

fn thread_name(thread: &Thread) -> String {
    format!("{} {}/{}", thread.comm, thread.pid, thread.tid)
}

/// Writes the footnotes that apply.
fn notes(has_guesses: bool, gaps: u64, out: &mut dyn Write) -> io::Result<()> {
    if has_guesses || gaps != 0 {
        writeln!(out)?;
    }
    if has_guesses {
        writeln!(
            out,
            "? marks a guessed frame: at least once, the trace does not show its call."
        )?;
    }
    if gaps != 0 {
        writeln!(
            out,
            "The trace has {}. What ran in a gap is not counted.",
            counted(gaps, "gap")
        )?;
    }
    Ok(())
}

/// Writes the report of `--function`.
pub fn latency(latency: &Latency, out: &mut dyn Write) -> io::Result<()> {
    let values = &latency.distribution;
    let amount = match latency.weight {
        Weight::Time => duration,
        Weight::Instructions => count,
    };
    let unit = match latency.weight {
        Weight::Time => "latency",
        Weight::Instructions => "instructions",
    };
    for function in &latency.functions {
        writeln!(
            out,
            "{} ({})",
            plain(&function.name),
            plain(&function.binary)
        )?;
    }
    write!(out, "{}", counted(values.count(), "complete call"))?;
    if latency.incomplete != 0 {
        write!(
            out,
            ", and {} whose start or end is not shown",
            count(latency.incomplete)
        )?;
    }
    if !latency.timed {
        write!(
            out,
            "; the trace has no time, so latency is in instructions"
        )?;
    }
    writeln!(out)?;
    if values.count() == 0 {
        return notes(false, latency.gaps, out);
    }

    writeln!(out)?;
    let mut summary = Table::of(&[()]);
    summary.column("min", Right, |()| amount(values.smallest()));
    summary.column("mean", Right, |()| amount(values.mean().round() as u64));
    for (name, per_mille) in PERCENTILES {
        summary.column(name, Right, |()| amount(values.per_mille(per_mille)));
    }
    summary.write(out)?;

    writeln!(out)?;
    let bins = values.histogram(HISTOGRAM_BINS);
    let fullest = bins.iter().map(|&(_, calls)| calls).max().unwrap_or(1);
    Table::of(&bins)
        .column(unit, Right, |(bin, _)| amount(*bin.start()))
        .column("up to", Right, |(bin, _)| amount(*bin.end()))
        .column("calls", Right, |&(_, calls)| count(calls))
        .column("", Left, |&(_, calls)| {
            "#".repeat((calls * BAR_WIDTH).div_ceil(fullest) as usize)
        })
        .write(out)?;

    writeln!(out, "\nSlowest calls")?;
    let if_timed = |text: String| if latency.timed { text } else { String::new() };
    Table::of(&latency.slowest)
        .column("latency", Right, |call| {
            if_timed(duration(call.end - call.start))
        })
        .column("running", Right, |call| if_timed(duration(call.running)))
        .column("instructions", Right, |call| count(call.instructions))
        .column("--time", Left, |call| {
            if_timed(time_range(call.start, call.end))
        })
        .column("after instruction", Right, |call| {
            if latency.timed {
                String::new()
            } else {
                count(call.first_instruction)
            }
        })
        .column("thread", Left, |call| thread_name(&call.thread))
        .column("trace", Left, |call| {
            if call.has_gap { "has a gap" } else { "" }.into()
        })
        .column("caller", Left, |call| {
            call.caller
                .as_ref()
                .map_or(String::new(), |caller| caller.name.clone())
        })
        .write(out)?;
    notes(false, latency.gaps, out)
}

/// Writes the report of `--last`.
pub fn endings(endings: &Endings, out: &mut dyn Write) -> io::Result<()> {
    if endings.threads.is_empty() {
        writeln!(out, "No thread ran.")?;
    }
    for (index, thread) in endings.threads.iter().enumerate() {
        if index != 0 {
            writeln!(out)?;
        }
        ending(thread, out)?;
    }
    let has_guesses = |ending: &Ending| {
        ending.stack.iter().any(|frame| frame.guessed)
            || ending.events.iter().any(|event| event.guessed)
    };
    notes(endings.threads.iter().any(has_guesses), endings.gaps, out)
}

fn ending(ending: &Ending, out: &mut dyn Write) -> io::Result<()> {
    let time = ending
        .time_ns
        .map_or(String::new(), |time| format!(" at {}", seconds(time)));
    let instructions = counted(ending.instructions, "instruction");
    writeln!(
        out,
        "Thread {} ends{time} after {instructions}\n",
        plain(&thread_name(&ending.thread))
    )?;
    let symbol = |place: &Option<Place>| match place {
        Some(Place {
            symbol: Some(symbol),
            ..
        }) => symbol.clone(),
        Some(place) => format!("{:#x}", place.address),
        None => String::new(),
    };
    let source = |place: &Option<Place>| {
        place
            .as_ref()
            .and_then(|place| place.source.clone())
            .unwrap_or_default()
    };
    let shallowest = ending
        .events
        .iter()
        .map(|event| event.depth)
        .min()
        .unwrap_or(0);
    let what = |event: &CallEvent| match (&event.function, event.cause) {
        (Some(function), _) => format!("{} {}", event.kind, marked(function, event.guessed)),
        (None, Some(cause)) => format!("[{}: {cause}]", event.kind),
        (None, None) => format!("[{}]", event.kind),
    };
    Table::of(&ending.events)
        .column("time", Left, |event| {
            event.time_ns.map(seconds).unwrap_or_default()
        })
        .column("instruction", Right, |event| count(event.instructions))
        .column("event", Left, |event| {
            indent(event.depth - shallowest) + &what(event)
        })
        .column("at", Left, |event| symbol(&event.at))
        .column("line", Left, |event| source(&event.at))
        .write(out)?;
    if !ending.events.is_empty() {
        writeln!(out)?;
    }
    let frames: Vec<_> = ending.stack.iter().enumerate().collect();
    Table::of(&frames)
        .column("", Left, |(index, _)| format!("#{index}"))
        .column("final stack", Left, |(_, frame)| {
            marked(&frame.function, frame.guessed)
        })
        .column("address", Right, |(_, frame)| {
            frame
                .at
                .as_ref()
                .map(|at| format!("{:#x}", at.address))
                .unwrap_or_default()
        })
        .column("line", Left, |(_, frame)| source(&frame.at))
        .column("binary", Left, |(_, frame)| {
            frame.function.short_binary().into()
        })
        .write(out)
}
