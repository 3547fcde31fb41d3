//! What the sinks of this crate share: the words for threads and for gaps.

use ptframe_engine::ThreadContext;
use ptframe_sdk::error;
use ptframe_stacks::GapCause;
use serde::Serialize;

/// A thread, under the name that it had at the time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct ThreadName {
    /// Its process, or -1.
    pub pid: i32,
    /// Its own id, or -1.
    pub tid: i32,
    /// Its name.
    pub comm: String,
}

impl ThreadName {
    pub(crate) fn of(context: &ThreadContext) -> ThreadName {
        ThreadName {
            pid: context.pid,
            tid: context.tid,
            comm: context.comm.to_string(),
        }
    }
}

/// The cause of a gap, as reports and timelines name it.
pub(crate) fn gap_name(cause: GapCause) -> &'static str {
    match cause {
        GapCause::Restart => "the trace starts again",
        GapCause::Error(error::OVERFLOW) => "overflow",
        GapCause::Error(error::LOST_DATA) => "lost data",
        GapCause::Error(error::NO_CODE) => "missing code",
        GapCause::Error(error::MISMATCH) => "trace does not match code",
        GapCause::Error(error::BAD_PACKET) => "bad packet",
        GapCause::Error(_) => "decoding error",
    }
}
