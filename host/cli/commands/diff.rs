//! `ptframe diff`.

use super::report::Rows;
use crate::arguments::{ClockArguments, DecodingArguments, PrintingArguments, QueryArguments};
use crate::run::{self, Needs};
use crate::staging::StagedFile;
use crate::standard_output::BUFFER_BYTES;
use anyhow::{Context, Result, bail};
use ptframe::internal::Job;
use ptframe::internal::diagnosis::Outcome;
use ptframe::{Difference, Query, Weight};
use ptframe_report::{ProfilePair, Reporter, Summand, json, text};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The default `--limit` for text.
const CHANGES_SHOWN: usize = 30;

#[derive(clap::Args)]
#[command(
    override_usage = "ptframe diff [OPTIONS] <OLD> <NEW>\n       ptframe diff [OPTIONS] --old <PATH>... --new <PATH>..."
)]
#[command(mut_arg("paths", |paths| paths.help("The old recording, and then the new one")))]
pub struct Arguments {
    /// Several old recordings, which are added up
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "new")]
    old: Vec<PathBuf>,
    /// Several new recordings
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "old")]
    new: Vec<PathBuf>,
    /// What to compare [default: function]
    #[arg(long, value_enum, ignore_case = true)]
    #[arg(value_name = "function|line|file|binary", hide_possible_values = true)]
    by: Option<Rows>,
    /// Compare only what the calls of NAME ran
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show the N largest changes, or all for 0 [default: 30, and all in JSON]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Write a differential flame graph instead
    #[arg(long, value_enum, ignore_case = true, requires = "output")]
    #[arg(conflicts_with_all = ["by", "limit", "json"])]
    format: Option<Format>,
    /// The file for --format, or - for standard output
    #[arg(short, long, value_name = "OUT", requires = "format")]
    output: Option<PathBuf>,
    #[command(flatten)]
    decoding: DecodingArguments,
    #[command(flatten)]
    clock: ClockArguments,
    #[command(flatten)]
    query: QueryArguments,
    #[command(flatten)]
    printing: PrintingArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One page, red where the new recording costs more and blue where it costs less
    Html,
    /// Folded stacks with the old and the new count, for flamegraph.pl
    Folded,
}

/// Prints what has changed, or writes a flame graph of it.
pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.clock.apply_to(&mut arguments.decoding);
    let recordings = arguments.sides()?;
    let query = arguments.query.to_query(arguments.function.as_ref());
    let weight = query.weight.unwrap_or(Weight::Instructions);
    if let Some((format, out)) = arguments.format.zip(arguments.output.as_deref()) {
        return write_flame_graph(&recordings, &query, weight, format, out);
    }
    let by = arguments.by.and_then(Rows::of_source);
    let (wants, summand) = match by {
        Some(_) => (Reporter::wants_for_counts(&query), Summand::Counts),
        None => (Reporter::WANTS, Summand::Profile),
    };
    let ([old, new], outcome) = of_both(&recordings, &query, wants, summand, |_, reporter| {
        Ok(reporter.measurement(by)?)
    })?;
    let mut difference = Difference::of(&old, &new, weight);
    let limit = arguments.printing.rows(arguments.limit, CHANGES_SHOWN);
    let mut out = Vec::new();
    if arguments.printing.json {
        difference.rows.truncate(limit);
        json::write(&difference, &mut out)?;
    } else {
        text::difference(&difference, limit, arguments.printing.style(), &mut out)?;
    }
    io::stdout().write_all(&out)?;
    Ok(crate::messages::tell_outcome(outcome))
}

impl Arguments {
    /// The arguments for the old recordings, and for the new ones.
    fn sides(&self) -> Result<[DecodingArguments; 2]> {
        if self.old.is_empty() {
            if let Ok(sides) = self.decoding.each().try_into() {
                return Ok(sides);
            }
        } else if self.decoding.source.is_default() {
            return Ok([&self.old, &self.new].map(|it| self.decoding.with_paths(it.clone())));
        }
        bail!("diff compares two recordings: ptframe diff OLD NEW; or several: --old A B --new C D")
    }
}

fn write_flame_graph(
    recordings: &[DecodingArguments; 2],
    query: &Query,
    weight: Weight,
    format: Format,
    out: &Path,
) -> Result<ExitCode> {
    let each: Vec<_> = recordings
        .iter()
        .flat_map(DecodingArguments::each)
        .collect();
    let inputs: Vec<&Path> = each.iter().map(|it| it.source.path()).collect();
    let mut staged = StagedFile::create(out, &inputs)?;
    let ([old, new], outcome) = of_both(
        recordings,
        query,
        Reporter::WANTS,
        Summand::Profile,
        |job, reporter| {
            staged.check_against(job.trace())?;
            Ok(reporter.profile()?)
        },
    )?;
    let pair = ProfilePair::of(&old, &new);
    staged.fill(|file| {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
        match format {
            Format::Html => pair.write_html(weight, &mut file)?,
            Format::Folded => pair.write_folded(weight, &mut file)?,
        }
        Ok(file.flush()?)
    })?;
    run::finish(staged, outcome, out)
}

/// Asks the same of each side. Each message names its recording.
fn of_both<T>(
    [old, new]: &[DecodingArguments; 2],
    query: &Query,
    wants: u32,
    summand: Summand,
    ask: impl Fn(&Job, &mut Reporter) -> Result<T>,
) -> Result<([T; 2], Outcome)> {
    let mut both = Outcome::default();
    let mut of_one = |side: &DecodingArguments, option: &str| {
        let name = match &side.each()[..] {
            [only] => only.source.path().display().to_string(),
            _ => option.into(),
        };
        let needs = Needs::of(wants);
        let (answer, outcome) = run::report(side, query, needs, Some(summand), |job, reporter| {
            ask(job, reporter).with_context(|| name.clone())
        })?;
        both.add(&name, outcome);
        anyhow::Ok(answer)
    };
    let answers = [of_one(old, "--old")?, of_one(new, "--new")?];
    Ok((answers, both))
}
