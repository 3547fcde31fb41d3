//! The location of one block's hash table among the slots of the path cache.

use super::key::PathKey;

/// A range of slots whose size is a power of two, packed into 32 bits so that a path can hold it.
///
/// The low 6 bits are the shift that turns a 63-bit hash into an index within the table, and so
/// also give its size. The bits above them are the index of its first slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PathTable(u32);

impl PathTable {
    /// The table of a block without paths. It is slot 0, which is always vacant.
    pub const EMPTY: PathTable = PathTable::new(0, 1);
    const START_SHIFT: u32 = 6;
    const HASH_SHIFT_MASK: u32 = (1 << PathTable::START_SHIFT) - 1;
    /// One bit of the hash is dropped, because a table of one slot would need a shift by 64.
    const HASH_BITS: u32 = 63;

    /// The table of `size` slots from `start` on. `size` must be a power of two.
    pub const fn new(start: usize, size: usize) -> PathTable {
        let hash_shift = PathTable::HASH_BITS - size.ilog2();
        PathTable((start as u32) << PathTable::START_SHIFT | hash_shift)
    }

    /// The index of the first slot.
    #[inline]
    pub fn start(self) -> usize {
        (self.0 >> PathTable::START_SHIFT) as usize
    }

    /// The number of slots.
    #[inline]
    pub fn size(self) -> usize {
        1 << (PathTable::HASH_BITS - (self.0 & PathTable::HASH_SHIFT_MASK))
    }

    /// The slot to try for `key` after `probes` others were occupied by other keys.
    #[inline]
    pub fn slot(self, key: PathKey, probes: usize) -> usize {
        // `wrapping_shr` uses only the low 6 bits of its argument, so they need no mask.
        let index = (key.hash() >> 1).wrapping_shr(self.0) as usize;
        self.start() + (index ^ probes)
    }
}
