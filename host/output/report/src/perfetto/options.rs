//! What the user can choose about a timeline.

use crate::Weight;

/// The clock of a timeline, and what is trimmed from it.
#[derive(Clone, Copy, Debug)]
pub struct TimelineOptions {
    /// What the time axis measures. With instructions, each of a thread's stands for a nanosecond.
    pub clock: Weight,
    /// The most slices within each other.
    pub max_depth: usize,
    /// Shorter slices are left out. It is in the clock's unit.
    pub min_duration: u64,
}

impl TimelineOptions {
    /// A timeline with every call.
    pub fn untrimmed(clock: Weight) -> TimelineOptions {
        TimelineOptions {
            clock,
            max_depth: usize::MAX,
            min_duration: 0,
        }
    }
}
