//! Time from TSC, TMA and MTC packets (SDM vol. 3C, "Tracking Time").

use crate::settings::ClockRates;

/// A TSC packet has the low 56 bits of the counter. Returns the value with those bits that is nearest to `reference`.
pub fn extend_tsc(low_bits: u64, reference: u64) -> u64 {
    let distance = (low_bits.wrapping_sub(reference) << 8) as i64 >> 8;
    reference
        .checked_add_signed(distance)
        .filter(|_| reference != 0)
        .unwrap_or(low_bits & u64::MAX >> 8)
}

/// Follows the crystal clock, of which each MTC gives 8 bits.
#[derive(Clone, Copy, Debug, Default)]
pub struct CrystalClock {
    period: u32,
    numerator: u64,
    denominator: u64,
    /// The TSC at the start of the MTC period in which the TMA came.
    origin: u64,
    origin_ctc: u16,
    /// Crystal ticks from the origin to the latest MTC.
    elapsed: u64,
    latest: u8,
}

impl CrystalClock {
    /// Aligns the crystal with the TSC packet before a TMA.
    pub fn align(
        rates: &ClockRates,
        tsc: u64,
        ctc: u16,
        fast_counter: u16,
    ) -> Option<CrystalClock> {
        let (numerator, denominator) = rates.tsc_per_ctc?;
        // Most ratios are whole, which saves a division at each MTC.
        let (numerator, denominator) = if numerator % denominator == 0 {
            (numerator / denominator, 1)
        } else {
            (numerator, denominator)
        };
        let period = rates.mtc_period;
        let origin_ctc = ctc >> period << period;
        let mut crystal = CrystalClock {
            period,
            numerator: numerator.into(),
            denominator: denominator.into(),
            origin_ctc,
            latest: (ctc >> period) as u8,
            ..CrystalClock::default()
        };
        crystal.origin = tsc
            .wrapping_sub(fast_counter.into())
            .wrapping_sub(crystal.ticks((ctc - origin_ctc).into()));
        Some(crystal)
    }

    /// The time of an MTC. Equal payloads are a full turn apart.
    #[inline]
    pub fn advance(&mut self, mtc: u8) -> u64 {
        // A TMA has only 16 bits of the crystal, so with a long period the first MTC's top bits cannot be compared.
        let known_bits = if self.elapsed == 0 {
            (0xffff_u32 >> self.period) as u8
        } else {
            0xff
        };
        let periods = u64::from(mtc.wrapping_sub(self.latest).wrapping_sub(1) & known_bits) + 1;
        self.elapsed += periods << self.period;
        self.latest = mtc;
        self.now()
    }

    /// The time of the latest MTC.
    #[inline]
    pub fn now(&self) -> u64 {
        self.origin.wrapping_add(self.ticks(self.elapsed))
    }

    /// What the TSC must be at a TMA that comes near the latest MTC.
    pub fn predict(&self, ctc: u16, fast_counter: u16) -> u64 {
        let latest_ctc = self.origin_ctc.wrapping_add(self.elapsed as u16);
        let elapsed = self
            .elapsed
            .saturating_add_signed((ctc.wrapping_sub(latest_ctc) as i16).into());
        self.origin
            .wrapping_add(self.ticks(elapsed))
            .wrapping_add(fast_counter.into())
    }

    #[inline]
    fn ticks(&self, crystal_ticks: u64) -> u64 {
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

    fn crystal(mtc_period: u32, tsc_per_ctc: (u32, u32), ctc: u16) -> CrystalClock {
        CrystalClock::align(
            &ClockRates {
                mtc_period,
                tsc_per_ctc: Some(tsc_per_ctc),
                nominal_ratio: 0,
            },
            100_000,
            ctc,
            7,
        )
        .unwrap()
    }

    #[test]
    fn the_first_mtc_ends_the_period_of_the_tma() {
        let mut crystal = crystal(3, (100, 1), 0x7fd);
        assert_eq!(
            [0, 1, 4].map(|mtc| crystal.advance(mtc)),
            [100_293, 101_093, 103_493]
        );
        assert_eq!(crystal.predict(0x822, 9), 103_493 + 209);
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

    #[test]
    fn a_tsc_takes_its_top_byte_from_the_nearest_turn() {
        assert_eq!(extend_tsc(5, (3 << 56) - 9), (3 << 56) + 5);
        assert_eq!(extend_tsc((1 << 56) - 9, (3 << 56) + 5), (3 << 56) - 9);
        assert_eq!(extend_tsc((1 << 56) - 9, 0), (1 << 56) - 9);
    }
}
