//! `ptframe stats`.

mod sum;

use crate::arguments::{ClockArguments, DecodingArguments};
use crate::run::{self, Needs};
use anyhow::Result;
use ptframe::internal::Job;
use ptframe::{BinaryCounts, KindCounts, Losses, ThreadCounts};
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
#[derive(Default, Serialize)]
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
    threads: Vec<ThreadRow>,
    #[serde(flatten)]
    several: Option<sum::Several>,
}

#[derive(Serialize)]
struct ThreadRow {
    #[serde(flatten)]
    counts: ThreadCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    recording: Option<String>,
}

/// Prints the counts, as text or JSON.
pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.clock.apply_to(&mut arguments.decoding);
    let needs = Needs::of(ptframe::internal::WANTS_NO_ADDRESSES);
    let (stats, outcome) = match &arguments.decoding.each()[..] {
        [only] => run::decode(only, needs, Stats::of)?,
        several => sum::stats_of(several, needs)?,
    };
    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&stats)?)?;
    } else {
        stats.print(&mut out)?;
    }
    out.flush()?;
    Ok(crate::messages::tell_outcome(outcome))
}

impl Stats {
    fn of(job: &Job) -> Result<Stats> {
        let counts = job.counts()?;
        let row = |counts| ThreadRow {
            counts,
            recording: None,
        };
        let Losses {
            errors,
            trace_bytes,
            undecoded_bytes,
            ..
        } = counts.losses;
        Ok(Stats {
            plugin: job.trace().plugin(),
            instructions: counts.instructions,
            taken_branches: counts.taken_branches,
            samples: (!counts.sample_kinds.is_empty()).then_some(counts.samples),
            sample_kinds: counts.sample_kinds,
            has_flow: job.has_flow(),
            errors,
            trace_bytes,
            undecoded_bytes,
            binaries: counts.binaries,
            threads: counts.threads.into_iter().map(row).collect(),
            several: None,
        })
    }

    /// The title and the rows of the last table: the threads, or else several recordings. A row has
    /// instructions, taken branches and samples, and a name.
    fn parts(&self) -> (&str, Vec<([u64; 3], String)>) {
        if let Some(several) = &self.several {
            let row = |it: &sum::RecordingRow| {
                (
                    [it.instructions, it.taken_branches, it.samples],
                    it.name.clone(),
                )
            };
            return ("recording", several.recordings.iter().map(row).collect());
        }
        let row = |it: &ThreadCounts| {
            (
                [it.instructions, it.taken_branches, it.samples],
                thread_name(it),
            )
        };
        (
            "thread",
            self.threads.iter().map(|it| row(&it.counts)).collect(),
        )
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
        let (title, parts) = self.parts();
        let parts = parts
            .into_iter()
            .map(|([.., samples], name)| (samples, name));
        let tables: [(&str, Vec<_>); 3] = [
            ("kind", kinds.collect()),
            ("binary", binaries.collect()),
            (title, parts.collect()),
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
        let (title, parts) = self.parts();
        heading(out, title)?;
        for ([instructions, taken_branches, _], name) in parts {
            self.row(out, instructions, taken_branches, &name)?;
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
