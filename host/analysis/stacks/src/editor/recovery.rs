//! Fits the stack to where the trace goes on after a gap, a kernel or other untraced code.

use super::{Editor, runs};
use crate::effect::Effect;
use crate::frame::{Entry, Exit, Link, ReturnAddress};
use crate::functions::{FunctionId, Naming};
use crate::observer::Observer;
use crate::roles::Role;
use crate::stack::{MAX_DEPTH, Stack};

/// A system call that is restarted, or an instruction that faulted, goes on at most this many bytes
/// before its end.
const MAX_INSTRUCTION_BYTES: u64 = 15;

impl<O: Observer> Editor<'_, '_, O> {
    /// Makes `function` the top frame, when the trace has not shown how execution came there.
    pub fn resync(&mut self, function: FunctionId) {
        self.leave_guest_unseen(function);
        let is_thunk = self.functions.get(function).role == Role::Thunk;
        if self.top_contains(function) || is_thunk && !self.stack.frames.is_empty() {
            return;
        }
        let found =
            self.search(|functions, frames, index| runs(functions, &frames[index], function));
        if let Some(index) = found {
            self.continue_in(index, function, Exit::Lost);
            return;
        }
        if !self.is_kernel(function) {
            self.unwind(self.depth_below_kernel(), Exit::Lost);
        }
        // One guess does not stand on another, so that a trace of many gaps does not pile them up.
        let depth = self.stack.frames.len();
        let top_is_guess = depth > 1 && self.top_link() == Some(Link::Unknown);
        if top_is_guess || depth >= MAX_DEPTH {
            self.unwind(depth - 1, Exit::Lost);
        }
        self.push_unlinked(function, Entry::Found);
    }

    /// Like [`Self::resync`], for a thread whose trace had ended and goes on without a beginning.
    pub fn resync_after_pause(&mut self, function: FunctionId) {
        if !self.top_contains(function) {
            self.leave_context_switch(function);
        }
        self.resync(function);
    }

    /// Drops the frames above the kernel's scheduler, when tracing goes on in `function`.
    ///
    /// In a trace of one process, the kernel stops tracing deep under `__schedule`, and starts it
    /// again deep under another of its callees. The calls that stopped it have returned by then.
    fn leave_context_switch(&mut self, function: FunctionId) {
        if self.is_kernel(function)
            && let Some(index) = self.innermost_with_role(&[Role::Scheduler])
        {
            self.unwind(index + 1, Exit::Lost);
        }
    }

    /// Handles an edge with which tracing begins.
    pub(super) fn begin(&mut self, effect: &Effect) {
        let expected = self.stack.paused_at.take();
        if std::mem::take(&mut self.stack.has_gap) {
            self.resync(effect.place.function);
        } else {
            self.come_back(effect, expected);
        }
    }

    /// The thread comes back from the kernel, or from other code that is not traced. It was to go
    /// on at `expected`.
    pub(super) fn come_back(&mut self, effect: &Effect, expected: Option<ReturnAddress>) {
        let function = effect.place.function;
        if expected.is_some_and(|place| place.address == effect.target) {
            self.resync(function);
            return;
        }
        if self.starts_program(effect) {
            self.restart();
            self.push_unlinked(function, Entry::Start);
            return;
        }
        let Some(top) = self.stack.frames.last() else {
            self.resync(function);
            return;
        };
        let returns_to = top.linkage.returns_to;
        if top.linkage.link == Link::SignalReturn {
            self.pop(Exit::Return);
            self.come_back(effect, Some(returns_to));
        } else if expected.is_none() && returns_to.address == effect.target {
            // A tail call left the traced code, and its callee has returned.
            self.pop(Exit::Return);
        } else if self.is_called_from_outside(effect, expected) {
            let call = Effect {
                next: expected.unwrap_or(ReturnAddress::UNKNOWN),
                place: self.functions.callee(effect.target_space, effect.target),
                ..*effect
            };
            self.call(&call, Link::Signal, Entry::Signal);
        } else {
            self.leave_context_switch(function);
            self.resync(function);
        }
    }

    /// Whether the edge leads to a program's entry point, as after `exec`.
    fn starts_program(&mut self, effect: &Effect) -> bool {
        let function = effect.place.function;
        !self.is_kernel(function)
            && !self.top_contains(function)
            && self
                .functions
                .is_program_entry(effect.target_space, effect.target)
    }

    /// Whether the edge looks like the start of a signal handler or a callback.
    fn is_called_from_outside(&self, effect: &Effect, expected: Option<ReturnAddress>) -> bool {
        let function = effect.place.function;
        let may_be_start =
            effect.place.is_start || self.functions.get(function).naming == Naming::Rest;
        let is_retried = |place: ReturnAddress| {
            place.address.wrapping_sub(effect.target) <= MAX_INSTRUCTION_BYTES
        };
        let goes_on = self.top_contains(function) && expected.is_none_or(is_retried);
        may_be_start && !goes_on
    }

    /// Leaves all frames, and forgets all else.
    pub fn restart(&mut self) {
        self.unwind(0, Exit::Lost);
        *self.stack = Stack::default();
    }
}
