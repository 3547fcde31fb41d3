//! Returns and jumps that do not go to the caller or to the start of a function.

use super::{Editor, runs};
use crate::effect::Effect;
use crate::frame::{Entry, Exit, Frame, Link};
use crate::functions::{FunctionId, Functions, Naming};
use crate::observer::Observer;
use crate::roles::Role;

/// How many frames may lie between a call of `longjmp` and its jump, counting both.
const MAX_UNWINDER_FRAMES: usize = 4;

impl<O: Observer> Editor<'_, '_, O> {
    /// Handles a return to somewhere else than after the last call. It tries each explanation in
    /// turn, the most certain first.
    pub(super) fn unexpected_return(&mut self, effect: &Effect) {
        let function = effect.place.function;
        let Some(top) = self.stack.frames.last_mut() else {
            self.resync(function);
            return;
        };
        if std::mem::take(&mut top.in_retpoline) {
            self.leave_retpoline(effect);
            return;
        }
        let link = top.linkage.link;
        if link == Link::Signal && top.linkage.returns_to.address != effect.target {
            // A signal handler returns to the code that calls `sigreturn`.
            top.linkage.link = Link::SignalReturn;
            self.jump(function);
            return;
        }
        let is_only_frame = self.stack.frames.len() == 1 && self.stack.suspended.is_empty();
        if link == Link::Unknown && is_only_frame {
            self.replace(function, Exit::Return, Entry::Revealed);
            return;
        }
        if self.return_to_outer_caller(effect.target) || self.switch_to_suspended(effect) {
            return;
        }
        if !effect.place.is_start && self.unwind_into(function) {
            return;
        }
        if link == Link::Unknown || link.is_barrier() || self.is_kernel(function) {
            self.replace(function, Exit::Return, Entry::Revealed);
            return;
        }
        self.suspend_running_stack();
        self.push_unlinked(function, Entry::Found);
    }

    /// Handles the return with which a retpoline makes its indirect jump.
    fn leave_retpoline(&mut self, effect: &Effect) {
        let function = effect.place.function;
        if effect.place.is_start || self.top_contains(function) {
            self.jump(function);
        } else {
            self.non_local_jump(effect);
        }
    }

    /// Leaves all frames up to the one whose return address is `target`. Returns whether there is
    /// one.
    fn return_to_outer_caller(&mut self, target: u64) -> bool {
        let shallow_until = self.stack.shallow_until;
        let found = self.search_reachable(|_, frames, index| {
            frames[index].linkage.returns_to.address == target
        });
        let Some(index) = found else {
            // The search by function, which follows, may go as deep as this one.
            self.stack.shallow_until = shallow_until;
            return false;
        };
        let exit = if self.top_link() == Some(Link::Unknown) {
            Exit::Lost
        } else {
            Exit::Unwound
        };
        self.pop(Exit::Return);
        if index < self.stack.frames.len() {
            self.unwind(index, exit);
        }
        true
    }

    /// Handles an indirect jump to the middle of another function.
    pub(super) fn non_local_jump(&mut self, effect: &Effect) {
        let function = effect.place.function;
        let stays_in_frame = self
            .stack
            .frames
            .last()
            .is_some_and(|top| runs(self.functions, top, function));
        if !stays_in_frame {
            if self.switch_to_suspended(effect) {
                return;
            }
            if self.may_unwind_into(function) && self.unwind_into(function) {
                return;
            }
        }
        self.jump(function);
    }

    /// Whether a jump to `function` can be taken for an unwinding. In a binary that has neither
    /// symbols nor `.eh_frame`, the start of a function looks like its middle, and a tail call is
    /// far more common. So there the jump must come from a known unwinder.
    fn may_unwind_into(&self, function: FunctionId) -> bool {
        if self.functions.get(function).naming != Naming::Rest {
            return true;
        }
        let is_unwinder = |function: FunctionId| {
            matches!(
                self.functions.get(function).role,
                Role::Unwinds | Role::ResumesUnwinding
            )
        };
        let mut innermost = self.stack.frames.iter().rev().take(MAX_UNWINDER_FRAMES);
        innermost.any(|frame| is_unwinder(frame.function) || is_unwinder(frame.linkage.called))
    }

    /// Goes on in a caller that runs `function`, as `longjmp` and exceptions do. Returns whether
    /// there is one.
    fn unwind_into(&mut self, function: FunctionId) -> bool {
        let found = self.search_reachable(|functions, frames, index| {
            let Some(callee) = frames.get(index + 1) else {
                return false;
            };
            // A frame that has passed the exception on cannot be the one that catches it.
            runs(functions, &frames[index], function)
                && functions.get(callee.linkage.called).role != Role::ResumesUnwinding
        });
        if let Some(index) = found {
            self.continue_in(index, function, Exit::Unwound);
        }
        found.is_some()
    }

    /// The innermost frame that `accepts`, among those that a return or a jump can reach.
    pub(super) fn search_reachable(
        &mut self,
        accepts: impl Fn(&Functions, &[Frame<O::Data>], usize) -> bool,
    ) -> Option<usize> {
        let index = self.search(|functions, frames, index| {
            accepts(functions, frames, index) || frames[index].linkage.link.is_barrier()
        })?;
        accepts(self.functions, &self.stack.frames, index).then_some(index)
    }
}
