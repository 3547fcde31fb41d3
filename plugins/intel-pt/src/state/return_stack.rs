//! RET compression (SDM vol. 3C, "Indirect Transfer Compression for Returns").

use ptframe_sdk::{BlockId, NONE};

/// At this depth the older half of the calls is dropped. The CPU remembers only 64 calls, but
/// keeping more is cheaper than a ring buffer.
const MAX_DEPTH: usize = 1 << 15;

/// There is a slot for any `u16` depth, and for the two slots that a push writes above it. So no
/// access needs a bounds check.
const SLOT_COUNT: usize = (1 << 16) + 2;

/// Slot 0 holds [`ReturnStack::NOTHING`], so that reading the top needs no check for an empty
/// stack.
type Slots = [BlockId; SLOT_COUNT];

/// The blocks to which the open calls will return.
pub struct ReturnStack {
    slots: Box<Slots>,
    depth: u16,
}

/// A borrowed [`ReturnStack`] for an inner loop, with a copy of the depth that can stay in a
/// register. It has room for 32,767 more calls.
pub struct StackView<'a> {
    slots: &'a mut Slots,
    depth: u16,
}

impl Default for ReturnStack {
    fn default() -> Self {
        let mut slots: Box<Slots> = vec![BlockId(0); SLOT_COUNT]
            .try_into()
            .expect("the length is the array's");
        slots[0] = ReturnStack::NOTHING;
        ReturnStack { slots, depth: 0 }
    }
}

impl ReturnStack {
    /// The top of an empty stack.
    pub const NOTHING: BlockId = BlockId(NONE);

    /// Makes room for more calls, and lends the stack to `work`.
    #[inline(always)]
    pub fn with_view<T>(&mut self, work: impl FnOnce(&mut StackView) -> T) -> T {
        if usize::from(self.depth) >= MAX_DEPTH {
            self.drop_oldest();
        }
        let mut view = StackView {
            slots: &mut self.slots,
            depth: self.depth,
        };
        let result = work(&mut view);
        self.depth = view.depth;
        result
    }

    #[cold]
    fn drop_oldest(&mut self) {
        const DROPPED: usize = MAX_DEPTH / 2;
        let kept = DROPPED + 1..=usize::from(self.depth);
        self.slots.copy_within(kept, 1);
        self.depth -= DROPPED as u16;
    }

    /// Records a call that will return to `block`.
    pub fn push(&mut self, block: BlockId) {
        self.with_view(|view| view.pop_and_push(false, [block; 2], 1));
    }

    /// Drops the newest call, if there is one.
    pub fn pop(&mut self) {
        self.depth = self.depth.saturating_sub(1);
    }

    /// The block to which the newest call returns.
    pub fn top(&self) -> Option<BlockId> {
        (self.depth != 0).then(|| self.slots[usize::from(self.depth)])
    }

    /// The return blocks of all open calls, oldest first.
    pub fn calls(&self) -> &[BlockId] {
        &self.slots[1..=usize::from(self.depth)]
    }

    /// The newest of those, with a margin over the 64 that the CPU remembers.
    pub fn newest_calls(&self) -> &[BlockId] {
        const KEPT: usize = 128;
        let calls = self.calls();
        &calls[calls.len().saturating_sub(KEPT)..]
    }

    /// Replaces the contents of `copy` with [`ReturnStack::calls`].
    #[inline]
    pub fn save(&self, copy: &mut Vec<BlockId>) {
        copy.clear();
        // A copy of nothing to a list without memory takes some CPUs longer than a long one.
        if self.depth != 0 {
            copy.extend_from_slice(self.calls());
        }
    }

    /// Replaces the stack with a copy of what [`ReturnStack::calls`] returned earlier.
    pub fn restore(&mut self, calls: &[BlockId]) {
        self.slots[1..=calls.len()].copy_from_slice(calls);
        self.depth = calls.len() as u16;
    }

    /// Drops all calls, as the CPU does at a PSB.
    pub fn clear(&mut self) {
        self.depth = 0;
    }
}

impl StackView<'_> {
    /// The block to which the newest call returns, or [`ReturnStack::NOTHING`].
    #[inline]
    pub fn top(&self) -> BlockId {
        self.slots[usize::from(self.depth)]
    }

    /// Drops the newest call if `pops` is true, and then pushes the first `count` of `calls`. It
    /// always writes both of `calls`, because a branch on `count` would be mispredicted.
    #[inline]
    pub fn pop_and_push(&mut self, pops: bool, calls: [BlockId; 2], count: u8) {
        let depth = self.depth.saturating_sub(pops.into());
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
        stack.with_view(|view| view.pop_and_push(false, [BlockId(9); 2], 1));
        stack.with_view(|view| view.pop_and_push(true, [BlockId(2), BlockId(3)], 2));
        for expected in [Some(3), Some(2), Some(1), None, None] {
            assert_eq!(stack.top(), expected.map(BlockId));
            stack.pop();
        }
    }

    #[test]
    fn endless_calls_keep_the_newest() {
        let mut stack = ReturnStack::default();
        for block in 0..200_000 {
            stack.push(BlockId(block));
        }
        for _ in 0..64 {
            stack.pop();
        }
        assert_eq!(stack.top(), Some(BlockId(199_935)));
    }
}
