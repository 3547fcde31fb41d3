//! Decides which instructions are sampled.

use crate::itrace::Period;

/// One stream's progress through the sampling period.
#[derive(Clone, Debug)]
pub(crate) enum Sampler {
    Instructions { period: u64, count: u64 },
    Ticks(TickSampler),
}

/// Samples once in each slot of the hardware's clock, as perf does. Slots are a power of two long,
/// and between timing packets each instruction counts as one tick.
#[derive(Clone, Debug)]
pub(crate) struct TickSampler {
    slot_length: u64,
    /// The clock's last value, plus the instructions since.
    estimate: u64,
    /// Where the last slot that got its sample starts.
    sampled_slot: u64,
    /// Tracing has gone on since then. Slots that passed while it was off are owed no sample.
    is_continuous: bool,
}

impl TickSampler {
    fn slot_of(&self, ticks: u64) -> u64 {
        ticks & !(self.slot_length - 1)
    }
}

impl Sampler {
    pub fn new(period: Period) -> Sampler {
        match period {
            Period::Ticks(ticks) => {
                let slot_length = 1 << ticks.max(1).ilog2();
                Sampler::Ticks(TickSampler {
                    slot_length,
                    estimate: 0,
                    sampled_slot: 0,
                    is_continuous: false,
                })
            }
            Period::Instructions(period) | Period::Nanoseconds(period) => {
                Sampler::Instructions { period, count: 0 }
            }
        }
    }

    /// Whether this many instructions can run without a sample, however edges divide them.
    #[inline]
    pub fn has_no_sample_within(&self, instructions: u64) -> bool {
        match self {
            Sampler::Instructions { period, count } => count + instructions < *period,
            Sampler::Ticks(ticks) => {
                let end = ticks.estimate.saturating_add(instructions + 1);
                instructions < ticks.slot_length
                    && end < ticks.sampled_slot.saturating_add(ticks.slot_length)
            }
        }
    }

    /// How many instructions from here the next sample is: 1 for the very next.
    pub fn distance(&mut self) -> u64 {
        let ticks = match self {
            Sampler::Instructions { period, count } => return *period - *count,
            Sampler::Ticks(ticks) => ticks,
        };
        let now = ticks
            .estimate
            .saturating_add(u64::from(!ticks.is_continuous));
        let slot = ticks.slot_of(now);
        if slot > ticks.sampled_slot {
            if ticks.is_continuous {
                return 1;
            }
            ticks.sampled_slot = slot;
            ticks.is_continuous = true;
        }
        if slot < ticks.sampled_slot {
            ticks.slot_length
        } else {
            ticks.slot_length - (now - slot)
        }
    }

    /// Counts instructions that have run.
    #[inline]
    pub fn run(&mut self, instructions: u64) {
        match self {
            Sampler::Instructions { count, .. } => *count += instructions,
            Sampler::Ticks(ticks) => ticks.estimate = ticks.estimate.saturating_add(instructions),
        }
    }

    /// Starts the next period, after a sample.
    pub fn sampled(&mut self) {
        match self {
            Sampler::Instructions { count, .. } => *count = 0,
            Sampler::Ticks(ticks) => {
                ticks.sampled_slot = ticks
                    .slot_of(ticks.estimate)
                    .max(ticks.sampled_slot.saturating_add(ticks.slot_length));
            }
        }
    }

    /// Takes the clock's value from a timing packet.
    pub fn set_clock(&mut self, now: u64) {
        if let Sampler::Ticks(ticks) = self {
            ticks.estimate = now;
        }
    }

    /// Notes that tracing was switched off.
    pub fn trace_ended(&mut self) {
        if let Sampler::Ticks(ticks) = self {
            ticks.is_continuous = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_in_ticks_is_rounded_down_to_a_power_of_two() {
        let mut sampler = Sampler::new(Period::Ticks(100));
        sampler.set_clock(640);
        assert_eq!(sampler.distance(), 63);
        sampler.run(63);
        sampler.sampled();
        sampler.set_clock(710);
        assert_eq!(sampler.distance(), 58);
    }

    #[test]
    fn a_slot_that_passed_is_sampled_at_once_unless_tracing_was_off() {
        let mut sampler = Sampler::new(Period::Ticks(64));
        sampler.set_clock(640);
        sampler.distance();
        sampler.set_clock(6400);
        assert_eq!(sampler.clone().distance(), 1);
        sampler.trace_ended();
        assert_eq!(sampler.distance(), 63);
    }
}
