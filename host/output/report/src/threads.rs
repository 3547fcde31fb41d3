//! What the sinks of this crate share: state by thread, and the words for gaps.

use ptframe_sdk::error;
use ptframe_stacks::{GapCause, ThreadId};

/// A sink's state for a thread, made on first use.
#[inline]
pub(crate) fn of_thread<T: Default>(states: &mut Vec<T>, thread: ThreadId) -> &mut T {
    let index = thread.0 as usize;
    if index >= states.len() {
        states.resize_with(index + 1, T::default);
    }
    &mut states[index]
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
