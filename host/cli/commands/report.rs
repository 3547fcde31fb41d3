//! `ptframe report`.

use crate::arguments::{
    ClockArguments, DecodingArguments, PerfHabits, PrintingArguments, QueryArguments, limit_or,
};
use crate::run::{self, Needs};
use anyhow::{Result, bail, ensure};
use ptframe::internal::Job;
use ptframe::{By, Grain, Query};
use ptframe_report::{Pruning, Reporter, Sort, Summand, Weight, json, text};
use std::io::{self, Write};
use std::process::ExitCode;

/// The default `--limit` for a table.
const ROWS_SHOWN: usize = 30;
/// The default `--limit` for the slowest calls of a function, and for the lines that explain one.
const SLOWEST_SHOWN: usize = 10;
/// The default `--min-share` for text, in percent.
const MIN_SHARE_SHOWN: f64 = 1.0;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("view"))]
#[command(group = clap::ArgGroup::new("trees").args(["tree", "callers", "call"]).multiple(true))]
pub struct Arguments {
    /// Show the call tree
    #[arg(long, group = "view")]
    tree: bool,
    /// Show who called the function NAME, and who called them
    #[arg(long, value_name = "NAME", group = "view")]
    callers: Option<String>,
    /// Show how long the calls of NAME took: percentiles, a histogram and the slowest. With --tree,
    /// --by or --call, show only what those calls ran. For SPE, show the samples of its instructions
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show why the slowest call of --function was slower than a typical one
    #[arg(long, group = "view", requires = "function")]
    explain: bool,
    /// Show each thread's last N calls and returns, and its final stack. With --by, its last N
    /// lines or branches
    #[arg(long, value_name = "N", group = "view", conflicts_with_all = ["function", "weight"])]
    last: Option<usize>,
    /// What the rows of the table are [default: function]
    #[arg(long, value_enum, ignore_case = true, conflicts_with_all = ["tree", "callers", "explain"])]
    by: Option<Rows>,
    /// The order of the functions [default: own]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "view")]
    sort: Option<SortName>,
    /// Show N rows or slowest calls, or all for 0 [default: 30 rows, all in JSON; 10 calls]
    #[arg(long, value_name = "N", conflicts_with_all = ["tree", "callers", "last"])]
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
    #[command(flatten)]
    query: QueryArguments,
    #[command(flatten)]
    printing: PrintingArguments,
    #[command(flatten)]
    habits: PerfHabits,
}

/// The values of `--by`.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Rows {
    #[value(alias = "functions", alias = "call", alias = "calls")]
    Function,
    #[value(alias = "lines")]
    Line,
    #[value(alias = "files")]
    File,
    #[value(alias = "binaries", alias = "dso")]
    Binary,
    #[value(alias = "branches")]
    Branch,
}

impl Rows {
    /// `None` for functions, which come from the call stacks.
    pub fn of_source(self) -> Option<By> {
        match self {
            Rows::Function => None,
            Rows::Line => Some(By::Line),
            Rows::File => Some(By::File),
            Rows::Binary => Some(By::Binary),
            Rows::Branch => Some(By::Branch),
        }
    }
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

/// The report that the options choose.
#[derive(Clone, Copy)]
enum View<'a> {
    Functions,
    Tree,
    Callers(&'a str),
    Table(By),
    Latency,
    Explanation,
    Endings(usize, Grain),
}

/// Prints the report that the options choose.
pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.clock.apply_to(&mut arguments.decoding);
    let is_text = !arguments.printing.json;
    if let Some(status) = arguments.habits.run_instead(&arguments.decoding, is_text)? {
        return Ok(status);
    }
    let view = arguments.view()?;
    let query = arguments.query.to_query(arguments.function.as_ref());
    let wants = match view {
        View::Endings(..) => ptframe_stacks::WANTS,
        View::Table(_) => Reporter::wants_for_counts(&query),
        _ => Reporter::WANTS,
    };
    let summand = match view {
        View::Functions | View::Tree => Some(Summand::Profile),
        View::Callers(name) => Some(Summand::ProfileThatHas(name)),
        View::Table(By::Branch) => Some(Summand::Flow),
        View::Table(_) => Some(Summand::Counts),
        View::Latency => Some(Summand::Latency(limit_or(arguments.limit, SLOWEST_SHOWN))),
        View::Explanation | View::Endings(..) => None,
    };
    if arguments.decoding.each().len() > 1 {
        ensure!(summand.is_some(), "--explain and --last take one recording");
        ensure!(
            !arguments.habits.has_header(),
            "--header takes one recording"
        );
    }
    let needs = Needs::of(wants);
    let (report, outcome) = run::report(
        &arguments.decoding,
        &query,
        needs,
        summand,
        |job, reporter| {
            arguments.habits.print_header(job.trace(), is_text)?;
            let mut out = Vec::new();
            if !job.has_flow() && matches!(view, View::Functions | View::Latency) {
                arguments.write_samples(&query, reporter, &mut out)?;
            } else {
                arguments.write(view, job, reporter, &mut out)?;
            }
            Ok(out)
        },
    )?;
    io::stdout().write_all(&report)?;
    Ok(crate::messages::tell_outcome(outcome))
}

