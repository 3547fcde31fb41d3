//! Converts between cycles and time: CYC packets give the time between two MTCs, and in a trace
//! without them, time gives an estimate of the cycles.

use super::crystal::CrystalClock;
use crate::packet::Packet;

/// If cycles seem longer than the stated frequency allows by more than this factor, the core must
/// have stopped for part of the time.
const MAX_SLOWDOWN: f64 = 1.25;

/// A moment whose time is known, and the cycles that have been counted since.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CycleAnchor {
    pub time: u64,
    pub cycles: u64,
    /// The TSC ticks for each cycle, if they were measured.
    pub rate: Option<f64>,
}

impl CycleAnchor {
    /// An anchor at `time`, with no cycles counted yet.
    pub fn at(time: u64) -> CycleAnchor {
        CycleAnchor {
            time,
            cycles: 0,
            rate: None,
        }
    }

    /// The time after the counted cycles. Without a measured rate it uses `nominal_rate`, which
    /// comes from the core's stated frequency.
    #[inline]
    pub fn now(&self, nominal_rate: Option<f64>) -> Option<u64> {
        let rate = self.rate.or(nominal_rate)?;
        Some((self.time as f64 + self.cycles as f64 * rate) as u64)
    }
}

/// Measures the TSC ticks for each cycle, because the core's real speed differs from its stated
/// one.
///
/// `packets` follow an MTC at the time `start`. The measurement runs from there to the next MTC
/// that has a CYC just before it. It gives up where the core may have stopped or changed its speed.
pub fn measure_rate(
    packets: impl Iterator<Item = Packet>,
    mut crystal: CrystalClock,
    start: u64,
    nominal_rate: Option<f64>,
) -> Option<f64> {
    use Packet::*;
    let mut cycles = 0_u64;
    let mut latest = start;
    let mut after_cyc = false;
    for packet in packets {
        match packet {
            Cyc(count) => cycles = cycles.wrapping_add(count),
            Mtc(mtc) => {
                let time = crystal.advance(mtc);
                if time < latest {
                    return None;
                }
                latest = time;
                if after_cyc {
                    let rate = (latest - start) as f64 / cycles as f64;
                    let is_plausible = cycles != 0
                        && nominal_rate.is_none_or(|nominal| rate / nominal <= MAX_SLOWDOWN);
                    return is_plausible.then_some(rate);
                }
            }
            Tsc(_)
            | Tma { .. }
            | TipPgd(_)
            | TraceStop
            | Ovf
            | Exstop { .. }
            | Mwait(_)
            | Pwre(_)
            | Pwrx(_) => break,
            _ => {}
        }
        after_cyc = matches!(packet, Cyc(_));
    }
    None
}

/// Estimates cycles from time, for a trace without CYC packets.
#[derive(Clone, Copy, Debug, Default)]
pub struct CycleEstimate {
    start: u64,
    /// The cycles since `start` that [`CycleEstimate::advance`] has returned.
    counted: u64,
}

impl CycleEstimate {
    /// An estimate that counts the cycles after `time`.
    pub fn starting_at(time: u64) -> CycleEstimate {
        CycleEstimate {
            start: time,
            counted: 0,
        }
    }

    /// Returns the cycles up to `time` that earlier calls have not returned.
    pub fn advance(&mut self, time: u64, cycles_per_tick: f64) -> u64 {
        let ticks = time.saturating_sub(self.start);
        let total = (ticks as f64 * cycles_per_tick) as u64;
        let new_cycles = total.saturating_sub(self.counted);
        self.counted += new_cycles;
        new_cycles
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::ClockRates;
    use Packet::*;

    /// The rate that `packets` give, with 100 ticks between MTCs and a nominal rate of 1.
    fn measured(packets: &[Packet]) -> Option<f64> {
        let rates = ClockRates {
            tsc_per_ctc: Some((100, 1)),
            ..ClockRates::default()
        };
        let crystal = CrystalClock::align(&rates, 1000, 0, 0)?;
        measure_rate(packets.iter().copied(), crystal, 1000, Some(1.0))
    }

    #[test]
    fn the_rate_spans_mtcs_up_to_one_with_a_cyc() {
        assert_eq!(
            measured(&[Cyc(300), Mnt(0), Mtc(1), Cyc(100), Mtc(2)]),
            Some(0.5)
        );
    }

    #[test]
    fn a_core_that_stopped_is_not_measured() {
        assert_eq!(measured(&[Cyc(100), Pwre(0), Cyc(100), Mtc(1)]), None);
        assert_eq!(measured(&[Cyc(10), Mtc(1)]), None);
    }

    #[test]
    fn estimated_cycles_do_not_lose_fractions() {
        let mut estimate = CycleEstimate::starting_at(100);
        assert_eq!(
            [101, 102, 90].map(|time| estimate.advance(time, 1.5)),
            [1, 2, 0]
        );
    }
}
