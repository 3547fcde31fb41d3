//! What a user asks of a trace, whatever the form of the answer, and why there may be no answer.

use crate::{NameError, Weight};
use std::io;
use std::num::NonZeroU64;
use std::ops::Range;

/// Which part of a trace a report is about, and how it measures. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// Only the calls of this function, with all that they call. The name may leave out scopes,
    /// template arguments and parameters, and may be that of a function that is only inlined.
    pub function: Option<String>,
    /// Only one of those calls.
    pub call: Option<CallChoice>,
    /// Only these of each thread's instructions, counted from 0.
    pub instructions: Option<Range<u64>>,
    /// Whether inlined calls are frames of their own.
    pub inline: bool,
    /// What to measure by. By default latency and timelines go by time if the trace has it, and all
    /// else by instructions.
    pub weight: Option<Weight>,
}

/// One of a function's complete calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallChoice {
    /// The one with the highest latency.
    Slowest,
    /// The one that began first, second and so on.
    Nth(NonZeroU64),
}

/// Why a query has no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("the recording holds no hardware trace; `perf report` reads its samples")]
    NoTrace,
    #[error(
        "this trace has only samples of single instructions, and so no calls; \
         `ptframe report` shows those of one recording, and with `--by line` of several"
    )]
    NoFlow,
    #[error(
        "--weight time needs timestamps on the recording's clock, and this trace has none; \
         record on each CPU (without --per-thread), or use --weight instructions"
    )]
    NoTime,
    #[error("{0} needs --function NAME")]
    NoFunction(&'static str),
    #[error("{wanted}, but the trace has {calls} of `{name}` from start to end")]
    TooFewCalls {
        wanted: String,
        name: String,
        calls: String,
    },
    #[error("the program has no source lines; build with -g, or install its debug file")]
    NoLines,
    #[error("the branches of two builds cannot be paired; use --by line")]
    UnpairedBranches,
    #[error("samples of single instructions, as SPE has them, cannot be added to exact counts")]
    SamplesAndFlow,
    #[error("it has no time, and the recordings before it have; --weight instructions takes all")]
    NoTimeForSum,
}
