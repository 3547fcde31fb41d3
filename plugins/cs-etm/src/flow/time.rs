//! Estimates the time of each run from the timestamps around it, as perf does.
//!
//! Time moves on at a fixed rate per instruction, but never past the newest timestamp. After a
//! discontinuity it is unknown until the next timestamp, which then gives one time to all the runs
//! in between. For example, if 20 instructions run between a discontinuity and the timestamp 1000,
//! they all get the time 998. The next 20 move time on to 1000, where it waits for another
//! timestamp.
//!
//! The end of a trace gets the first timestamp after its last run, or else the last one before.

/// The rate at which perf assumes that code runs.
const INSTRUCTIONS_PER_NANOSECOND: u64 = 10;

/// The estimate of one stream's time. It never goes backwards.
#[derive(Default)]
pub struct TimeEstimator {
    now: u64,
    /// This is `None` from a discontinuity until the next timestamp.
    newest_timestamp: Option<u64>,
    /// How many instructions have run that have not moved time on yet.
    instructions: u64,
    /// This stands in for `now` until there has been a timestamp.
    fallback: u64,
    /// The newest timestamp since the trace began, or 0. A change of thread does not clear it.
    latest_in_trace: u64,
    /// When the newest run ended, once a timestamp has said so. A trace unit goes on writing
    /// timestamps while untraced code runs, and those say nothing about the run.
    end_of_run: Option<u64>,
}

impl TimeEstimator {
    /// Starts at the time `now`, as after a discontinuity.
    pub fn starting_at(now: u64) -> TimeEstimator {
        TimeEstimator {
            now,
            ..TimeEstimator::default()
        }
    }

    /// Returns whether there has been a timestamp since the last discontinuity.
    #[inline]
    pub fn is_known(&self) -> bool {
        self.newest_timestamp.is_some()
    }

    /// Returns the best estimate of the time.
    #[inline]
    pub fn now(&mut self) -> u64 {
        if self.now == 0 {
            self.now = self.fallback;
        }
        self.now
    }

    /// Sets the time to use if one is needed before the first timestamp.
    pub fn set_fallback(&mut self, time: u64) {
        self.fallback = time;
    }

    /// Makes the time unknown, because trace stopped or the thread may have changed.
    pub fn discontinuity(&mut self) {
        self.newest_timestamp = None;
        self.instructions = 0;
    }

    /// Notes that the trace is running at a sync point with this time.
    pub fn resume(&mut self, time: u64) {
        self.latest_in_trace = time;
    }

    /// Notes a Trace Info element. The timestamp after it may come long after the newest run.
    pub fn periodic_sync(&mut self) {
        if self.end_of_run.is_none() && self.latest_in_trace != 0 {
            self.end_of_run = Some(self.now.max(self.latest_in_trace));
        }
    }

    /// Ends the trace, and returns when it ended. Returns `None` if it has had no timestamp.
    pub fn end_trace(&mut self) -> Option<u64> {
        let latest = std::mem::take(&mut self.latest_in_trace);
        let end_of_run = self.end_of_run.take();
        self.discontinuity();
        if latest == 0 {
            return None;
        }
        let end = end_of_run.unwrap_or(self.now.max(latest));
        self.advance_to(end);
        Some(end)
    }

    /// Moves on to `time`, unless it is earlier.
    #[inline]
    pub fn advance_to(&mut self, time: u64) {
        self.now = self.now.max(time);
    }

    /// Starts a run, and moves time on by the duration of its instructions.
    #[inline]
    pub fn count_instructions(&mut self, instructions: u32) {
        self.end_of_run = None;
        self.instructions += u64::from(instructions);
        if let Some(newest) = self.newest_timestamp {
            let elapsed = self.instructions / INSTRUCTIONS_PER_NANOSECOND;
            self.advance_to(newest.min(self.now.saturating_add(elapsed)));
            self.instructions %= INSTRUCTIONS_PER_NANOSECOND;
        }
    }

    /// Takes a timestamp. The time 0 comes from a clock that does not run, and leaves time unknown.
    #[inline]
    pub fn timestamp(&mut self, time: u64) {
        if let Some(previous) = self.newest_timestamp {
            self.advance_to(previous);
        } else {
            // The runs since the discontinuity started this long before the timestamp.
            let elapsed = self.instructions / INSTRUCTIONS_PER_NANOSECOND;
            self.instructions = 0;
            self.advance_to(time.saturating_sub(elapsed));
        }
        self.newest_timestamp = (time != 0).then_some(time);
        self.latest_in_trace = time;
        self.end_of_run.get_or_insert(self.now.max(time));
    }
}
