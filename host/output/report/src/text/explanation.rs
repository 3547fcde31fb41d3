//! The text of `report --explain`.

use super::names::{Names, Style, excerpt, location};
use super::source::ways_note;
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, duration, plain, signed};
use super::{function_headings, notes, thread_name, time_range};
use crate::{ExplainedCall, Explanation, LineChange, Parting, Ways, Weight};
use std::io::{self, Write};

/// Writes the two calls, the branches between them, and the lines that differ.
pub fn explanation(explanation: &Explanation, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let slow = if explanation.is_slowest {
        "slowest"
    } else {
        "chosen"
    };
    function_headings(&explanation.functions, out)?;
    let calls = counted(explanation.calls, "complete call");
    writeln!(out, "The {slow} of {calls}, against a typical one\n")?;
    let calls = [(slow, &explanation.slow), ("typical", &explanation.typical)];
    call_table(&calls, out)?;

    if explanation.slow.call == explanation.typical.call {
        writeln!(out, "\nThe {slow} call is itself the typical one.")?;
        return notes(false, explanation.gaps, out);
    }

    let partings = [&explanation.cause, &explanation.first_parting];
    let in_partings = partings.into_iter().flatten().flat_map(names_in);
    let in_lines = explanation.lines.iter().map(|line| &*line.function.name);
    let names = Names::narrow(in_partings.chain(in_lines), style);
    let printer = Printer { slow, names };
    let is_cause = |first: &Parting| {
        let cause = explanation.cause.as_ref();
        cause.is_some_and(|it| it.address == first.address && it.function == first.function)
    };
    if let Some(cause) = &explanation.cause {
        printer.parting("The extra work starts at", cause, out)?;
    }
    match &explanation.first_parting {
        Some(first) if is_cause(first) => writeln!(out, "  That is also where they first part.")?,
        Some(first) => printer.parting("They first part at", first, out)?,
        None if explanation.slow.call.instructions == explanation.typical.call.instructions => {
            writeln!(out, "\nBoth took the same branches.")?;
        }
        None => {}
    }
    printer.lines(&explanation.lines, explanation.weight, out)?;
    notes(false, explanation.gaps, out)
}

fn names_in(parting: &Parting) -> impl Iterator<Item = &str> {
    let targets = parting.slow.targets.iter().chain(&parting.typical.targets);
    let targets = targets.map(|target| &*target.function);
    let own = std::iter::once(&*parting.function.name);
    own.chain(parting.leads_to.as_deref()).chain(targets)
}

fn call_table(calls: &[(&str, &ExplainedCall)], out: &mut dyn Write) -> io::Result<()> {
    let time = |time: Option<u64>| time.map(duration).unwrap_or_default();
    Table::of(calls)
        .column("", Left, |(name, _)| (*name).into())
        .column("latency", Right, |(_, it)| time(it.call.latency_ns))
        .column("running", Right, |(_, it)| time(it.call.running_ns))
        .column("switched out", Right, |(_, it)| time(it.switched_out_ns))
        .column("untraced", Right, |(_, it)| time(untraced_ns(it)))
        .column("instructions", Right, |(_, it)| count(it.call.instructions))
        .column("--time", Left, |(_, it)| {
            time_range(&it.call).unwrap_or_default()
        })
        .column("after instruction", Right, |(_, it)| {
            match it.call.start_ns {
                Some(_) => String::new(),
                None => count(it.call.after_instruction),
            }
        })
        .column("thread", Left, |(_, it)| thread_name(&it.call.thread))
        .column("trace", Left, |(_, it)| {
            if it.call.has_gap { "has a gap" } else { "" }.into()
        })
        .write(out)
}

/// The rest of a latency, if there is any. Usually it was spent in a kernel that is not traced.
fn untraced_ns(explained: &ExplainedCall) -> Option<u64> {
    let known = explained.call.running_ns? + explained.switched_out_ns.unwrap_or(0);
    let rest = explained.call.latency_ns?.checked_sub(known);
    rest.filter(|&rest| rest != 0)
}

struct Printer<'a> {
    /// What the slow call is called.
    slow: &'static str,
    names: Names<'a>,
}

impl Printer<'_> {
    fn parting(&self, lead: &str, parting: &Parting, out: &mut dyn Write) -> io::Result<()> {
        let place = match &parting.file {
            Some(file) => location(Some(file), parting.line),
            None => format!("{:#x}", parting.address),
        };
        let function = self.names.marked(&parting.function, false);
        let after = counted(parting.after_instructions, "instruction");
        writeln!(
            out,
            "\n{lead} {} in {}, after {after}",
            plain(&place),
            plain(&function)
        )?;
        if parting.source.is_some() {
            writeln!(out, "    {}", plain(&excerpt(parting.source.as_deref())))?;
        }
        let note = |ways: &Ways| {
            plain(&ways_note(
                ways.taken,
                ways.not_taken,
                &ways.targets,
                &self.names,
            ))
        };
        write!(out, "  {:7}  {}", self.slow, note(&parting.slow))?;
        if parting.detour_instructions != 0 {
            let size = counted(parting.detour_instructions, "instruction");
            write!(out, "; leads to {size}")?;
            if let Some(name) = &parting.leads_to {
                write!(out, " in {}", plain(&self.names.get(name)))?;
            }
        }
        writeln!(out, "\n  typical  {}", note(&parting.typical))
    }

    fn lines(&self, lines: &[LineChange], weight: Weight, out: &mut dyn Write) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        writeln!(
            out,
            "\nLines that cost more, each with the code inlined into it"
        )?;
        Table::of(lines)
            .column("time", Right, |line| {
                match (line.slow_time_ns, line.typical_time_ns) {
                    (Some(slow), Some(typical)) if weight == Weight::Time => {
                        signed(typical, slow, duration)
                    }
                    _ => String::new(),
                }
            })
            .column("instructions", Right, |line| {
                signed(line.typical_instructions, line.slow_instructions, count)
            })
            .column("function", Left, |line| self.names.get(&line.function.name))
            .column("line", Left, |line| {
                location(line.file.as_deref(), line.line)
            })
            .column("source", Left, |line| excerpt(line.source.as_deref()))
            .write(out)
    }
}
