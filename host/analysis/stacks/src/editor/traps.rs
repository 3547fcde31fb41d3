//! The way out of a kernel or an interrupt, and into and out of a guest.

use super::Editor;
use crate::effect::Effect;
use crate::frame::{Entry, Exit, Frame, Link};
use crate::functions::FunctionId;
use crate::observer::Observer;

impl<O: Observer> Editor<'_, '_, O> {
    /// The index of the innermost frame that has the link `wanted`. The search does not leave the
    /// running guest, nor the running kernel unless it is for a guest.
    fn innermost_with(&mut self, wanted: Link) -> Option<usize> {
        let ends_search = |link: Link| {
            link == wanted
                || link == Link::Guest
                || link == Link::KernelEntry && wanted != Link::Guest
        };
        let index = self.search(|_, frames, index| ends_search(frames[index].linkage.link))?;
        (self.stack.frames[index].linkage.link == wanted).then_some(index)
    }

    /// How many frames lie below those of the running kernel. It goes by functions and not by
    /// links, because frames that were found after a gap, or at the start, may be the kernel's too.
    pub(super) fn depth_below_kernel(&self) -> usize {
        let is_outside = |frame: &Frame<O::Data>| {
            !self.is_kernel(frame.function) || frame.linkage.link == Link::Guest
        };
        let innermost_outside = self.stack.frames.iter().rposition(is_outside);
        innermost_outside.map_or(0, |index| index + 1)
    }

    /// The kernel returns to user space.
    pub(super) fn leave_kernel(&mut self, effect: &Effect) {
        let function = effect.place.function;
        let depth = self.depth_below_kernel();
        let expected = if depth < self.stack.frames.len() {
            self.return_from(depth)
        } else {
            self.stack.paused_at.take()
        };
        let Some(top) = self.stack.frames.last() else {
            self.push_unlinked(function, Entry::Revealed);
            return;
        };
        if top.linkage.link == Link::Guest && self.is_kernel(top.function) {
            // The guest was first entered in its kernel, so its user space is new to the stack.
            self.replace(function, Exit::Return, Entry::Revealed);
        } else {
            self.come_back(effect, expected);
        }
    }

    /// An interrupt handler returns to the kernel code that it interrupted.
    pub(super) fn leave_interrupt(&mut self, effect: &Effect) {
        // x86 also returns to the next instruction, only to serialize.
        if effect.target == effect.next.address {
            return;
        }
        match self.innermost_with(Link::Interrupt) {
            Some(index) => {
                self.return_from(index);
                self.resync(effect.place.function);
            }
            None => self.unexpected_return(effect),
        }
    }

    /// Puts the frames that the guest had at its last exit on top of the host's.
    pub(super) fn enter_guest(&mut self, effect: &Effect) {
        let mut frames = std::mem::take(&mut self.stack.guest);
        let Some(outermost) = frames.first_mut() else {
            self.call(effect, Link::Guest, Entry::Trap);
            return;
        };
        outermost.linkage.returns_to = effect.next;
        self.resume(frames);
        self.resync(effect.place.function);
    }

    /// Saves the guest's frames if `function` is the host's. The exit is then missing from this
    /// stack: it was lost in a gap, or it ran in a thread that the guest's own sideband names.
    pub(super) fn leave_guest_unseen(&mut self, function: FunctionId) {
        let is_guest = |function: FunctionId| self.functions.get(function).is_guest;
        let was_in_guest = self
            .stack
            .frames
            .last()
            .is_some_and(|top| is_guest(top.function));
        if was_in_guest
            && !is_guest(function)
            && let Some(index) = self.innermost_with(Link::Guest)
        {
            self.stack.guest = self.suspend(index);
        }
    }

    /// Saves the guest's frames for its next entry.
    pub(super) fn leave_guest(&mut self, effect: &Effect) {
        let Some(index) = self.innermost_with(Link::Guest) else {
            // A thread that the guest's own sideband names has a stack of its own, which waits.
            self.stack.paused_at = Some(effect.next);
            return;
        };
        self.stack.guest = self.suspend(index);
        if effect.target != 0 {
            self.resync(effect.place.function);
        }
    }
}
