//! Which part of a recording to decode.

use anyhow::{Context, Result, bail, ensure};
use ptframe::{Selection, Trace, internal};
use std::ops::RangeInclusive;

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
/// The decimals of a second that a nanosecond takes.
const MAX_DECIMALS: usize = 9;
const MAX_EXCEPTION_LEVEL: u8 = 3;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Filters")]
pub struct SelectionArguments {
    /// Only from START,STOP in seconds (either may be empty; a space separates several), or 10%/2
    /// or 0%-10%
    #[arg(long, value_name = "RANGES")]
    time: Option<String>,
    /// Only these CPUs, as in 0,2-3
    #[arg(short = 'C', long, value_name = "CPUS", value_delimiter = ',', value_parser = cpu_range)]
    cpu: Vec<RangeInclusive<u32>>,
    /// Only these processes
    #[arg(
        long,
        value_name = "PIDS",
        value_delimiter = ',',
        allow_negative_numbers = true
    )]
    pid: Vec<i32>,
    /// Only these threads
    #[arg(
        long,
        value_name = "TIDS",
        value_delimiter = ',',
        allow_negative_numbers = true
    )]
    tid: Vec<i32>,
    /// Only threads with these names
    #[arg(short = 'c', long, value_name = "NAMES", value_delimiter = ',')]
    comms: Vec<String>,
    /// Only code at these privilege levels, as in 0,1 on Arm or U,S on RISC-V
    #[arg(long = "el", value_name = "LEVELS", value_delimiter = ',')]
    levels: Vec<String>,
    /// Only code in these binaries
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    dsos: Vec<String>,
    /// Only code in these functions
    #[arg(short = 'S', long, value_name = "NAMES", value_delimiter = ',')]
    symbols: Vec<String>,
}

impl SelectionArguments {
    /// Returns the library's selection. It takes the trace to turn percentages into times, and
    /// names into levels.
    pub fn resolve(&self, trace: &Trace) -> Result<Selection> {
        let mut selection = Selection::default();
        if let Some(text) = &self.time {
            let times = time_ranges(text, || internal::sampled_span(trace));
            selection.times = times.with_context(|| format!("--time {text}"))?;
        }
        selection.cpus = self.cpu.clone();
        selection.pids = self.pid.clone();
        selection.tids = self.tid.clone();
        selection.comms = self.comms.clone();
        let levels = self
            .levels
            .iter()
            .map(|text| level_of(text, trace).with_context(|| format!("--el {text}")));
        selection.levels = levels.collect::<Result<_>>()?;
        selection.binaries = self.dsos.clone();
        selection.symbols = whole_names(&self.symbols, trace);
        Ok(selection)
    }
}

/// The names of the symbols that the user means. In perf's place, a name means only itself.
pub fn whole_names(names: &[String], trace: &Trace) -> Vec<String> {
    if crate::stand_in::is_called_as_perf() {
        return names.into();
    }
    let mut whole = Vec::new();
    for name in names {
        match trace.symbols_named(name) {
            Ok(symbols) => whole.extend(symbols),
            // As for any name that no symbol has, the other names still apply.
            Err(choices) => {
                crate::messages::warn(&choices.to_string());
                whole.push(name.clone());
            }
        }
    }
    whole
}

/// Finds a level of the trace's machine by its name or its number.
fn level_of(text: &str, trace: &Trace) -> Result<u8> {
    let levels = trace.levels();
    let is_meant = |(number, name): &&(u8, String)| {
        name.eq_ignore_ascii_case(text.trim()) || text.trim().parse() == Ok(*number)
    };
    if let Some(&(number, _)) = levels.iter().find(is_meant) {
        return Ok(number);
    }
    let is_arm = levels.iter().any(|(_, name)| name == "EL0");
    if is_arm && let Ok(number) = level(text) {
        return Ok(number);
    }
    let names: Vec<_> = levels
        .iter()
        .map(|(number, name)| format!("{name} ({number})"))
        .collect();
    bail!("the levels are {}", names.join(", "))
}

/// Parses an Arm exception level, such as `1` or `EL1`.
pub fn level(text: &str) -> Result<u8, &'static str> {
    let digits = text.trim().trim_start_matches(['e', 'E', 'l', 'L']);
    match digits.parse() {
        Ok(level @ 0..=MAX_EXCEPTION_LEVEL) => Ok(level),
        _ => Err("an exception level is from 0 to 3"),
    }
}

