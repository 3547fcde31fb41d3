//! The export formats that are made from call stacks or from source lines.

use super::timeline::TimelineArguments;
use crate::arguments::QueryArguments;
use crate::messages::warn;
use anyhow::{Result, bail, ensure};
use ptframe::ExportFormat::{self, Callgrind, Folded, Html, Lcov, Perfetto, Pprof};
use ptframe::Query;
use ptframe::internal::diagnosis::words::count;
use ptframe_report::Reporter;
use std::io::Write;

#[derive(clap::Args)]
#[command(next_help_heading = "Flame graphs, timelines and source")]
pub struct ReportArguments {
    /// Only the calls of the function NAME, with all that they call
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// For html and perfetto: leave out inlined frames
    #[arg(long, conflicts_with = "inline")]
    no_inline: bool,
    /// For html: put no source code into the page
    #[arg(long)]
    no_source: bool,
    /// For folded: end the names of guessed frames with " ?"
    #[arg(long)]
    mark_guesses: bool,
    /// For lcov: also list the source files that are not on this machine
    #[arg(long)]
    all_files: bool,
    #[command(flatten)]
    query: QueryArguments,
    #[command(flatten)]
    timeline: TimelineArguments,
}

impl ReportArguments {
    /// The query for a format. A page and a timeline have inlined frames unless told otherwise.
    pub fn to_query(&self, format: ExportFormat) -> Query {
        let mut query = self.query.to_query(self.function.as_ref());
        query.inline |= matches!(format, Html | Perfetto) && !self.no_inline;
        query
    }

    /// The query for a table. Options of other formats are refused.
    #[cfg(feature = "parquet")]
    pub fn query_of_table(&self) -> Result<Query> {
        self.check_format(None)?;
        let query = self.query.to_query(self.function.as_ref());
        ensure!(query.weight.is_none(), "--weight does not apply to a table");
        Ok(query)
    }

    /// Whether the user wants to hear of missing debug information.
    pub fn needs_lines(&self, format: ExportFormat) -> bool {
        self.query.inline || !matches!(format, Html | Perfetto)
    }

    /// Decodes the trace, and writes it in `format`.
    pub fn write(
        &self,
        format: ExportFormat,
        reporter: &mut Reporter,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        match format {
            Html => reporter.write_html(!self.no_source, out)?,
            Folded => reporter.write_folded(self.mark_guesses, out)?,
            Perfetto => self.timeline.write(reporter, out)?,
            Callgrind => reporter.write_callgrind(out)?,
            Pprof => reporter.write_pprof(out)?,
            Lcov => {
                let gaps = reporter.write_lcov(self.all_files, out)?;
                if gaps != 0 {
                    warn(&format!(
                        "the trace has {}, so the coverage is a lower bound",
                        count(gaps, "gap")
                    ));
                }
            }
            _ => bail!("this command does not know the format {format:?}"),
        }
        Ok(())
    }

    /// Refuses an option that would have no effect. `format` is `None` for any other format.
    pub fn check(&self, format: Option<ExportFormat>) -> Result<()> {
        const ALL: &[ExportFormat] = &[Html, Folded, Perfetto, Lcov, Callgrind, Pprof];
        const WITH_WEIGHT: &[ExportFormat] = &[Html, Folded, Perfetto, Callgrind, Pprof];
        let query = self.query.to_query(self.function.as_ref());
        refuse("--function", query.function.is_some(), ALL, format)?;
        refuse("--instructions", query.instructions.is_some(), ALL, format)?;
        refuse("--inline", query.inline, ALL, format)?;
        refuse("--weight", query.weight.is_some(), WITH_WEIGHT, format)?;
        self.check_format(format)
    }

    /// The same for the options that are no part of a query.
    fn check_format(&self, format: Option<ExportFormat>) -> Result<()> {
        let has_depth = self.timeline.max_depth.is_some();
        let has_duration = self.timeline.min_duration.is_some();
        refuse("--no-inline", self.no_inline, &[Html, Perfetto], format)?;
        refuse("--no-source", self.no_source, &[Html], format)?;
        refuse("--mark-guesses", self.mark_guesses, &[Folded], format)?;
        refuse("--all-files", self.all_files, &[Lcov], format)?;
        refuse("--max-depth", has_depth, &[Perfetto], format)?;
        refuse("--min-duration", has_duration, &[Perfetto], format)
    }
}

/// Fails if an option is given, and `format` is not one of its `formats`.
fn refuse(
    option: &str,
    is_given: bool,
    formats: &[ExportFormat],
    format: Option<ExportFormat>,
) -> Result<()> {
    let names = formats.iter().map(|it| format!("{it:?}").to_lowercase());
    ensure!(
        !is_given || format.is_some_and(|format| formats.contains(&format)),
        "{option} applies only to --format {}",
        names.collect::<Vec<_>>().join(", ")
    );
    Ok(())
}
