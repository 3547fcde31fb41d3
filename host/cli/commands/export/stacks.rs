//! The export formats that are made from call stacks.

use crate::arguments::{WeightName, choose_weight};
use crate::run::require_flow;
use anyhow::{Result, bail, ensure};
use ptframe::internal::Job;
use ptframe_report::{TimelineOptions, Weight, write_folded, write_html};
use std::io::Write;
use std::num::NonZeroUsize;

/// A value of `--format` that is made from call stacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackFormat {
    Html,
    Folded,
    Perfetto,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Flame graphs and timelines")]
pub struct StackArguments {
    /// What widths stand for [default: instructions; for perfetto, time if the trace has it]
    #[arg(long, value_enum, ignore_case = true)]
    weight: Option<WeightName>,
    /// For folded: end the names of guessed frames with " ?"
    #[arg(long)]
    mark_guesses: bool,
    /// For perfetto: keep only the N outermost frames
    #[arg(long, value_name = "N")]
    max_depth: Option<NonZeroUsize>,
    /// For perfetto: leave out calls shorter than this, as in 500ns, 10us or 1.5ms, or in
    /// instructions without time
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    min_duration: Option<Duration>,
    /// For perfetto: leave out inlined frames
    #[arg(long)]
    no_inline: bool,
}

/// The value of `--min-duration`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Duration {
    Nanoseconds(u64),
    /// In the unit of the timeline's clock.
    Plain(u64),
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str =
        "expected a number with ns, us, ms or s, or a whole number without a unit";
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit_in_nanoseconds = match unit {
        "" => return number.parse().map(Duration::Plain).map_err(|_| EXPECTED),
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" => 1e9,
        _ => return Err(EXPECTED),
    };
    match number.trim().parse::<f64>() {
        Ok(number) if number >= 0.0 => {
            let nanoseconds = (number * unit_in_nanoseconds).round();
            Ok(Duration::Nanoseconds(nanoseconds as u64))
        }
        _ => Err(EXPECTED),
    }
}

impl StackArguments {
    /// Decodes the trace, and writes it in `format`.
    pub fn write(
        &self,
        format: StackFormat,
        job: &Job,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        require_flow(job)?;
        let default = if format == StackFormat::Perfetto {
            Weight::Time
        } else {
            Weight::Instructions
        };
        let weight = choose_weight(self.weight, default, job)?;
        match format {
            StackFormat::Html => write_html(&job.profile()?, weight, out)?,
            StackFormat::Folded => write_folded(&job.profile()?, weight, self.mark_guesses, out)?,
            StackFormat::Perfetto => job.write_perfetto(self.timeline(weight)?, out)?,
        }
        Ok(())
    }

    /// Refuses an option that would have no effect. `format` is `None` for a format that is not
    /// made from stacks.
    pub fn check(&self, format: Option<StackFormat>) -> Result<()> {
        let refuse = |option: &str, is_given: bool, formats: &str| {
            ensure!(!is_given, "{option} applies only to --format {formats}");
            Ok(())
        };
        if format.is_none() {
            refuse(
                "--weight",
                self.weight.is_some(),
                "html, folded and perfetto",
            )?;
        }
        if format != Some(StackFormat::Folded) {
            refuse("--mark-guesses", self.mark_guesses, "folded")?;
        }
        if format != Some(StackFormat::Perfetto) {
            refuse("--max-depth", self.max_depth.is_some(), "perfetto")?;
            refuse("--min-duration", self.min_duration.is_some(), "perfetto")?;
            refuse("--no-inline", self.no_inline, "perfetto")?;
        }
        Ok(())
    }

    fn timeline(&self, clock: Weight) -> Result<TimelineOptions> {
        let min_duration = match self.min_duration {
            Some(Duration::Nanoseconds(_)) if clock == Weight::Instructions => {
                bail!(
                    "this timeline's clock is instructions, so give --min-duration as a number of \
                     them, with no unit"
                )
            }
            Some(Duration::Nanoseconds(length) | Duration::Plain(length)) => length,
            None => 0,
        };
        let max_depth = self.max_depth.map_or(usize::MAX, usize::from);
        Ok(TimelineOptions {
            clock,
            max_depth,
            min_duration,
            inlines: !self.no_inline,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_may_have_a_unit() {
        assert_eq!(duration(" 1.5 MS"), Ok(Duration::Nanoseconds(1_500_000)));
        assert_eq!(duration("200"), Ok(Duration::Plain(200)));
        assert!(
            ["-1us", "us", "1.5", "3 days"]
                .iter()
                .all(|text| duration(text).is_err())
        );
    }
}
