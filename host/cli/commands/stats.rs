//! `ptframe stats`.

use crate::arguments::{ClockArguments, DecodingArguments};
use crate::run::{self, Needs};
use anyhow::Result;
use ptframe::{BinaryCounts, Counts, KindCounts, Losses, ThreadCounts};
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
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sample_kinds: Vec<KindCounts>,
    #[serde(skip)]
    has_flow: bool,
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
        Ok(Stats::new(
            job.trace().plugin(),
            job.has_flow(),
            job.counts()?,
        ))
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
    fn new(plugin: Option<String>, has_flow: bool, counts: Counts) -> Stats {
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
            samples: (!counts.sample_kinds.is_empty()).then_some(counts.samples),
            sample_kinds: counts.sample_kinds,
            has_flow,
            errors,
            trace_bytes,
            undecoded_bytes,
            binaries: counts.binaries,
            threads: counts.threads,
        }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        if self.has_flow {
            writeln!(out, "{:>15} instructions", self.instructions)?;
            writeln!(out, "{:>15} taken branches", self.taken_branches)?;
        }
        if let Some(samples) = self.samples {
            writeln!(out, "{samples:>15} samples")?;
        }
        writeln!(out, "{:>15} errors", self.errors)?;
        writeln!(out, "{:>15} bytes of trace", self.trace_bytes)?;
        if self.has_flow {
            self.print_flow(out)?;
        }
        match self.samples {
            Some(total @ 1..) => self.print_samples(total, out),
            _ => Ok(()),
        }
    }

    fn print_samples(&self, total: u64, out: &mut impl Write) -> io::Result<()> {
        let kinds = self
            .sample_kinds
            .iter()
            .map(|kind| (kind.samples, kind.name.clone()));
        let binaries = self
            .binaries
            .iter()
            .map(|binary| (binary.samples, binary.name.clone()));
        let threads = self
            .threads
            .iter()
            .map(|thread| (thread.samples, thread_name(thread)));
        let tables: [(&str, Vec<_>); 3] = [
            ("kind", kinds.collect()),
            ("binary", binaries.collect()),
            ("thread", threads.collect()),
        ];
        for (title, rows) in tables {
            writeln!(out, "\n{:>15} {:>7}  {title}", "samples", "share")?;
            for (samples, name) in rows.into_iter().filter(|&(samples, _)| samples != 0) {
                let share = 100.0 * samples as f64 / total as f64;
                writeln!(out, "{samples:>15} {share:>6.2}%  {}", escaped(&name))?;
            }
        }
        Ok(())
    }

    fn print_flow(&self, out: &mut impl Write) -> io::Result<()> {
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
            let name = thread_name(thread);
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

fn thread_name(thread: &ThreadCounts) -> String {
    format!("{} {}/{}", thread.comm, thread.pid, thread.tid)
}

fn heading(out: &mut impl Write, title: &str) -> io::Result<()> {
    writeln!(
        out,
        "\n{:>15} {:>7} {:>15}  {title}",
        "instructions", "share", "taken branches"
    )
}
