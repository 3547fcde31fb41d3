//! The key under which a path is cached.

use crate::packet::TntBits;
use crate::state::ReturnStack;
use ptframe_sdk::abi::RELOCATED_START;
use ptframe_sdk::{BlockId, SharedCode};

/// The input that decides where execution goes from a block, packed into one word.
///
/// | Bits | Content |
/// |---|---|
/// | 0 to 14 | up to 14 TNT bits, below a leading 1 |
/// | 15 | set if the key has a target |
/// | 16 to 63 | the target of the TIP after the TNT bits, or else the block to return to |
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PathKey(u64);

impl PathKey {
    /// Marks a free slot. TNT bits have a leading 1, so no real key is 0.
    pub const VACANT: PathKey = PathKey(0);
    const HAS_TARGET: u64 = 1 << 15;
    /// The position of the target or the block.
    const UPPER_SHIFT: u32 = 16;
    /// 2^64 divided by the golden ratio, for Fibonacci hashing.
    const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

    /// The key for TNT bits alone. `return_block` is the top of the return stack if the current
    /// block ends in a return, and otherwise [`ReturnStack::NOTHING`].
    #[inline]
    pub fn of_bits(bits: TntBits, return_block: BlockId) -> PathKey {
        PathKey(u64::from(return_block.0) << PathKey::UPPER_SHIFT | bits.0)
    }

    /// The key for a TIP alone, or `None` for the rare address that needs more than 48 bits.
    #[inline]
    pub fn of_target(target: u64) -> Option<PathKey> {
        let key = PathKey(target << PathKey::UPPER_SHIFT | PathKey::HAS_TARGET | TntBits::EMPTY.0);
        (key.target() == Some(target)).then_some(key)
    }

    /// The key for a TIP in relocated code, which holds the distance of the relocated target from
    /// [`RELOCATED_START`]. It is `None` if the target is not known to be in such code too.
    #[inline(always)]
    pub fn of_relocated_target(target: u64, shared: &mut SharedCode) -> Option<PathKey> {
        PathKey::of_target(shared.relocate(target)?.wrapping_sub(RELOCATED_START))
    }

    /// Adds to a key from [`PathKey::of_target`] the TNT bits that come before the TIP.
    #[inline]
    pub fn preceded_by(self, bits: TntBits) -> PathKey {
        PathKey(self.0 - TntBits::EMPTY.0 + bits.0)
    }

    /// The key's TNT bits.
    pub fn bits(self) -> TntBits {
        TntBits(self.0 & (PathKey::HAS_TARGET - 1))
    }

    /// The key's target, sign-extended from 48 bits.
    #[inline]
    pub fn target(self) -> Option<u64> {
        let target = (self.0 as i64 >> PathKey::UPPER_SHIFT) as u64;
        (self.0 & PathKey::HAS_TARGET != 0).then_some(target)
    }

    /// The block that was on top of the return stack, if the key names one.
    pub fn return_block(self) -> Option<BlockId> {
        let block = BlockId((self.0 >> PathKey::UPPER_SHIFT) as u32);
        if self.target().is_some() || block == ReturnStack::NOTHING {
            return None;
        }
        Some(block)
    }

    /// A hash of which only the upper bits are well mixed.
    #[inline]
    pub fn hash(self) -> u64 {
        self.0.wrapping_mul(PathKey::HASH_MULTIPLIER)
    }
}
