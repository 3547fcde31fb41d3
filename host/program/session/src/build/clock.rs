//! Converts between a recording's nanoseconds and the CPU's counter, as `perf_event_mmap_page`
//! describes.

use ptframe_perf_data::TimeConv;

/// A TIME_CONV record that is known to be usable.
#[derive(Clone, Copy)]
pub(super) struct Clock(TimeConv);

impl Clock {
    pub fn new(conversion: Option<TimeConv>) -> Option<Self> {
        let conversion = conversion?;
        let is_usable = conversion.cap_user_time_zero
            && conversion.time_mult != 0
            && conversion.time_shift < 64;
        is_usable.then_some(Self(conversion))
    }

    pub fn nanoseconds(self, mut ticks: u64) -> u64 {
        let Self(conversion) = self;
        // A counter that is narrower than 64 bits is extended from its last known value.
        if conversion.cap_user_time_short {
            let elapsed = ticks.wrapping_sub(conversion.time_cycles) & conversion.time_mask;
            ticks = conversion.time_cycles.wrapping_add(elapsed);
        }
        let product = u128::from(ticks) * u128::from(conversion.time_mult);
        let since_zero = (product >> conversion.time_shift) as u64;
        conversion.time_zero.wrapping_add(since_zero)
    }

    pub fn ticks(self, nanoseconds: u64) -> u64 {
        self.ticks_in(nanoseconds.wrapping_sub(self.0.time_zero))
    }

    /// The ticks in a span of time.
    pub fn ticks_in(self, nanoseconds: u64) -> u64 {
        let Self(conversion) = self;
        let product = u128::from(nanoseconds) << conversion.time_shift;
        (product / u128::from(conversion.time_mult)) as u64
    }
}
