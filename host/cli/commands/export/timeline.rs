//! The options of a timeline, and the warning about one that no viewer could open.

use crate::messages::warn;
use anyhow::{Result, bail};
use ptframe::internal::diagnosis::words::size;
use ptframe_report::{Reporter, TimelineOptions, Weight};
use std::io::{self, Write};
use std::num::NonZeroUsize;

/// Perfetto's viewer needs several times a file's size, and a browser gives it 2 to 4 GiB.
const MAX_VIEWABLE_BYTES: u64 = 512 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Timelines")]
pub struct TimelineArguments {
    /// Keep only the N outermost frames
    #[arg(long, value_name = "N")]
    pub max_depth: Option<NonZeroUsize>,
    /// Leave out calls shorter than this, as in 500ns, 10us or 1.5ms, or in instructions without
    /// time
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub min_duration: Option<Duration>,
}

/// The value of `--min-duration`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duration {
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

impl TimelineArguments {
    /// Decodes the trace, and writes its timeline.
    pub fn write(&self, reporter: &mut Reporter, out: &mut (dyn Write + Send)) -> Result<()> {
        let options = self.options(reporter.weight(Weight::Time)?)?;
        let estimate = reporter.timeline_bytes(options)?;
        let too_many = estimate.filter(|&bytes| bytes > MAX_VIEWABLE_BYTES);
        if let Some(bytes) = too_many {
            warn_of_size(&format!("about {}", size(bytes)));
        }
        let mut out = Measured {
            out,
            bytes_until_warning: too_many.is_none().then_some(MAX_VIEWABLE_BYTES),
        };
        Ok(reporter.write_perfetto(options, &mut out)?)
    }

    fn options(&self, clock: Weight) -> Result<TimelineOptions> {
        let mut options = TimelineOptions::untrimmed(clock);
        match self.min_duration {
            Some(Duration::Nanoseconds(_)) if clock == Weight::Instructions => bail!(
                "this timeline's clock is instructions, so give --min-duration as a number of \
                 them, with no unit"
            ),
            Some(Duration::Nanoseconds(length) | Duration::Plain(length)) => {
                options.min_duration = length;
            }
            None => {}
        }
        options.max_depth = self.max_depth.map_or(options.max_depth, usize::from);
        Ok(options)
    }
}

fn warn_of_size(size: &str) {
    warn(&format!(
        "the timeline will have {size}, which is too much for Perfetto's viewer\n  \
         trim it with --min-duration, --max-depth, --no-inline, --time or --function and --call"
    ));
}

/// An output that warns once it has grown too large. A trimmed timeline's size cannot be foreseen.
struct Measured<'a> {
    out: &'a mut (dyn Write + Send),
    bytes_until_warning: Option<u64>,
}

impl Write for Measured<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        if let Some(left) = self.bytes_until_warning {
            self.bytes_until_warning = left.checked_sub(written as u64);
            if self.bytes_until_warning.is_none() {
                warn_of_size(&format!("over {}", size(MAX_VIEWABLE_BYTES)));
            }
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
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
