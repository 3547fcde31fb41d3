//! `ptframe report`.

use crate::arguments::{ClockArguments, DecodingArguments, WeightName, choose_weight};
use crate::run::{self, Needs, require_flow};
use anyhow::Result;
use ptframe::internal::Job;
use ptframe_report::{Profile, Pruning, Sampled, Sort, Weight, json, text};
use std::io::{self, Write};
use std::process::ExitCode;

/// The default `--limit` for the table of functions.
const FUNCTIONS_SHOWN: usize = 30;
/// The default `--limit` for the slowest calls of a function.
const SLOWEST_SHOWN: usize = 10;
/// The default `--min-share` for text, in percent.
const MIN_SHARE_SHOWN: f64 = 1.0;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("view"))]
#[command(group = clap::ArgGroup::new("trees").args(["tree", "callers"]))]
pub struct Arguments {
    /// Show the call tree
    #[arg(long, group = "view")]
    tree: bool,
    /// Show who called the function NAME, and who called them
    #[arg(long, value_name = "NAME", group = "view")]
    callers: Option<String>,
    /// Show how long the calls of NAME took: percentiles, a histogram and the slowest. For SPE,
    /// show the samples of its instructions
    #[arg(long, value_name = "NAME", group = "view")]
    function: Option<String>,
    /// Show each thread's last N calls and returns, and its final stack
    #[arg(long, value_name = "N", group = "view")]
    last: Option<usize>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// What shares, order and latency go by [default: instructions; for --function, time if the
    /// trace has it]. For SPE, time is the samples' latency
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "last")]
    weight: Option<WeightName>,
    /// The order of the functions [default: own]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "view")]
    sort: Option<SortName>,
    /// Show N functions or slowest calls, or all for 0 [default: 30 functions, all in JSON; 10
    /// calls]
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
enum SortName {
    Own,
    Total,
    Calls,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').parse() {
        Ok(share) if (0.0..=100.0).contains(&share) => Ok(share),
        _ => Err("expected a number from 0 to 100"),
    }
}

/// Prints the report that the options choose.
pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.clock.apply_to(&mut arguments.decoding);
    let mut wants = ptframe_stacks::WANTS;
    if arguments.last.is_none() {
        wants |= ptframe::internal::WANTS_NO_ADDRESSES;
    }
    let needs = Needs {
        wants,
        ..Needs::default()
    };
    let (report, outcome) = run::decode(&arguments.decoding, needs, |job| report(&arguments, job))?;
    io::stdout().write_all(&report)?;
    Ok(outcome.tell())
}

fn report(arguments: &Arguments, job: &Job) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let needs_calls = arguments.tree || arguments.callers.is_some() || arguments.last.is_some();
    if !job.has_flow() && !needs_calls {
        arguments.write_samples(job, &mut out)?;
        return Ok(out);
    }
    require_flow(job)?;
    if let Some(count) = arguments.last {
        let endings = job.endings(count)?;
        if arguments.json {
            json::endings(&endings, &mut out)?;
        } else {
            text::endings(&endings, &mut out)?;
        }
    } else if let Some(name) = &arguments.function {
        let weight = choose_weight(arguments.weight, Weight::Time, job)?;
        let latency = job.latency(name, weight, arguments.limit(SLOWEST_SHOWN))??;
        if arguments.json {
            json::latency(&latency, &mut out)?;
        } else {
            text::latency(&latency, &mut out)?;
        }
    } else {
        let weight = choose_weight(arguments.weight, Weight::Instructions, job)?;
        let profile = job.profile()?;
        let shows_samples = job.has_sample_kinds() && !needs_calls;
        let sampled = shows_samples.then(|| job.sampled(false)).transpose()?;
        arguments.write_profile(&profile, sampled.as_ref(), weight, &mut out)?;
    }
    Ok(out)
}

impl Arguments {
    fn limit(&self, default: usize) -> usize {
        match self.limit {
            None => default,
            Some(0) => usize::MAX,
            Some(limit) => limit,
        }
    }

    /// The number of functions to show.
    fn function_limit(&self) -> usize {
        self.limit(if self.json {
            usize::MAX
        } else {
            FUNCTIONS_SHOWN
        })
    }

    /// Writes the report of a trace that has only samples.
    fn write_samples(&self, job: &Job, out: &mut dyn Write) -> Result<()> {
        let mut sampled = job.sampled(matches!(self.weight, Some(WeightName::Time)))?;
        if let Some(name) = &self.function {
            sampled.keep_function(name)?;
        }
        if self.json {
            json::sampled(&sampled, self.function_limit(), out)?;
        } else {
            text::sampled(&sampled, self.function_limit(), out)?;
        }
        Ok(())
    }

    fn write_profile(
        &self,
        profile: &Profile,
        sampled: Option<&Sampled>,
        weight: Weight,
        out: &mut dyn Write,
    ) -> Result<()> {
        let default_min_share = if self.json { 0.0 } else { MIN_SHARE_SHOWN };
        let pruning = Pruning {
            min_share: self.min_share.unwrap_or(default_min_share),
            max_depth: self.max_depth.unwrap_or(u32::MAX),
        };
        let (key, rows) = match &self.callers {
            Some(name) => ("callers", profile.callers(name, pruning, weight)?),
            None if self.tree => ("tree", profile.tree(pruning, weight)),
            None => return self.write_functions(profile, sampled, weight, out),
        };
        if self.json {
            json::rows(profile, key, &rows, None, out)?;
        } else {
            text::tree(profile, &rows, weight, key, out)?;
        }
        Ok(())
    }

    fn write_functions(
        &self,
        profile: &Profile,
        sampled: Option<&Sampled>,
        weight: Weight,
        out: &mut dyn Write,
    ) -> Result<()> {
        let sort = match self.sort.unwrap_or(SortName::Own) {
            SortName::Own => Sort::Own,
            SortName::Total => Sort::Total,
            SortName::Calls => Sort::Calls,
        };
        let all = profile.by_function(sort, weight);
        let (rows, rest) = all.split_at(self.function_limit().min(all.len()));
        if self.json {
            return Ok(json::rows(profile, "functions", rows, sampled, out)?);
        }
        text::functions(profile, rows, rest.len(), weight, out)?;
        if let Some(sampled) = sampled.filter(|sampled| sampled.total.samples != 0) {
            writeln!(out)?;
            text::sampled(sampled, self.function_limit(), out)?;
        }
        Ok(())
    }
}
