//! The options that narrow a report to some calls, and say how it measures.

use anyhow::{Context, Result, ensure};
use ptframe::{CallChoice, Query, Weight};
use std::ops::Range;

/// Each command adds its own `--function`, as that means more in some.
#[derive(clap::Args)]
#[command(next_help_heading = "Calls")]
pub struct QueryArguments {
    /// Only one call of --function: the Nth that is complete, or the slowest
    #[arg(long, value_name = "N|slowest", value_parser = call, requires = "function")]
    pub call: Option<CallChoice>,
    /// Only what each thread ran after START instructions and up to END (either may be empty), or
    /// with START+COUNT so many
    #[arg(long, value_name = "START,END", value_parser = instruction_range)]
    instructions: Option<Range<u64>>,
    /// Show inlined calls as frames of their own
    #[arg(long)]
    pub inline: bool,
    /// What shares, order and widths go by [default: instructions; for latency and timelines, time
    /// if the trace has it]. For SPE, time is the samples' latency
    #[arg(long, value_enum, ignore_case = true)]
    weight: Option<WeightName>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum WeightName {
    Instructions,
    Time,
}

impl QueryArguments {
    /// The library's query about `function`.
    pub fn to_query(&self, function: Option<&String>) -> Query {
        let mut query = Query::default();
        query.function = function.cloned();
        query.call = self.call;
        query.instructions = self.instructions.clone();
        query.inline = self.inline;
        query.weight = self.weight.map(|name| match name {
            WeightName::Instructions => Weight::Instructions,
            WeightName::Time => Weight::Time,
        });
        query
    }
}

fn call(text: &str) -> Result<CallChoice, &'static str> {
    if text.trim().eq_ignore_ascii_case("slowest") {
        return Ok(CallChoice::Slowest);
    }
    let number = text.trim().parse().map(CallChoice::Nth);
    number.map_err(|_| "expected `slowest`, or a number from 1")
}

fn instruction_range(text: &str) -> Result<Range<u64>> {
    const EXPECTED: &str = "expected START,END or START+COUNT, as in 1500,2000 or 1,500+500";
    let number = |digits: &str, default: u64| match digits.trim() {
        "" => Ok(default),
        digits => digits.replace(['_', ','], "").parse().context(EXPECTED),
    };
    // Reports print counts with commas, so this form takes them.
    if let Some((start, count)) = text.split_once('+') {
        let start = number(start, 0)?;
        let count = number(count, u64::MAX)?;
        ensure!(count != 0, "the range is empty");
        return Ok(start..start.saturating_add(count));
    }
    let (start, end) = text.split_once(',').context(EXPECTED)?;
    ensure!(!end.contains(','), EXPECTED);
    let range = number(start, 0)?..number(end, u64::MAX)?;
    ensure!(!range.is_empty(), "the range ends before it starts");
    Ok(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_of_instructions_has_two_forms() {
        let range = |text| instruction_range(text).ok();
        assert_eq!(range("15,20"), Some(15..20));
        assert_eq!(range(",20"), Some(0..20));
        assert_eq!(range("1,500+1,000"), Some(1500..2500));
        assert_eq!(["20,15", "1,500,2,000", "7"].map(range), [None, None, None]);
    }
}
