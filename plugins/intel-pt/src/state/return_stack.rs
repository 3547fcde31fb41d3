//! RET compression (SDM vol. 3C, "Indirect Transfer Compression for Returns").

use ptframe_sdk::{BlockId, NONE};

/// The CPU remembers 64 calls. More are kept here because that is cheaper than a ring, but not without end.
const CAPACITY: usize = 1 << 15;

/// Any `u16` is a valid depth, and the first slot holds [`ReturnStack::NOTHING`], so nothing needs a check.
type Slots = [BlockId; (1 << 16) + 2];

/// The blocks to which pending calls return.
pub struct ReturnStack {
    slots: Box<Slots>,
    depth: u16,
}

/// The stack with its depth in a register. It has room for 32,767 more calls.
pub struct StackView<'a> {
    slots: &'a mut Slots,
    depth: u16,
}

impl Default for ReturnStack {
    fn default() -> Self {
        let mut slots: Box<Slots> = vec![BlockId(0); (1 << 16) + 2]
            .try_into()
            .expect("the length is the array's");
        slots[0] = ReturnStack::NOTHING;
        ReturnStack { slots, depth: 0 }
    }
}

impl ReturnStack {
    /// The top of an empty stack.
    pub const NOTHING: BlockId = BlockId(NONE);

    #[inline(always)]
    pub fn open<T>(&mut self, work: impl FnOnce(&mut StackView) -> T) -> T {
        if usize::from(self.depth) >= CAPACITY {
            self.drop_oldest();
        }
        let mut stack = StackView {
            slots: &mut self.slots,
            depth: self.depth,
        };
        let result = work(&mut stack);
        self.depth = stack.depth;
        result
    }

    #[cold]
    fn drop_oldest(&mut self) {
        self.slots
            .copy_within(CAPACITY / 2 + 1..=usize::from(self.depth), 1);
        self.depth -= (CAPACITY / 2) as u16;
    }

    pub fn push(&mut self, block: BlockId) {
        self.open(|stack| stack.change(false, [block; 2], 1));
    }

    pub fn pop(&mut self) {
        self.depth = self.depth.saturating_sub(1);
    }

    pub fn top(&self) -> Option<BlockId> {
        (self.depth != 0).then(|| self.slots[usize::from(self.depth)])
    }

    /// The oldest comes first.
    pub fn calls(&self) -> &[BlockId] {
        &self.slots[1..=usize::from(self.depth)]
    }

    /// Goes back to what [`ReturnStack::calls`] gave.
    pub fn restore(&mut self, calls: &[BlockId]) {
        self.slots[1..=calls.len()].copy_from_slice(calls);
        self.depth = calls.len() as u16;
    }

    pub fn clear(&mut self) {
        self.depth = 0;
    }
}

impl StackView<'_> {
    #[inline]
    pub fn top(&self) -> BlockId {
        self.slots[usize::from(self.depth)]
    }

    /// Drops a call if `returns`, and pushes `count` of `calls`. It writes both, because a branch would be mispredicted.
    #[inline]
    pub fn change(&mut self, returns: bool, calls: [BlockId; 2], count: u8) {
        let depth = self.depth.saturating_sub(returns.into());
        self.slots[usize::from(depth) + 1..][..2].copy_from_slice(&calls);
        self.depth = depth + u16::from(count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_come_in_reverse_order_of_calls() {
        let mut stack = ReturnStack::default();
        stack.push(BlockId(1));
        stack.open(|stack| stack.change(false, [BlockId(9); 2], 1));
        stack.open(|stack| stack.change(true, [BlockId(2), BlockId(3)], 2));
        for expected in [Some(3), Some(2), Some(1), None, None] {
            assert_eq!(stack.top(), expected.map(BlockId));
            stack.pop();
        }
    }

    #[test]
    fn endless_calls_keep_the_newest() {
        let mut stack = ReturnStack::default();
        (0..200_000).for_each(|block| stack.push(BlockId(block)));
        (0..64).for_each(|_| stack.pop());
        assert_eq!(stack.top(), Some(BlockId(199_935)));
    }
}
