//! The position of an inner loop in the path cache.

use super::cache::find_path;
use super::key::PathKey;
use super::path::Path;
use crate::state::StackView;
use ptframe_sdk::prefetch;

/// Moves from one cached path to the next, and applies each one's effect on the return stack and
/// on the count of instructions.
pub struct PathCursor<'a, 'b> {
    slots: &'a [Path],
    pub returns: &'a mut StackView<'b>,
    /// A running count, to which each path adds its instructions.
    pub instructions: u64,
    /// The path that led to the current block.
    pub last: &'a Path,
    before_last: &'a Path,
}

impl<'a, 'b> PathCursor<'a, 'b> {
    /// A cursor at the block where `start` ends.
    #[inline]
    pub fn new(
        slots: &'a [Path],
        start: &'a Path,
        returns: &'a mut StackView<'b>,
        instructions: u64,
    ) -> Self {
        PathCursor {
            slots,
            returns,
            instructions,
            last: start,
            before_last: start,
        }
    }

    /// Looks `key` up at the current block, and returns the path's slot and the path.
    #[inline(always)]
    pub fn find(&self, key: PathKey) -> Option<(usize, &'a Path)> {
        find_path(self.last.next_table, self.slots, key)
    }

    /// Moves to the end of a path that [`PathCursor::find`] returned.
    #[inline(always)]
    pub fn advance(&mut self, path: &'a Path) {
        self.instructions += u64::from(path.instructions);
        self.returns
            .pop_and_push(path.pops_return(), path.calls, path.call_count());
        self.before_last = self.last;
        self.last = path;
    }

    /// Call this before [`PathCursor::advance`]. Programs repeat themselves, so each path remembers
    /// which one came two after it, and that one is loaded from memory early.
    #[inline(always)]
    pub fn prefetch_after(&self, slot: usize, path: &Path) {
        prefetch(self.slots, path.prefetch_slot.get() as usize);
        self.before_last.prefetch_slot.set(slot as u32);
    }

    /// The slot of the last path, or `None` if the cursor has not moved.
    #[inline]
    pub fn last_slot(&self) -> Option<usize> {
        let last = std::ptr::from_ref(self.last);
        let slots = self.slots.as_ptr_range();
        slots
            .contains(&last)
            .then(|| (last.addr() - slots.start.addr()) / size_of::<Path>())
    }
}
