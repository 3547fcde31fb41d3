//! Estimates the time of each run from the timestamps around it, as perf does.
//!
//! Time moves on at a fixed rate, but never past the newest timestamp. After an interruption it is unknown until the
//! next timestamp, which then dates all the runs in between.

const INSTRUCTIONS_PER_NANOSECOND: u64 = 10;

#[derive(Default)]
pub struct TimeEstimator {
    now: u64,
    /// Absent after an interruption.
    newest: Option<u64>,
    /// Those that have not moved time on yet.
    instructions: u64,
    /// Stands in for `now` until there has been a timestamp.
    expected: u64,
}

impl TimeEstimator {
    pub fn starting(now: u64) -> TimeEstimator {
        TimeEstimator {
            now,
            ..TimeEstimator::default()
        }
    }

    pub fn is_known(&self) -> bool {
        self.newest.is_some()
    }

    pub fn now(&mut self) -> u64 {
        if self.now == 0 {
            self.now = self.expected;
        }
        self.now
    }

    pub fn expect(&mut self, time: u64) {
        self.expected = time;
    }

    pub fn interrupt(&mut self) {
        (self.newest, self.instructions) = (None, 0);
    }

    pub fn jump_to(&mut self, time: u64) {
        self.now = self.now.max(time);
    }

    pub fn ran(&mut self, instructions: u32) {
        self.instructions += u64::from(instructions);
        if let Some(newest) = self.newest {
            self.jump_to(
                newest.min(
                    self.now
                        .saturating_add(self.instructions / INSTRUCTIONS_PER_NANOSECOND),
                ),
            );
            self.instructions %= INSTRUCTIONS_PER_NANOSECOND;
        }
    }

    pub fn timestamp(&mut self, time: u64) {
        let reached = self.newest.unwrap_or_else(|| {
            time.saturating_sub(
                std::mem::take(&mut self.instructions) / INSTRUCTIONS_PER_NANOSECOND,
            )
        });
        self.jump_to(reached);
        self.newest = Some(time).filter(|&time| time != 0);
    }
}
