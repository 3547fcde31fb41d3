//! Percentiles of any number of values, in bounded memory.

use std::ops::RangeInclusive;

/// Values share a bucket if they agree in this many bits after their highest, so they differ by
/// under 0.1%.
const PRECISION: u32 = 10;

#[derive(Clone, Copy, Default)]
struct Bucket {
    count: u64,
    largest: u64,
}

/// A histogram whose buckets grow with their values, as in HdrHistogram.
#[derive(Default)]
pub struct Distribution {
    buckets: Vec<Bucket>,
    count: u64,
    sum: u128,
    smallest: u64,
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, value: u64) {
        let dropped = (value | 1).ilog2().saturating_sub(PRECISION);
        let index = ((dropped as usize) << PRECISION) + (value >> dropped) as usize;
        if index >= self.buckets.len() {
            self.buckets.resize(index + 1, Bucket::default());
        }
        let bucket = &mut self.buckets[index];
        bucket.count += 1;
        bucket.largest = bucket.largest.max(value);
        self.smallest = if self.count == 0 {
            value
        } else {
            self.smallest.min(value)
        };
        self.count += 1;
        self.sum += u128::from(value);
    }

    pub fn add_all(&mut self, other: &Distribution) {
        let length = self.buckets.len().max(other.buckets.len());
        self.buckets.resize(length, Bucket::default());
        for (bucket, other) in self.buckets.iter_mut().zip(&other.buckets) {
            bucket.count += other.count;
            bucket.largest = bucket.largest.max(other.largest);
        }
        if other.count != 0 && (self.count == 0 || other.smallest < self.smallest) {
            self.smallest = other.smallest;
        }
        self.count += other.count;
        self.sum += other.sum;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn smallest(&self) -> u64 {
        self.smallest
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }

    /// A percentile, in thousandths: 500 gives the median. It is always a value that was added.
    pub fn per_mille(&self, share: u64) -> u64 {
        let rank = (u128::from(self.count) * u128::from(share))
            .div_ceil(1000)
            .max(1) as u64;
        let mut seen = 0;
        let reaches_rank = |bucket: &&Bucket| {
            seen += bucket.count;
            seen >= rank
        };
        self.buckets
            .iter()
            .find(reaches_rank)
            .map_or(0, |bucket| bucket.largest)
    }

    /// Counts from the smallest value to the largest. Each doubling is cut into as many equal bins
    /// as `max_bins` allows.
    pub fn histogram(&self, max_bins: usize) -> Vec<(RangeInclusive<u64>, u64)> {
        let largest = self.per_mille(1000);
        let bins = |precision: u32| {
            let bin = move |value: u64| {
                let rest = (1 << (value | 1).ilog2().saturating_sub(precision)) - 1;
                value & !rest..=value | rest
            };
            let next = move |last: &RangeInclusive<u64>| {
                (*last.end() < largest).then(|| bin(last.end() + 1))
            };
            std::iter::successors((self.count != 0).then(|| bin(self.smallest)), next)
        };
        let precision = (1..=PRECISION)
            .rev()
            .find(|&precision| bins(precision).nth(max_bins).is_none())
            .unwrap_or(0);
        let count = |bin: &RangeInclusive<u64>| {
            self.buckets
                .iter()
                .filter(|bucket| bin.contains(&bucket.largest))
                .map(|bucket| bucket.count)
                .sum()
        };
        bins(precision)
            .map(|bin| (bin.clone(), count(&bin)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn distribution(values: impl IntoIterator<Item = u64>) -> Distribution {
        let mut distribution = Distribution::default();
        for value in values {
            distribution.add(value);
        }
        distribution
    }

    #[test]
    fn small_values_give_exact_percentiles() {
        let values = distribution(1..=2000);
        assert_eq!(
            [500, 990, 999, 1000].map(|share| values.per_mille(share)),
            [1000, 1980, 1998, 2000]
        );
        assert_eq!((values.smallest(), values.mean()), (1, 1000.5));
    }

    #[test]
    fn large_values_are_at_most_a_thousandth_too_high() {
        let median = distribution((1..=100_000).map(|value| value * 7919)).per_mille(500);
        assert!((395_950_000..396_345_950).contains(&median), "{median}");
    }

    #[test]
    fn a_histogram_holds_every_value_once() {
        assert_eq!(
            distribution([5, 5, 7]).histogram(16),
            [(5..=5, 2), (6..=6, 0), (7..=7, 1)]
        );
        let extremes = distribution([0, 1, 1000, u64::MAX]).histogram(16);
        assert_eq!(extremes.iter().map(|(_, count)| count).sum::<u64>(), 4);
        assert!(distribution([]).histogram(16).is_empty());
    }
}
