//! How long the calls of one function took.

mod distribution;
mod timer;

use crate::{FunctionName, ThreadName, Weight};
use distribution::Distribution;
use ptframe_engine::Decoding;
use ptframe_stacks::{ChosenCall, Framing, Target, ThreadKey};
use serde::Serialize;
use std::cmp::Reverse;
use std::{fmt, io};

/// The name and share in a thousand of each percentile that is reported.
pub(crate) const PERCENTILES: [(&str, u64); 5] = [
    ("p50", 500),
    ("p90", 900),
    ("p99", 990),
    ("p99.9", 999),
    ("max", 1000),
];
pub(crate) const HISTOGRAM_BINS: usize = 16;

/// The distribution of the latencies of one function, and its slowest calls.
#[non_exhaustive]
pub struct Latency {
    /// The functions that have the name. Several binaries may have one.
    pub functions: Vec<FunctionName>,
    /// What latency is measured in: nanoseconds, or instructions.
    pub weight: Weight,
    /// The number of calls whose start or end the trace, or the selection, does not show.
    pub incomplete_calls: u64,
    /// The slowest first.
    pub slowest: Vec<SlowCall>,
    /// The number of places at which trace is missing.
    pub gaps: u64,
    pub(crate) timed: bool,
    /// How many calls `slowest` may hold.
    pub(crate) max_listed: usize,
    pub(crate) distribution: Distribution,
}

/// One complete call. It has times if the trace has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SlowCall {
    /// When it began, on the recording's clock.
    pub start_ns: Option<u64>,
    /// When its caller went on.
    pub end_ns: Option<u64>,
    /// Who made it.
    #[serde(flatten)]
    pub thread: ThreadName,
    /// How many instructions the thread had run before.
    pub after_instruction: u64,
    /// Its instructions, with those of all that it called.
    pub instructions: u64,
    /// The time from its start to its end.
    pub latency_ns: Option<u64>,
    /// The part of that which it spent in traced code.
    pub running_ns: Option<u64>,
    /// Whether trace was lost in between.
    pub has_gap: bool,
    /// The function that called it.
    pub caller: Option<FunctionName>,
    /// The recording that it is in, if several were measured together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    #[serde(skip)]
    key: ThreadKey,
}

/// Which calls a [`Latency`] lists.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    Slowest(usize),
    /// Those that began first, in that order.
    First(usize),
    /// The first whose latency is nearest to this.
    NearestTo(u64),
}

impl Latency {
    /// Decodes the trace, and measures the calls of `target`.
    pub(crate) fn of(
        decoding: &Decoding,
        framing: &Framing,
        target: &Target,
        weight: Weight,
        keep: Keep,
    ) -> io::Result<Latency> {
        let framing = Framing {
            inline: framing.inline || target.has_inlined(),
            focus: framing.focus.clone(),
        };
        let mut timer = timer::Timer::new(decoding, target, weight, keep);
        ptframe_stacks::follow_frames(decoding, &framing, &mut timer)?;
        Ok(timer.finish())
    }

    /// Adds the slowest calls of another recording, which were measured in the same unit.
    pub(crate) fn add(&mut self, other: Latency) {
        self.functions.extend(other.functions);
        self.functions.sort();
        self.functions.dedup();
        self.incomplete_calls += other.incomplete_calls;
        self.gaps += other.gaps;
        self.timed &= other.timed;
        self.distribution.add_all(&other.distribution);
        self.slowest.extend(other.slowest);
    }

    /// Puts the calls in order again after [`Self::add`].
    pub(crate) fn keep_slowest(&mut self) {
        self.slowest.sort_by_key(|call| match self.weight {
            Weight::Time => Reverse(call.latency_ns.unwrap_or(0)),
            Weight::Instructions => Reverse(call.instructions),
        });
        self.slowest.truncate(self.max_listed);
    }

    /// The number of complete calls.
    pub fn calls(&self) -> u64 {
        self.distribution.count()
    }

    /// The latency that so many in a thousand calls do not exceed: 500 gives the median, and 1,000
    /// the highest. It is at most 0.1% too high.
    pub fn percentile(&self, per_mille: u64) -> u64 {
        self.distribution.per_mille(per_mille.min(1000))
    }

    /// The mean latency.
    pub fn mean(&self) -> f64 {
        self.distribution.mean()
    }
}

impl fmt::Debug for Latency {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Latency")
            .field("functions", &self.functions)
            .field("calls", &self.calls())
            .finish_non_exhaustive()
    }
}

impl SlowCall {
    pub(crate) fn chosen(&self) -> ChosenCall {
        ChosenCall {
            thread: self.key,
            instructions: self.after_instruction..self.after_instruction + self.instructions,
        }
    }
}
