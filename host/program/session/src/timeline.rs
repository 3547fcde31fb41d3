//! Converts between positions, times and records.

use crate::Session;
use crate::history::SidebandPosition;

#[derive(Default)]
pub(crate) struct Timeline {
    /// The time of each step. It never decreases: a step without a time has that of the one before.
    times: Vec<u64>,
    /// For each step that is not a record, the number of records before it.
    inserted: Vec<u32>,
    /// The indexes in `times` of those steps.
    inserted_steps: Vec<u32>,
}

impl Timeline {
    pub fn now(&self) -> SidebandPosition {
        SidebandPosition(self.times.len() as u32)
    }

    /// Returns the position after the record.
    pub fn push_record(&mut self, time: u64) -> SidebandPosition {
        self.times.push(time.max(self.latest_time()));
        self.now()
    }

    /// Adds a step between two records, and returns the position after it.
    pub fn insert(&mut self, time: u64) -> SidebandPosition {
        self.inserted
            .push((self.times.len() - self.inserted.len()) as u32);
        self.inserted_steps.push(self.times.len() as u32);
        self.push_record(time)
    }

    pub fn latest_time(&self) -> u64 {
        self.times.last().copied().unwrap_or(0)
    }
}

impl Session {
    /// The state at a time, in nanoseconds. Records at exactly that time have happened.
    pub fn position_at(&self, nanoseconds: u64) -> SidebandPosition {
        SidebandPosition(
            self.timeline
                .times
                .partition_point(|&time| time <= nanoseconds) as u32,
        )
    }

    /// The state after the first `records` of `PerfData::records()`, and just before the next.
    pub fn position_after(&self, records: usize) -> SidebandPosition {
        let inserted = self
            .timeline
            .inserted
            .partition_point(|&before| before as usize <= records);
        SidebandPosition(
            records
                .saturating_add(inserted)
                .min(self.timeline.times.len()) as u32,
        )
    }

    /// How many of `PerfData::records()` have happened at `position`.
    pub fn records_before(&self, position: SidebandPosition) -> usize {
        let steps = position.min(self.end()).0;
        steps as usize
            - self
                .timeline
                .inserted_steps
                .partition_point(|&step| step < steps)
    }

    /// The time from which `position` holds, in nanoseconds.
    pub fn time_of(&self, position: SidebandPosition) -> u64 {
        (position.min(self.end()).0 as usize)
            .checked_sub(1)
            .map_or(0, |step| self.timeline.times[step])
    }

    /// The state after the last record.
    pub fn end(&self) -> SidebandPosition {
        self.timeline.now()
    }

    /// The one position at which a trace without timestamps is decoded: just before the thread exits, else the end.
    pub fn untimed_position(&self, tid: i32) -> SidebandPosition {
        self.host().before_exit(tid).unwrap_or(self.end())
    }
}
