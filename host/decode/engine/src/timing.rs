//! How the trace's time relates to the recording's.

use ptframe_sdk::{Clock, Description};

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub clock: Clock,
    /// Streams are merged by their times. Otherwise each is decoded whole at one point among the records.
    pub orders_streams: bool,
    /// Those times are the kernel's, so they also say which records have happened.
    pub matches_records: bool,
}

impl Timing {
    pub(crate) fn of(description: &Description) -> Timing {
        let orders_streams = description.flags & Description::TIMED != 0;
        let matches_records = orders_streams && description.flags & Description::FOREIGN_CLOCK == 0;
        let clock = if description.clock.multiplier == 0 {
            Clock::IDENTITY
        } else {
            description.clock
        };
        Timing {
            clock,
            orders_streams,
            matches_records,
        }
    }

    /// 0 stands for an unknown time on both clocks.
    #[inline]
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        let nanoseconds = self.clock.nanoseconds(ticks);
        // A clock's zero may be negative.
        if ticks == 0 || nanoseconds >> 63 != 0 {
            0
        } else {
            nanoseconds
        }
    }

    /// The first tick that is not before a time.
    pub fn first_tick(&self, nanoseconds: u64) -> u64 {
        let ticks = if nanoseconds == 0 {
            0
        } else {
            self.clock.ticks(nanoseconds)
        };
        ticks.saturating_add(u64::from(self.nanoseconds(ticks) < nanoseconds))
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
        let timing = Timing::of(&Description {
            clock,
            ..Description::default()
        });
        for nanoseconds in 1_000_000_000..1_000_000_100 {
            let tick = timing.first_tick(nanoseconds);
            assert!(
                timing.nanoseconds(tick) >= nanoseconds
                    && timing.nanoseconds(tick - 1) < nanoseconds
            );
        }
        assert_eq!(timing.nanoseconds(7), 0);
    }
}
