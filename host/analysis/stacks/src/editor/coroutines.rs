//! A thread that changes between several stacks.
//!
//! A trace holds no stack pointer, so a suspended stack is known by its return addresses.

use super::Editor;
use crate::effect::Effect;
use crate::frame::{Entry, Exit, Link};
use crate::observer::Observer;
use crate::roles::Role;
use crate::stack::{MAX_DEPTH, SavedFrame, SavedStack};

/// How many suspended stacks a thread keeps.
const MAX_SUSPENDED: usize = 64;
/// How many of a suspended stack's innermost return addresses are compared. Coroutines share the
/// code that switches, so the first few returns after a switch look ordinary.
const SWITCH_DEPTH: usize = 8;

impl<O: Observer> Editor<'_, '_, O> {
    /// Handles the jump of a function that switches stacks.
    pub(super) fn switch_stack(&mut self, effect: &Effect) {
        let function = effect.place.function;
        let mut own_goroutine = None;
        if let Some(index) = self.innermost_with_role(&[Role::ParksGoroutine, Role::GrowsGoroutine])
        {
            // The scheduler's frames never return.
            self.unwind(index + 1, Exit::Unwound);
            if self.stack.frames[index].linkage.returns_to.address == effect.target {
                own_goroutine = Some(index);
            }
            if index > 0 && self.role_at(index - 1) == Role::EndsGoroutine {
                self.unwind(self.depth_below_user_stack(), Exit::Unwound);
                own_goroutine = None;
            }
        }
        // Most goroutines park at the same address, and the one that has waited longest is the best
        // guess. If it is wrong, one of the next returns shows that.
        let has_grown =
            own_goroutine.is_some_and(|index| self.role_at(index) == Role::GrowsGoroutine);
        if !has_grown && self.switch_to_suspended(effect) {
            return;
        }
        if let Some(index) = own_goroutine {
            self.return_from(index);
            self.resync(function);
            return;
        }
        self.suspend_running_stack();
        let entry = if effect.place.is_start {
            Entry::Start
        } else {
            Entry::Found
        };
        self.push_unlinked(function, entry);
    }

    fn role_at(&self, index: usize) -> Role {
        self.functions.get(self.stack.frames[index].function).role
    }

    /// How many frames a switch leaves in place. A guest's user space switches only its own.
    fn depth_below_user_stack(&self) -> usize {
        let guest_entry = self
            .stack
            .frames
            .iter()
            .rposition(|frame| frame.linkage.link == Link::Guest);
        guest_entry.map_or(0, |index| index + 1)
    }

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
        let frames = self.suspend(self.depth_below_user_stack());
        if frames.is_empty() {
            return;
        }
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