fn cpu_range(text: &str) -> Result<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.trim().parse()?..=last.trim().parse()?;
    ensure!(!range.is_empty(), "the range ends before it starts");
    Ok(range)
}

/// Parses the text of `--time`. `span` gives the first and the last time, for percentages.
fn time_ranges(
    text: &str,
    span: impl FnOnce() -> Option<(u64, u64)>,
) -> Result<Vec<RangeInclusive<u64>>> {
    let ranges: Vec<_> = if text.contains('%') {
        let span = span().context("the recording has no times to take a percentage of")?;
        text.split(',')
            .map(|part| percent_range(part.trim(), span))
            .collect::<Result<_>>()?
    } else {
        // A space beside a comma does not start another range.
        let joined = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
        joined
            .split_whitespace()
            .map(second_range)
            .collect::<Result<_>>()?
    };
    ensure!(
        ranges.iter().all(|range| !range.is_empty()),
        "a range ends before it starts"
    );
    Ok(ranges)
}

/// Parses `START,STOP` in seconds. As in perf, a STOP that is empty or 0 means the end.
fn second_range(text: &str) -> Result<RangeInclusive<u64>> {
    let (start, stop) = text.split_once(',').unwrap_or((text, ""));
    let start = nanoseconds(start)?;
    let stop = match nanoseconds(stop)? {
        0 => u64::MAX,
        stop => stop,
    };
    Ok(start..=stop)
}

fn nanoseconds(seconds: &str) -> Result<u64> {
    parse_seconds(seconds)
        .with_context(|| format!("`{seconds}` is not a time in seconds with up to nine decimals"))
}

/// Converts seconds to nanoseconds with integers, as an `f64` has too few digits.
fn parse_seconds(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.len() > MAX_DECIMALS {
        return None;
    }
    // The leading zero allows an empty part, and refuses a sign.
    let whole: u64 = format!("0{whole}").parse().ok()?;
    let fraction: u64 = format!("0{fraction:0<MAX_DECIMALS$}").parse().ok()?;
    whole
        .checked_mul(NANOSECONDS_PER_SECOND)?
        .checked_add(fraction)
}

/// Parses a part of the span from `first` to `last`: `10%/2` for the second tenth, `10%-20%` for
/// the same, or `10%` for the first tenth.
fn percent_range(text: &str, (first, last): (u64, u64)) -> Result<RangeInclusive<u64>> {
    let (start, end) = if let Some((size, slice)) = text.split_once('/') {
        let size = percent(size)?;
        let slice: f64 = slice.parse()?;
        (size * (slice - 1.0), size * slice)
    } else if let Some((start, end)) = text.split_once('-') {
        (percent(start)?, percent(end)?)
    } else {
        (0.0, percent(text)?)
    };
    if !(0.0..=100.0).contains(&start) || !(0.0..=100.0).contains(&end) {
        bail!("`{text}` is not within 0% to 100%");
    }
    let time = |percent: f64| first + ((last - first) as f64 * percent / 100.0).round() as u64;
    let start = time(start);
    let mut end = time(end);
    // Neighbouring slices share no time.
    if end != last && end > start {
        end -= 1;
    }
    Ok(start..=end)
}

fn percent(text: &str) -> Result<f64> {
    let number = text.strip_suffix('%').context("expected a % sign")?;
    Ok(number.parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(text: &str) -> Result<Vec<RangeInclusive<u64>>, String> {
        time_ranges(text, || Some((1000, 2000))).map_err(|error| error.to_string())
    }

    #[test]
    fn seconds_are_exact_to_the_nanosecond() {
        assert_eq!(
            ranges("10000.000000001,10000.5").unwrap(),
            [10_000_000_000_001..=10_000_500_000_000]
        );
        assert_eq!(
            ranges(",1 2,").unwrap(),
            [0..=1_000_000_000, 2_000_000_000..=u64::MAX]
        );
        assert_eq!(ranges("2,1").unwrap_err(), "a range ends before it starts");
        assert!(
            ranges("1.0000000001,")
                .unwrap_err()
                .contains("nine decimals")
        );
    }

    #[test]
    fn percentages_slice_the_span() {
        assert_eq!(
            ranges("10%/2,90%-100%").unwrap(),
            [1100..=1199, 1900..=2000]
        );
        assert!(ranges("10%/11").unwrap_err().contains("not within"));
    }
}
