//! The payload of a TNT packet.

/// A sequence of taken (1) and not-taken (0) bits. As in the packet, a leading 1 marks the start,
/// and the oldest bit comes next. So `0b1100` is taken, not taken, not taken.
///
/// As an iterator it removes and yields the oldest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TntBits(pub u64);

impl TntBits {
    /// The sequence with only the leading 1.
    pub const EMPTY: TntBits = TntBits(1);

    /// The number of bits, without the leading 1.
    #[inline]
    pub fn len(self) -> u32 {
        (self.0 | 1).ilog2()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 <= 1
    }

    /// Removes and returns the oldest `count` bits, or all of them if there are fewer.
    #[inline]
    pub fn split_off(&mut self, count: u32) -> TntBits {
        let remaining = self.len().saturating_sub(count);
        let oldest = TntBits(self.0 >> remaining);
        *self = self.newest(remaining);
        oldest
    }

    /// The newest `count` bits. Everything above them is ignored, so `self` needs no leading 1.
    #[inline]
    pub fn newest(self, count: u32) -> TntBits {
        let leading_one = 1 << count;
        TntBits((self.0 & (leading_one - 1)) | leading_one)
    }

    /// These bits, and after them those of `newer`.
    pub fn followed_by(self, newer: TntBits) -> TntBits {
        let leading_one = 1 << newer.len();
        TntBits((self.0 << newer.len()) + newer.0 - leading_one)
    }
}

impl Iterator for TntBits {
    type Item = bool;

    #[inline]
    fn next(&mut self) -> Option<bool> {
        if self.is_empty() {
            return None;
        }
        let oldest = self.split_off(1);
        Some(oldest.0 & 1 != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_come_oldest_first() {
        assert_eq!(TntBits(0b1100).collect::<Vec<_>>(), [true, false, false]);
    }

    #[test]
    fn splitting_bits_off_leaves_the_newer_ones() {
        let mut bits = TntBits(0b1_0110);
        assert_eq!(bits.split_off(3), TntBits(0b1011));
        assert_eq!(bits, TntBits(0b10));
        assert_eq!(bits.split_off(3), TntBits(0b10));
        assert_eq!(bits, TntBits::EMPTY);
    }
}
