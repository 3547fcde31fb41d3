//! What a trace's timestamps mean.

use ptframe_sdk::Clock;

/// How the trace's timestamps relate to the times of the recording's other records.
#[derive(Clone, Copy, Debug)]
pub enum Timing {
    /// The trace has no timestamps, or they are ignored.
    Untimed,
    /// This clock converts the timestamps to the kernel's time.
    Kernel(Clock),
    /// The timestamps come from an unrelated clock, so they only order the streams.
    Foreign,
}

impl Timing {
    /// Returns whether timestamps are used at all.
    pub fn is_timed(self) -> bool {
        !matches!(self, Timing::Untimed)
    }

    /// Converts a timestamp to the time that the host gets. The timestamp 0 comes from a clock that
    /// does not run, and stays 0.
    pub fn convert(self, timestamp: u64) -> u64 {
        match self {
            Timing::Kernel(clock) if timestamp != 0 => clock.nanoseconds(timestamp),
            _ => timestamp,
        }
    }
}
