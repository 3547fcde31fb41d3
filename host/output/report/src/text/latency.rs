//! The text of `report --function`.

use super::names::{Names, Style};
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, duration};
use super::{function_headings, notes, thread_name, time_range};
use crate::latency::{HISTOGRAM_BINS, PERCENTILES};
use crate::{Latency, Weight};
use std::io::{self, Write};

const BAR_WIDTH: u64 = 40;

/// Writes the report of `--function`.
pub fn latency(latency: &Latency, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let values = &latency.distribution;
    let amount = match latency.weight {
        Weight::Time => duration,
        Weight::Instructions => count,
    };
    let unit = match latency.weight {
        Weight::Time => "latency",
        Weight::Instructions => "instructions",
    };
    function_headings(&latency.functions, out)?;
    write!(out, "{}", counted(values.count(), "complete call"))?;
    if latency.incomplete_calls != 0 {
        write!(
            out,
            ", and {} whose start or end is not shown",
            count(latency.incomplete_calls)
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
    let time = |time: Option<u64>| time.map(duration).unwrap_or_default();
    let callers = latency
        .slowest
        .iter()
        .filter_map(|call| call.caller.as_ref());
    let names = Names::of(callers.map(|caller| &*caller.name), style);
    Table::of(&latency.slowest)
        .column("latency", Right, |call| time(call.latency_ns))
        .column("running", Right, |call| time(call.running_ns))
        .column("instructions", Right, |call| count(call.instructions))
        .column("--time", Left, |call| time_range(call).unwrap_or_default())
        .column("after instruction", Right, |call| {
            if call.start_ns.is_some() {
                String::new()
            } else {
                count(call.after_instruction)
            }
        })
        .column("recording", Left, |call| {
            call.recording.clone().unwrap_or_default()
        })
        .column("thread", Left, |call| thread_name(&call.thread))
        .column("trace", Left, |call| {
            if call.has_gap { "has a gap" } else { "" }.into()
        })
        .column("caller", Left, |call| {
            call.caller
                .as_ref()
                .map_or(String::new(), |caller| names.marked(caller, false))
        })
        .write(out)?;
    notes(false, latency.gaps, out)
}
