//! Time between two MTCs, from CYC packets.

use super::CrystalClock;
use crate::packet::Packet;

/// Counts cycles from a moment whose time is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CycleAnchor {
    pub time: u64,
    pub cycles: u64,
    /// TSC ticks for each cycle, if measured.
    pub rate: Option<f64>,
}

impl CycleAnchor {
    pub fn at(time: u64) -> CycleAnchor {
        CycleAnchor {
            time,
            cycles: 0,
            rate: None,
        }
    }

    /// The time now. `nominal` is the rate that the core's stated frequency gives, if that is known.
    #[inline]
    pub fn now(&self, nominal: Option<f64>) -> Option<u64> {
        Some((self.time as f64 + self.cycles as f64 * self.rate.or(nominal)?) as u64)
    }
}

/// The core's real speed differs from its stated one. This measures it, from an MTC at `start` to the next MTC that
/// has a CYC. It gives up where the core may have stopped or changed speed.
pub fn measure_rate(
    packets: impl Iterator<Item = Packet>,
    mut crystal: CrystalClock,
    start: u64,
    nominal: Option<f64>,
) -> Option<f64> {
    use Packet::*;
    let (mut cycles, mut latest, mut after_cyc) = (0_u64, start, false);
    for packet in packets {
        match packet {
            Cyc(count) => cycles = cycles.wrapping_add(count),
            Mtc(mtc) => {
                latest = Some(crystal.advance(mtc)).filter(|&time| time >= latest)?;
                if after_cyc {
                    let rate = (latest - start) as f64 / cycles as f64;
                    return (cycles != 0 && nominal.is_none_or(|nominal| rate / nominal <= 1.25))
                        .then_some(rate);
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
    since: u64,
    counted: u64,
}

impl CycleEstimate {
    pub fn from(time: u64) -> CycleEstimate {
        CycleEstimate {
            since: time,
            counted: 0,
        }
    }

    /// The cycles up to `time` that earlier calls have not returned.
    pub fn advance(&mut self, time: u64, cycles_per_tick: f64) -> u64 {
        let total = self
            .counted
            .max((time.saturating_sub(self.since) as f64 * cycles_per_tick) as u64);
        total - std::mem::replace(&mut self.counted, total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::ClockRates;
    use Packet::*;

    fn measured(packets: &[Packet]) -> Option<f64> {
        let crystal = CrystalClock::align(
            &ClockRates {
                tsc_per_ctc: Some((100, 1)),
                ..ClockRates::default()
            },
            1000,
            0,
            0,
        )?;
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
        let mut estimate = CycleEstimate::from(100);
        assert_eq!(
            [101, 102, 90].map(|time| estimate.advance(time, 1.5)),
            [1, 2, 0]
        );
    }
}