impl Arguments {
    fn view(&self) -> Result<View<'_>> {
        let by = self.by.and_then(Rows::of_source);
        let view = if let Some(count) = self.last {
            let grain = match by {
                None => Grain::Call,
                Some(By::Line) => Grain::Line,
                Some(By::Branch) => Grain::Branch,
                Some(_) => bail!("--last goes back by function, line or branch"),
            };
            View::Endings(count, grain)
        } else if let Some(name) = &self.callers {
            View::Callers(name)
        } else if self.explain {
            View::Explanation
        } else if let Some(by) = by {
            View::Table(by)
        } else if self.tree || self.query.call.is_some() && self.by.is_none() {
            View::Tree
        } else if self.function.is_some() && self.by.is_none() {
            View::Latency
        } else {
            View::Functions
        };
        ensure!(
            self.sort.is_none() || matches!(view, View::Functions),
            "--sort applies only to the table of functions"
        );
        let is_tree = matches!(view, View::Tree | View::Callers(_));
        ensure!(
            is_tree || self.min_share.is_none() && self.max_depth.is_none(),
            "--min-share and --max-depth apply only to a tree"
        );
        ensure!(
            !is_tree || self.limit.is_none(),
            "--limit does not apply to a tree; use --min-share or --max-depth"
        );
        Ok(view)
    }

    fn write(
        &self,
        view: View,
        job: &Job,
        reporter: &mut Reporter,
        out: &mut dyn Write,
    ) -> Result<()> {
        let is_json = self.printing.json;
        let style = self.printing.style();
        match view {
            View::Functions => self.write_functions(job, reporter, out)?,
            View::Tree => self.write_tree(None, reporter, out)?,
            View::Callers(name) => self.write_tree(Some(name), reporter, out)?,
            View::Table(by) => {
                let table = reporter.table(by, self.rows())?;
                if is_json {
                    json::write(&table, out)?;
                } else {
                    text::source_table(&table, style, out)?;
                }
            }
            View::Latency => {
                let latency = reporter.latency(limit_or(self.limit, SLOWEST_SHOWN))?;
                if is_json {
                    json::latency(&latency, out)?;
                } else {
                    text::latency(&latency, style, out)?;
                }
            }
            View::Explanation => {
                let explanation =
                    reporter.explain(self.printing.rows(self.limit, SLOWEST_SHOWN))?;
                if is_json {
                    json::write(&explanation, out)?;
                } else {
                    text::explanation(&explanation, style, out)?;
                }
            }
            View::Endings(count, grain) => {
                let endings = reporter.endings(count, grain)?;
                if is_json {
                    json::write(&endings, out)?;
                } else {
                    text::endings(&endings, style, out)?;
                }
            }
        }
        Ok(())
    }

    /// The number of rows to show in a table.
    fn rows(&self) -> usize {
        self.printing.rows(self.limit, ROWS_SHOWN)
    }

    /// Writes the report of a trace that has only samples.
    fn write_samples(
        &self,
        query: &Query,
        reporter: &mut Reporter,
        out: &mut dyn Write,
    ) -> Result<()> {
        if query.instructions.is_some() || query.call.is_some() {
            bail!(ptframe_report::Error::NoFlow);
        }
        let sampled = reporter.sampled(query.weight == Some(Weight::Time))?;
        if self.printing.json {
            json::sampled(&sampled, self.rows(), out)?;
        } else {
            text::sampled(&sampled, self.rows(), self.printing.style(), out)?;
        }
        Ok(())
    }

    /// Writes the call tree, or with a name the tree of its callers.
    fn write_tree(
        &self,
        name: Option<&str>,
        reporter: &mut Reporter,
        out: &mut dyn Write,
    ) -> Result<()> {
        let is_json = self.printing.json;
        let default_min_share = if is_json { 0.0 } else { MIN_SHARE_SHOWN };
        let pruning = Pruning {
            min_share: self.min_share.unwrap_or(default_min_share),
            max_depth: self.max_depth.unwrap_or(u32::MAX),
        };
        let profile = match name {
            Some(name) => reporter.profile_that_has(name)?,
            None => reporter.profile()?,
        };
        let weight = reporter.weight(Weight::Instructions)?;
        let (key, rows) = match name {
            Some(name) => ("callers", profile.callers(name, pruning, weight)?),
            None => ("tree", profile.tree(pruning, weight)),
        };
        if is_json {
            json::rows(&profile, key, &rows, None, out)?;
        } else {
            text::tree(&profile, &rows, weight, key, self.printing.style(), out)?;
        }
        Ok(())
    }

    fn write_functions(
        &self,
        job: &Job,
        reporter: &mut Reporter,
        out: &mut dyn Write,
    ) -> Result<()> {
        let sort = match self.sort.unwrap_or(SortName::Own) {
            SortName::Own => Sort::Own,
            SortName::Total => Sort::Total,
            SortName::Calls => Sort::Calls,
        };
        let profile = reporter.profile()?;
        let weight = reporter.weight(Weight::Instructions)?;
        let shows_samples =
            job.has_sample_kinds() && self.function.is_none() && !reporter.is_of_sum();
        let sampled = shows_samples.then(|| reporter.sampled(false)).transpose()?;
        let all = profile.by_function(sort, weight);
        let (rows, rest) = all.split_at(self.rows().min(all.len()));
        if self.printing.json {
            return Ok(json::rows(
                &profile,
                "functions",
                rows,
                sampled.as_ref(),
                out,
            )?);
        }
        let style = self.printing.style();
        text::functions(&profile, rows, rest.len(), weight, style, out)?;
        if let Some(sampled) = sampled.filter(|sampled| sampled.total.samples != 0) {
            writeln!(out)?;
            text::sampled(&sampled, self.rows(), style, out)?;
        }
        Ok(())
    }
}
