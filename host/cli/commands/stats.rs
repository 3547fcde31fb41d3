//! `ptframe stats`.

use crate::arguments::{ClockArguments, DecodingArguments};
use crate::run::{self, Needs};
use anyhow::Result;
use ptframe::{BinaryCounts, Counts, Losses, ThreadCounts};
use ptframe_text::escaped;
use serde::Serialize;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    decoding: DecodingArguments,
    #[command(flatten)]
    clock: ClockArguments,
}

/// The object of `--json`.
#[derive(Serialize)]
struct Stats {
    plugin: Option<String>,
    instructions: u64,
    taken_branches: u64,
    errors: u64,
    trace_bytes: u64,
    undecoded_bytes: u64,
    binaries: Vec<BinaryCounts>,
    threads: Vec<ThreadCounts>,
}

/// Prints the counts, as text or JSON.
pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.clock.apply_to(&mut arguments.decoding);
    let needs = Needs {
        wants: ptframe::internal::WANTS_NO_ADDRESSES,
        ..Needs::default()
    };
    let (stats, outcome) = run::decode(&arguments.decoding, needs, |job| {
        Ok(Stats::new(job.trace().plugin(), job.counts()?))
    })?;
    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&stats)?)?;
    } else {
        stats.print(&mut out)?;
    }
    out.flush()?;
    Ok(outcome.tell())
}

impl Stats {
    fn new(plugin: Option<String>, counts: Counts) -> Stats {
        let Losses {
            errors,
            trace_bytes,
            undecoded_bytes,
            ..
        } = counts.losses;
        Stats {
            plugin,
            instructions: counts.instructions,
            taken_branches: counts.taken_branches,
            errors,
            trace_bytes,
            undecoded_bytes,
            binaries: counts.binaries,
            threads: counts.threads,
        }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{:>15} instructions", self.instructions)?;
        writeln!(out, "{:>15} taken branches", self.taken_branches)?;
        writeln!(out, "{:>15} errors", self.errors)?;
        writeln!(out, "{:>15} bytes of trace", self.trace_bytes)?;
        heading(out, "binary")?;
        for binary in &self.binaries {
            self.row(
                out,
                binary.instructions,
                binary.taken_branches,
                &binary.name,
            )?;
        }
        heading(out, "thread")?;
        for thread in &self.threads {
            let name = format!("{} {}/{}", thread.comm, thread.pid, thread.tid);
            self.row(out, thread.instructions, thread.taken_branches, &name)?;
        }
        Ok(())
    }

    fn row(
        &self,
        out: &mut impl Write,
        instructions: u64,
        taken_branches: u64,
        name: &str,
    ) -> io::Result<()> {
        let share = 100.0 * instructions as f64 / self.instructions.max(1) as f64;
        writeln!(
            out,
            "{instructions:>15} {share:>6.2}% {taken_branches:>15}  {}",
            escaped(name)
        )
    }
}

fn heading(out: &mut impl Write, title: &str) -> io::Result<()> {
    writeln!(
        out,
        "\n{:>15} {:>7} {:>15}  {title}",
        "instructions", "share", "taken branches"
    )
}
