//! The way from path to path, as the inner loops go it.

use super::path::{Path, PathKey};
use crate::state::StackView;
use ptframe_sdk::prefetch;

pub struct PathCursor<'a, 'b> {
    slots: &'a [Path],
    pub returns: &'a mut StackView<'b>,
    /// Those of the paths taken are added.
    pub instructions: u64,
    /// The path that led to the current block.
    pub last: &'a Path,
    before_last: &'a Path,
}

impl<'a, 'b> PathCursor<'a, 'b> {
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

    /// The path for `key` from the current block, and its slot.
    #[inline(always)]
    pub fn find(&self, key: PathKey) -> Option<(usize, &'a Path)> {
        self.last.next_table.find(self.slots, key)
    }

    #[inline(always)]
    pub fn advance(&mut self, (slot, path): (usize, &'a Path)) {
        self.instructions += u64::from(path.instructions);
        self.returns
            .change(path.returns(), path.calls, path.call_count());
        // Programs repeat themselves, so each path remembers which came two after it, and has that loaded early.
        prefetch(self.slots, path.later_slot.get() as usize);
        self.before_last.later_slot.set(slot as u32);
        (self.before_last, self.last) = (self.last, path);
    }

    /// `None` if no path was taken.
    #[inline]
    pub fn last_slot(&self) -> Option<usize> {
        self.slots.element_offset(self.last)
    }
}
