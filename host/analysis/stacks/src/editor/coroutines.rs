//! A thread that changes between several stacks.
//!
//! A trace holds no stack pointer, so a suspended stack is known by its return addresses.

use super::Editor;
use crate::effect::Effect;
use crate::frame::{Entry, Exit, Link};
use crate::observer::Observer;
use crate::stack::{MAX_DEPTH, SavedFrame, SavedStack};

/// How many suspended stacks a thread keeps.
const MAX_SUSPENDED: usize = 64;
/// How many of a suspended stack's innermost return addresses are compared. Coroutines share the
/// code that switches, so the first few returns after a switch look ordinary.
const SWITCH_DEPTH: usize = 8;

impl<O: Observer> Editor<'_, '_, O> {
    /// Changes to the oldest stack that was suspended in a call that returns to the target. Returns
    /// whether there is one.
    pub(super) fn switch_to_suspended(&mut self, effect: &Effect) -> bool {
        if self.is_kernel(effect.place.function) {
            return false;
        }
        let mut suspended = self.stack.suspended.iter().enumerate();
        let found = suspended
            .find_map(|(index, frames)| Some((index, depth_after_return(frames, effect.target)?)));
        let Some((index, depth)) = found else {
            return false;
        };
        let mut frames = self.stack.suspended.remove(index).unwrap_or_default();
        frames.truncate(depth);
        self.suspend_running_stack();
        self.resume(frames);
        self.resync(effect.place.function);
        true
    }

    /// Moves the running stack to the suspended ones.
    pub(super) fn suspend_running_stack(&mut self) {
        // A guest's user space switches only its own frames.
        let guest_entry = self
            .stack
            .frames
            .iter()
            .rposition(|frame| frame.linkage.link == Link::Guest);
        let frames = self.suspend(guest_entry.map_or(0, |index| index + 1));
        if self.stack.suspended.len() == MAX_SUSPENDED {
            self.stack.suspended.pop_front();
        }
        self.stack.suspended.push_back(frames);
    }

    /// Takes off frames until `depth` remain, and returns them.
    pub(super) fn suspend(&mut self, depth: usize) -> SavedStack {
        let frames = self.stack.frames[depth..]
            .iter()
            .map(|frame| SavedFrame {
                function: frame.function,
                linkage: frame.linkage,
            })
            .collect();
        self.unwind(depth, Exit::Suspended);
        frames
    }

    /// Puts saved frames back on top.
    pub(super) fn resume(&mut self, frames: SavedStack) {
        let room = MAX_DEPTH.saturating_sub(self.stack.frames.len());
        for frame in frames.into_iter().take(room) {
            self.push(frame.function, frame.linkage, Entry::Resumed);
        }
    }
}

/// How many of a saved stack's frames remain after a return to `target`, if it has such a return.
fn depth_after_return(frames: &SavedStack, target: u64) -> Option<usize> {
    (0..frames.len())
        .rev()
        .take(SWITCH_DEPTH)
        .find(|&index| frames[index].linkage.returns_to.address == target)
}
