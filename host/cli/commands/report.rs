//! `ptframe report`.

use crate::arguments::{ClockArguments, DecodingArguments};
use crate::run::{self, Needs};
use anyhow::{Result, ensure};
use ptframe::internal::Job;
use ptframe_report::{Profile, Pruning, Sort, Weight, json, text};
use std::io::{self, Write};
use std::process::ExitCode;

const FUNCTIONS_SHOWN: usize = 30;
const SLOWEST_SHOWN: usize = 10;
/// In percent.
const SMALLEST_SHARE_SHOWN: f64 = 1.0;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("view"), group = clap::ArgGroup::new("trees").args(["tree", "callers"]))]
pub struct Arguments {
    /// Show the call tree
    #[arg(long, group = "view")]
    tree: bool,
    /// Show who called the function NAME, and who called them
    #[arg(long, value_name = "NAME", group = "view")]
    callers: Option<String>,
    /// Show how long the calls of NAME took: percentiles, a histogram and the slowest
    #[arg(long, value_name = "NAME", group = "view")]
    function: Option<String>,
    /// Show each thread's last N calls and returns, and its final stack
    #[arg(long, value_name = "N", group = "view")]
    last: Option<usize>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// What shares, order and latency go by [default: instructions; for --function, time if the trace has it]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "last")]
    weight: Option<WeightName>,
    /// The order of the functions [default: own]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "view")]
    sort: Option<SortName>,
    /// Show N functions or slowest calls, or all for 0 [default: 30 functions, all in JSON; 10 calls]
    #[arg(long, value_name = "N", conflicts_with_all = ["trees", "last"])]
    limit: Option<usize>,
    /// Leave out the branches of a tree below PERCENT [default: 1, and 0 in JSON]
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "trees")]
    min_share: Option<f64>,
    /// Show N levels of a tree
    #[arg(long, value_name = "N", requires = "trees")]
    max_depth: Option<u32>,
    #[command(flatten)]
    decoding: DecodingArguments,
    #[command(flatten)]
    clock: ClockArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum WeightName {
    Instructions,
    Time,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SortName {
    Own,
    Total,
    Calls,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let share = text.trim().trim_end_matches('%').parse().ok();
    share
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or("expected a number from 0 to 100")
}

/// The weight that was asked for, or else `default` if the trace allows it.
pub fn weight(name: Option<WeightName>, default: Weight, job: &Job) -> Result<Weight> {
    match name {
        Some(WeightName::Time) => {
            ensure!(
                job.is_timed(),
                "--weight time needs timestamps on the recording's clock, and this trace has none; \
                 record on each CPU (without --per-thread), or use --weight instructions"
            );
            Ok(Weight::Time)
        }
        None if job.is_timed() => Ok(default),
        _ => Ok(Weight::Instructions),
    }
}

/// Refuses a recording in which there is nothing to follow.
pub fn require_trace(job: &Job) -> Result<()> {
    ensure!(
        job.trace().plugin().is_some(),
        "the recording holds no hardware trace; `perf report` reads its samples"
    );
    Ok(())
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.clock.apply_to(&mut arguments.decoding);
    let needs = Needs {
        wants: ptframe_stacks::WANTS,
        ..Needs::default()
    };
    let (report, outcome) = run::decode(&arguments.decoding, needs, |job| report(&arguments, job))?;
    io::stdout().write_all(&report)?;
    Ok(outcome.tell())
}

fn report(arguments: &Arguments, job: &Job) -> Result<Vec<u8>> {
    require_trace(job)?;
    let mut out = Vec::new();
    if let Some(count) = arguments.last {
        let write = if arguments.json {
            json::endings
        } else {
            text::endings
        };
        write(&job.endings(count)?, &mut out)?;
    } else if let Some(name) = &arguments.function {
        let write = if arguments.json {
            json::latency
        } else {
            text::latency
        };
        let weight = weight(arguments.weight, Weight::Time, job)?;
        write(
            &job.latency(name, weight, arguments.limit(SLOWEST_SHOWN))??,
            &mut out,
        )?;
    } else {
        let weight = weight(arguments.weight, Weight::Instructions, job)?;
        arguments.write_profile(&job.profile()?, weight, &mut out)?;
    }
    Ok(out)
}

impl Arguments {
    fn limit(&self, default: usize) -> usize {
        self.limit
            .map_or(default, |limit| if limit == 0 { usize::MAX } else { limit })
    }

    fn write_profile(&self, profile: &Profile, weight: Weight, out: &mut dyn Write) -> Result<()> {
        let pruning = Pruning {
            min_share: self
                .min_share
                .unwrap_or(if self.json { 0.0 } else { SMALLEST_SHARE_SHOWN }),
            max_depth: self.max_depth.unwrap_or(u32::MAX),
        };
        let (key, rows) = match &self.callers {
            Some(name) => ("callers", profile.callers(name, pruning, weight)?),
            None if self.tree => ("tree", profile.tree(pruning, weight)),
            None => return self.write_functions(profile, weight, out),
        };
        Ok(if self.json {
            json::rows(profile, key, &rows, out)
        } else {
            text::tree(profile, &rows, weight, key, out)
        }?)
    }

    fn write_functions(
        &self,
        profile: &Profile,
        weight: Weight,
        out: &mut dyn Write,
    ) -> Result<()> {
        let sort = match self.sort.unwrap_or(SortName::Own) {
            SortName::Own => Sort::Own,
            SortName::Total => Sort::Total,
            SortName::Calls => Sort::Calls,
        };
        let all = profile.by_function(sort, weight);
        let (rows, rest) = all.split_at(
            self.limit(if self.json {
                usize::MAX
            } else {
                FUNCTIONS_SHOWN
            })
            .min(all.len()),
        );
        match self.json {
            true => json::rows(profile, "functions", rows, out)?,
            false => text::functions(profile, rows, rest.len(), weight, out)?,
        }
        Ok(())
    }
}
