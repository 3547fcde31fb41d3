//! Works out the time from TMA and MTC packets (SDM vol. 3C, "Tracking Time").

use crate::settings::ClockRates;

/// Follows the crystal clock (CTC), and converts its ticks to the TSC's.
///
/// A TMA ties the two clocks together. After it, each MTC gives 8 bits of the crystal clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct CrystalClock {
    /// An MTC is due every `1 << period` crystal ticks.
    period: u32,
    /// One crystal tick lasts `numerator / denominator` TSC ticks.
    numerator: u64,
    denominator: u64,
    /// The TSC at the start of the MTC period in which the TMA came.
    start_tsc: u64,
    /// The crystal clock at the same moment.
    start_ctc: u16,
    /// The crystal ticks from that moment to the latest MTC.
    elapsed: u64,
    /// The payload of the latest MTC.
    latest_mtc: u8,
}

impl CrystalClock {
    /// Starts the clock from a TMA's fields, and the `tsc` of the packet before it. The result is
    /// `None` if the ratio of the two clocks is unknown.
    pub fn align(
        rates: &ClockRates,
        tsc: u64,
        ctc: u16,
        fast_counter: u16,
    ) -> Option<CrystalClock> {
        let (mut numerator, mut denominator) = rates.tsc_per_ctc?;
        // Most ratios are whole numbers, which saves a division at each MTC.
        if numerator % denominator == 0 {
            numerator /= denominator;
            denominator = 1;
        }
        let period = rates.mtc_period;
        let start_ctc = ctc >> period << period;
        let mut crystal = CrystalClock {
            period,
            numerator: numerator.into(),
            denominator: denominator.into(),
            start_ctc,
            latest_mtc: (ctc >> period) as u8,
            ..CrystalClock::default()
        };
        let tsc_at_ctc = tsc.wrapping_sub(fast_counter.into());
        let since_start = crystal.tsc_ticks((ctc - start_ctc).into());
        crystal.start_tsc = tsc_at_ctc.wrapping_sub(since_start);
        Some(crystal)
    }

    /// Moves on to an MTC, and returns its time. If its payload equals the last one, the 8 bits
    /// have wrapped around once.
    #[inline]
    pub fn advance(&mut self, mtc: u8) -> u64 {
        // A TMA has only 16 bits of the crystal clock. So with a long period, the top bits of the
        // first MTC have nothing to be compared with.
        let known_bits = if self.elapsed == 0 {
            (0xffff_u32 >> self.period) as u8
        } else {
            0xff
        };
        let missed_periods = mtc.wrapping_sub(self.latest_mtc).wrapping_sub(1) & known_bits;
        self.elapsed += (u64::from(missed_periods) + 1) << self.period;
        self.latest_mtc = mtc;
        self.now()
    }

    /// The time of the latest MTC.
    #[inline]
    pub fn now(&self) -> u64 {
        self.start_tsc.wrapping_add(self.tsc_ticks(self.elapsed))
    }

    /// Predicts the TSC that goes with a TMA, which must come near the latest MTC.
    pub fn predict_tsc(&self, ctc: u16, fast_counter: u16) -> u64 {
        let latest_ctc = self.start_ctc.wrapping_add(self.elapsed as u16);
        let since_latest = ctc.wrapping_sub(latest_ctc) as i16;
        let elapsed = self.elapsed.saturating_add_signed(since_latest.into());
        self.start_tsc
            .wrapping_add(self.tsc_ticks(elapsed))
            .wrapping_add(fast_counter.into())
    }

    /// Converts crystal ticks to TSC ticks.
    #[inline]
    fn tsc_ticks(&self, crystal_ticks: u64) -> u64 {
        let product = crystal_ticks.wrapping_mul(self.numerator);
        if self.denominator <= 1 {
            product
        } else {
            product / self.denominator
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The clock after a TSC of 100,000, and a TMA with `ctc` and a fast counter of 7.
    fn crystal(mtc_period: u32, tsc_per_ctc: (u32, u32), ctc: u16) -> CrystalClock {
        let rates = ClockRates {
            mtc_period,
            tsc_per_ctc: Some(tsc_per_ctc),
            nominal_ratio: 0,
        };
        CrystalClock::align(&rates, 100_000, ctc, 7).unwrap()
    }

    #[test]
    fn the_first_mtc_ends_the_period_of_the_tma() {
        let mut crystal = crystal(3, (100, 1), 0x7fd);
        assert_eq!(
            [0, 1, 4].map(|mtc| crystal.advance(mtc)),
            [100_293, 101_093, 103_493]
        );
        assert_eq!(crystal.predict_tsc(0x822, 9), 103_493 + 209);
    }

    #[test]
    fn a_fractional_ratio_does_not_drift() {
        let mut crystal = crystal(0, (125, 2), 0);
        assert_eq!(
            [1, 2, 2].map(|mtc| crystal.advance(mtc) - 99_993),
            [62, 125, 125 + 256 * 125 / 2]
        );
    }

    #[test]
    fn a_long_period_has_bits_that_the_tma_lacks() {
        let mut crystal = crystal(10, (1, 1), 0xfc00);
        assert_eq!(
            [0x80, 0x81].map(|mtc| crystal.advance(mtc) - 99_993),
            [1024, 2048]
        );
    }
}
