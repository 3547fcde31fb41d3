//! The reports as text for a terminal.

mod annotation;
mod difference;
mod endings;
mod explanation;
mod latency;
mod names;
mod profile;
mod sampled;
mod source;
mod table;

pub(crate) use annotation::line_notes;
pub use annotation::{Detail, annotation};
pub use difference::difference;
pub use endings::endings;
pub use explanation::explanation;
pub use latency::latency;
pub use names::Style;
pub use profile::{functions, tree};
pub use sampled::sampled;
pub use source::source_table;
pub(crate) use table::counted;

use crate::{FunctionName, SlowCall, ThreadName};
use std::io::{self, Write};
use table::{plain, seconds};

/// Deeper rows show their depth as a number.
const MAX_INDENT: usize = 40;

fn indent(depth: usize) -> String {
    let spaces = "  ".repeat(depth.min(MAX_INDENT));
    if depth > MAX_INDENT {
        format!("{spaces}[{depth}] ")
    } else {
        spaces
    }
}

/// The value of `--time` for a call, if it has times.
pub(crate) fn time_range(call: &SlowCall) -> Option<String> {
    let start = seconds(call.start_ns?);
    Some(format!("{start},{}", seconds(call.end_ns?)))
}

/// Writes the whole name and the binary of each function.
fn function_headings(functions: &[FunctionName], out: &mut dyn Write) -> io::Result<()> {
    for function in functions {
        let mark = function.mark();
        writeln!(
            out,
            "{}{mark} ({})",
            plain(&function.name),
            plain(&function.binary)
        )?;
    }
    Ok(())
}

/// Says how many rows of a table are left out, if any are.
fn more(left_out: usize, noun: &str, out: &mut dyn Write) -> io::Result<()> {
    if left_out == 0 {
        return Ok(());
    }
    let rows = counted(left_out as u64, &format!("more {noun}"));
    writeln!(out, "  and {rows}; --limit 0 shows all")
}

fn thread_name(thread: &ThreadName) -> String {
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
