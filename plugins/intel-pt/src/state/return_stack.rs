//! RET compression (SDM vol. 3C, "Indirect Transfer Compression for Returns").

use ptframe_sdk::{BlockId, NONE};

/// The CPU remembers 64 calls. More are kept here because that is cheaper than a ring, but not without end.
const CAPACITY: usize = 1 << 16;

/// The blocks to which pending calls return.
pub struct ReturnStack {
    slots: Box<[BlockId; CAPACITY + 2]>,
    depth: usize,
}

impl Default for ReturnStack {
    fn default() -> Self {
        let slots = vec![BlockId(0); CAPACITY + 2].try_into().expect("the length is the array's");
        ReturnStack { slots, depth: 0 }
    }
}

impl ReturnStack {
    /// Stands for no block in [`ReturnStack::push_pair`].
    pub const NOTHING: BlockId = BlockId(NONE);

    pub fn push(&mut self, block: BlockId) {
        self.push_pair([block, Self::NOTHING]);
    }

    /// Pushes none, the first or both. It writes both regardless, because a branch here would be mispredicted.
    #[inline]
    pub fn push_pair(&mut self, blocks: [BlockId; 2]) {
        if self.depth >= CAPACITY {
            self.drop_oldest();
        }
        self.slots[self.depth..][..2].copy_from_slice(&blocks);
        self.depth += usize::from(blocks[0] != Self::NOTHING) + usize::from(blocks[1] != Self::NOTHING);
    }

    #[cold]
    fn drop_oldest(&mut self) {
        self.slots.copy_within(CAPACITY / 2.., 0);
        self.depth -= CAPACITY / 2;
    }

    #[inline]
    pub fn top(&self) -> Option<BlockId> {
        self.slots.get(self.depth.wrapping_sub(1)).copied()
    }

    /// Drops up to `count` calls.
    #[inline]
    pub fn discard(&mut self, count: usize) {
        self.depth = self.depth.saturating_sub(count);
    }

    pub fn clear(&mut self) {
        self.depth = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_come_in_reverse_order_of_calls() {
        let mut stack = ReturnStack::default();
        stack.push(BlockId(1));
        stack.push_pair([ReturnStack::NOTHING; 2]);
        stack.push_pair([BlockId(2), BlockId(3)]);
        for expected in [Some(3), Some(2), Some(1), None, None] {
            assert_eq!(stack.top(), expected.map(BlockId));
            stack.discard(1);
        }
    }

    #[test]
    fn endless_calls_keep_the_newest() {
        let mut stack = ReturnStack::default();
        (0..200_000).for_each(|block| stack.push(BlockId(block)));
        stack.discard(64);
        assert_eq!(stack.top(), Some(BlockId(199_935)));
    }
}
