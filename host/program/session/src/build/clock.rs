//! Converts between a recording's nanoseconds and the CPU's counter, as `perf_event_mmap_page` describes.

use ptframe_perf_data::TimeConv;

#[derive(Clone, Copy)]
pub(super) struct Clock(TimeConv);

impl Clock {
    pub fn new(conversion: Option<TimeConv>) -> Option<Self> {
        conversion
            .filter(|it| it.cap_user_time_zero && it.time_mult != 0 && it.time_shift < 64)
            .map(Self)
    }

    pub fn nanoseconds(self, mut ticks: u64) -> u64 {
        let Self(it) = self;
        if it.cap_user_time_short {
            ticks = it
                .time_cycles
                .wrapping_add(ticks.wrapping_sub(it.time_cycles) & it.time_mask);
        }
        it.time_zero
            .wrapping_add(((u128::from(ticks) * u128::from(it.time_mult)) >> it.time_shift) as u64)
    }

    pub fn ticks(self, nanoseconds: u64) -> u64 {
        let Self(it) = self;
        ((u128::from(nanoseconds.wrapping_sub(it.time_zero)) << it.time_shift)
            / u128::from(it.time_mult)) as u64
    }
}
