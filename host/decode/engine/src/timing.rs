//! How the trace's time, in ticks, relates to the recording's, in nanoseconds.

use ptframe_sdk::{Clock, Description};

/// The trace's clock. On both clocks, 0 stands for an unknown time.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub clock: Clock,
    /// Streams are merged by their times. Otherwise each is decoded whole at one point among the
    /// records.
    pub orders_streams: bool,
    /// Those times are the kernel's, so they also say which records have happened.
    pub matches_records: bool,
    /// The one time that all samples show if the trace's times are not the kernel's.
    fixed_sample_time: u64,
}

impl Timing {
    /// `last_aux_time` gives the time of the last AUX record.
    pub(crate) fn of(description: &Description, last_aux_time: impl FnOnce() -> u64) -> Timing {
        let orders_streams = description.flags & Description::TIMED != 0;
        let is_foreign = description.flags & Description::FOREIGN_CLOCK != 0;
        let clock = if description.clock.multiplier == 0 {
            Clock::IDENTITY
        } else {
            description.clock
        };
        let fixed_sample_time = if orders_streams && is_foreign {
            last_aux_time()
        } else {
            0
        };
        Timing {
            clock,
            orders_streams,
            matches_records: orders_streams && !is_foreign,
            fixed_sample_time,
        }
    }

    /// Converts a time, whether or not the result is on the recording's clock.
    #[inline]
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        let nanoseconds = self.clock.nanoseconds(ticks);
        // A clock's zero may be negative.
        let is_negative = nanoseconds >> 63 != 0;
        if ticks == 0 || is_negative {
            0
        } else {
            nanoseconds
        }
    }

    /// A time on the recording's clock, or 0 if the trace's clock is another.
    #[inline]
    pub fn recording_time(&self, ticks: u64) -> u64 {
        if self.matches_records {
            self.nanoseconds(ticks)
        } else {
            0
        }
    }

    /// The time that a sample shows. For a trace on a clock of its own, perf shows that of the last
    /// AUX record.
    #[inline]
    pub fn sample_time(&self, ticks: u64) -> u64 {
        if self.matches_records {
            self.nanoseconds(ticks)
        } else {
            self.fixed_sample_time
        }
    }

    /// The nanoseconds in a span of ticks, or 0 if the length of a tick is not known.
    pub fn duration(&self, ticks: u64) -> u64 {
        if !self.matches_records {
            return 0;
        }
        let scaled = u128::from(ticks) * u128::from(self.clock.multiplier);
        let nanoseconds = scaled >> (self.clock.shift & 63);
        nanoseconds.try_into().unwrap_or(u64::MAX)
    }

    /// The same for many short lengths. What one loses by rounding goes to the next, so that they
    /// add up.
    pub fn durations(&self) -> impl FnMut(u64) -> u64 {
        let mut ticks_so_far = 0u64;
        move |ticks| {
            let before = self.duration(ticks_so_far);
            ticks_so_far = ticks_so_far.saturating_add(ticks);
            self.duration(ticks_so_far) - before
        }
    }

    /// The first tick that is not before a time.
    pub fn first_tick(&self, nanoseconds: u64) -> u64 {
        if nanoseconds == 0 {
            return 0;
        }
        let ticks = self.clock.ticks(nanoseconds);
        let was_rounded_down = self.nanoseconds(ticks) < nanoseconds;
        ticks.saturating_add(u64::from(was_rounded_down))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_tick_is_the_earliest_that_reaches_the_time() {
        let clock = Clock {
            shift: 31,
            multiplier: 894_784_853,
            zero: -5_000i64 as u64,
            base: 0,
            mask: 0,
        };
        let timing = Timing::of(
            &Description {
                clock,
                ..Description::default()
            },
            || 0,
        );
        for nanoseconds in 1_000_000_000..1_000_000_100 {
            let tick = timing.first_tick(nanoseconds);
            assert!(timing.nanoseconds(tick) >= nanoseconds);
            assert!(timing.nanoseconds(tick - 1) < nanoseconds);
        }
        assert_eq!(timing.nanoseconds(7), 0);
    }
}
