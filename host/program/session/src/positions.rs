//! Questions about positions, times and records.

use crate::history::SidebandPosition;
use crate::session::Session;

impl Session {
    /// The position at a time, in nanoseconds. Records at exactly that time have happened.
    pub fn position_at(&self, nanoseconds: u64) -> SidebandPosition {
        self.timeline.position_at(nanoseconds)
    }

    /// The position after the first `records` of `PerfData::records()`, and just before the next.
    pub fn position_after(&self, records: usize) -> SidebandPosition {
        self.timeline.position_after(records)
    }

    /// How many of `PerfData::records()` have happened at `position`.
    pub fn records_before(&self, position: SidebandPosition) -> usize {
        self.timeline.records_before(position)
    }

    /// The time from which `position` holds, in nanoseconds.
    pub fn time_of(&self, position: SidebandPosition) -> u64 {
        self.timeline.time_of(position)
    }

    /// The position after the last record.
    pub fn end(&self) -> SidebandPosition {
        self.timeline.now()
    }

    /// The one position at which a trace without timestamps is decoded. It is just before the
    /// thread exits, or else the end.
    pub fn untimed_position(&self, tid: i32) -> SidebandPosition {
        self.host().before_exit(tid).unwrap_or(self.end())
    }
}
