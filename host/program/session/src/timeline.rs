//! The order and the times of all sideband entries.

use crate::history::SidebandPosition;

/// Converts between positions, times and records. See [`SidebandPosition`] for what an entry is.
#[derive(Default)]
pub(crate) struct Timeline {
    /// The time of each entry. It never decreases: an entry without a time has that of the one
    /// before.
    times: Vec<u64>,
    /// For each entry that was inserted between two records, the number of records before it.
    records_before_inserted: Vec<u32>,
    /// For each of those entries, its index in `times`.
    inserted_indexes: Vec<u32>,
}

impl Timeline {
    /// The position after all entries so far.
    pub fn now(&self) -> SidebandPosition {
        SidebandPosition(self.times.len() as u32)
    }

    pub fn latest_time(&self) -> u64 {
        self.times.last().copied().unwrap_or(0)
    }

    /// Whether any entry so far has had a time.
    pub fn is_timed(&self) -> bool {
        self.latest_time() != 0
    }

    /// Adds the recording's next record.
    pub fn push_record(&mut self, time: u64) {
        self.push_time(time);
    }

    /// Adds an entry that is no record of the recording.
    pub fn push_inserted(&mut self, time: u64) {
        let index = self.times.len();
        let records = index - self.inserted_indexes.len();
        self.records_before_inserted.push(records as u32);
        self.inserted_indexes.push(index as u32);
        self.push_time(time);
    }

    fn push_time(&mut self, time: u64) {
        self.times.push(time.max(self.latest_time()));
    }

    pub fn position_at(&self, nanoseconds: u64) -> SidebandPosition {
        let entries = self.times.partition_point(|&time| time <= nanoseconds);
        SidebandPosition(entries as u32)
    }

    pub fn position_after(&self, records: usize) -> SidebandPosition {
        let inserted = self
            .records_before_inserted
            .partition_point(|&before| before as usize <= records);
        let entries = records.saturating_add(inserted).min(self.times.len());
        SidebandPosition(entries as u32)
    }

    pub fn records_before(&self, position: SidebandPosition) -> usize {
        let entries = position.min(self.now()).0;
        let inserted = self
            .inserted_indexes
            .partition_point(|&index| index < entries);
        entries as usize - inserted
    }

    pub fn time_of(&self, position: SidebandPosition) -> u64 {
        let entries = position.min(self.now()).0 as usize;
        self.times[..entries].last().copied().unwrap_or(0)
    }
}
