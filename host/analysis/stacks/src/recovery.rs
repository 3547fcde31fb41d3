//! The rules for when the flow does not go where the stack expects it: gaps, signals, unwinding and other stacks.

use crate::effect::Effect;
use crate::frame::{Link, Origin};
use crate::functions::Role;
use crate::stack::{Editor, Suspended};
use crate::{
    Entry, Exit, Frame, FunctionId, Functions, MAX_DEPTH, Naming, Observer, ReturnAddress,
};

/// How many frames any search may look at.
const SHALLOW_SEARCH: usize = 64;
/// How many stacks of coroutines a thread keeps.
const MAX_SUSPENDED: usize = 64;
/// Coroutines share the code that switches, so a switch shows only when one of this many returns goes elsewhere.
const SWITCH_DEPTH: usize = 8;
/// A system call that is restarted, or an instruction that faulted, goes on at most this far before its end.
const LONGEST_INSTRUCTION: u64 = 15;

impl<O: Observer> Editor<'_, '_, O> {
    /// The innermost frame that `accepts`. A search that fails is paid for with instructions before the next goes deep,
    /// so that searching never costs more than the trace is long.
    pub fn search(
        &mut self,
        accepts: impl Fn(&Functions, &[Frame<O::Data>], usize) -> bool,
    ) -> Option<usize> {
        let frames = &self.stack.frames;
        let is_deep = self.now.instructions >= self.stack.shallow_until;
        let reach = if is_deep {
            frames.len()
        } else {
            SHALLOW_SEARCH
        };
        let found = (0..frames.len())
            .rev()
            .take(reach)
            .find(|&index| accepts(self.functions, frames, index));
        if is_deep && found.is_none() && reach > SHALLOW_SEARCH {
            self.stack.shallow_until = self.now.instructions + reach as u64;
        }
        found
    }

    /// The innermost frame that `accepts`, among those that a return or a jump can reach.
    fn reachable(
        &mut self,
        accepts: impl Fn(&Functions, &[Frame<O::Data>], usize) -> bool,
    ) -> Option<usize> {
        let stops = |functions: &Functions, frames: &[Frame<O::Data>], index: usize| {
            accepts(functions, frames, index) || frames[index].origin.link.is_barrier()
        };
        self.search(stops)
            .filter(|&index| accepts(self.functions, &self.stack.frames, index))
    }

    /// Goes on in a caller that runs `function`, as `longjmp` and exceptions do. Says whether there is one.
    fn unwind_into(&mut self, function: FunctionId) -> bool {
        let found = self.reachable(|functions, frames, index| {
            let callee = frames
                .get(index + 1)
                .map(|callee| functions.get(callee.origin.called).role);
            runs(functions, &frames[index], function)
                && callee.is_some_and(|role| role != Role::ResumesUnwinding)
        });
        found
            .inspect(|&index| self.go_on_in(index, function, Exit::Unwound))
            .is_some()
    }

    fn go_on_in(&mut self, index: usize, function: FunctionId, exit: Exit) {
        self.unwind(index + 1, exit);
        self.jump(function);
    }

    /// A return to somewhere else than after the last call.
    pub fn stray_return(&mut self, effect: &Effect) {
        let function = effect.place.function;
        let Some(top) = self.stack.frames.last_mut() else {
            return self.find(function);
        };
        if std::mem::take(&mut top.in_retpoline) {
            return if effect.place.is_start || self.top_holds(function) {
                self.jump(function)
            } else {
                self.leap(effect)
            };
        }
        let link = top.origin.link;
        if link == Link::Signal && top.origin.returns_to.address != effect.target {
            top.origin.link = Link::SignalReturn;
            return self.jump(function);
        }
        if link == Link::Unknown && self.stack.frames.len() == 1 && self.stack.suspended.is_empty()
        {
            return self.replace(function, Exit::Return, Entry::Revealed);
        }
        // The search for a caller below may go as deep as this one.
        let returns_there =
            |frame: &Frame<O::Data>| frame.origin.returns_to.address == effect.target;
        let shallow_until = self.stack.shallow_until;
        if let Some(index) = self.reachable(|_, frames, index| returns_there(&frames[index])) {
            let exit = if link == Link::Unknown {
                Exit::Lost
            } else {
                Exit::Unwound
            };
            if index + 1 < self.stack.frames.len() {
                self.pop(Exit::Return);
                return self.unwind(index, exit);
            }
            return self.pop(Exit::Return);
        }
        self.stack.shallow_until = shallow_until;
        if self.switch_back(effect) || !effect.place.is_start && self.unwind_into(function) {
            return;
        }
        if link == Link::Unknown || link.is_barrier() || self.functions.get(function).is_kernel {
            return self.replace(function, Exit::Return, Entry::Revealed);
        }
        self.switch_away();
        self.push(function, Origin::unknown(function), Entry::Found);
    }

    /// An indirect jump to the middle of another function.
    pub fn leap(&mut self, effect: &Effect) {
        let function = effect.place.function;
        let is_own = self
            .stack
            .frames
            .last()
            .is_some_and(|top| runs(self.functions, top, function));
        if is_own || !self.switch_back(effect) && !self.unwind_into(function) {
            self.jump(function);
        }
    }

    /// Changes to a stack that was suspended with a call that returns to the target. Says whether there is one.
    fn switch_back(&mut self, effect: &Effect) -> bool {
        let depth_in = |frames: &Suspended| {
            let mut top = frames.iter().enumerate().rev().take(SWITCH_DEPTH);
            top.find(|(_, (_, origin))| origin.returns_to.address == effect.target)
                .map(|(depth, _)| depth)
        };
        let found = self
            .stack
            .suspended
            .iter()
            .enumerate()
            .find_map(|(index, frames)| Some((index, depth_in(frames)?)));
        let Some((index, depth)) =
            found.filter(|_| !self.functions.get(effect.place.function).is_kernel)
        else {
            return false;
        };
        let mut frames = self.stack.suspended.remove(index).unwrap_or_default();
        frames.truncate(depth);
        self.switch_away();
        self.resume(frames);
        self.find(effect.place.function);
        true
    }

    fn switch_away(&mut self) {
        // A guest's user space switches only its own frames.
        let guest = self
            .stack
            .frames
            .iter()
            .rposition(|frame| frame.origin.link == Link::Guest);
        let frames = self.suspend(guest.map_or(0, |index| index + 1));
        if self.stack.suspended.len() == MAX_SUSPENDED {
            self.stack.suspended.pop_front();
        }
        self.stack.suspended.push_back(frames);
    }

    /// Takes off all but `depth` frames.
    pub fn suspend(&mut self, depth: usize) -> Suspended {
        let frames = self.stack.frames[depth..]
            .iter()
            .map(|frame| (frame.function, frame.origin))
            .collect();
        self.unwind(depth, Exit::Suspended);
        frames
    }

    pub fn resume(&mut self, frames: Suspended) {
        for (function, origin) in frames
            .into_iter()
            .take(MAX_DEPTH.saturating_sub(self.stack.frames.len()))
        {
            self.push(function, origin, Entry::Resumed);
        }
    }

    /// Execution is in `function`, and the trace has not shown how it came there.
    pub fn find(&mut self, function: FunctionId) {
        if self.top_holds(function)
            || self.functions.get(function).role == Role::Thunk && self.top_link().is_some()
        {
            return;
        }
        if let Some(index) =
            self.search(|functions, frames, index| runs(functions, &frames[index], function))
        {
            return self.go_on_in(index, function, Exit::Lost);
        }
        let is_kernel = |function: FunctionId| self.functions.get(function).is_kernel;
        if !is_kernel(function) {
            let is_left = |frame: &&Frame<O::Data>| {
                is_kernel(frame.function) && frame.origin.link != Link::Guest
            };
            let left = self.stack.frames.iter().rev().take_while(is_left).count();
            self.unwind(self.stack.frames.len() - left, Exit::Lost);
        }
        // One guess does not stand on another, so that a trace of many gaps does not pile them up.
        let depth = self.stack.frames.len();
        if depth >= MAX_DEPTH || depth > 1 && self.top_link() == Some(Link::Unknown) {
            self.unwind(depth - 1, Exit::Lost);
        }
        self.push(function, Origin::unknown(function), Entry::Found);
    }

    pub fn begin(&mut self, effect: &Effect) {
        let expected = self.stack.paused_at.take();
        if std::mem::take(&mut self.stack.has_gap) {
            self.find(effect.place.function);
        } else {
            self.come_back(effect, expected);
        }
    }

    /// The thread comes back from the kernel, or from other code that is not traced. It was to go on at `expected`.
    pub fn come_back(&mut self, effect: &Effect, expected: Option<ReturnAddress>) {
        let function = effect.place.function;
        let is_at = |place: ReturnAddress| place.address == effect.target;
        let is_just_before =
            |place: ReturnAddress| place.address.wrapping_sub(effect.target) <= LONGEST_INSTRUCTION;
        if expected.is_some_and(is_at) {
            return self.find(function);
        }
        let is_new_program = !self.functions.get(function).is_kernel
            && !self.top_holds(function)
            && self
                .functions
                .is_program_entry(effect.target_space, effect.target);
        if is_new_program {
            self.restart();
            return self.push(function, Origin::unknown(function), Entry::Start);
        }
        let Some(top) = self.stack.frames.last() else {
            return self.find(function);
        };
        let Origin {
            returns_to, link, ..
        } = top.origin;
        if link == Link::SignalReturn {
            self.pop(Exit::Return);
            return self.come_back(effect, Some(returns_to));
        }
        if expected.is_none() && is_at(returns_to) {
            // A tail call left the traced code.
            return self.pop(Exit::Return);
        }
        let may_be_start =
            effect.place.is_start || self.functions.get(function).naming == Naming::Rest;
        let goes_on = self.top_holds(function) && expected.is_none_or(is_just_before);
        if may_be_start && !goes_on {
            let next = expected.unwrap_or(ReturnAddress::UNKNOWN);
            let place = self
                .functions
                .place(effect.target_space, effect.target, true);
            return self.deep_call(
                &Effect {
                    next,
                    place,
                    ..*effect
                },
                Link::Signal,
                Entry::Signal,
            );
        }
        self.find(function);
    }

    /// Forgets everything.
    pub fn restart(&mut self) {
        self.unwind(0, Exit::Lost);
        *self.stack = Default::default();
    }
}

/// Whether a frame runs `function`, or began with it and has jumped to a part of it that has no symbol.
fn runs<D>(functions: &Functions, frame: &Frame<D>, function: FunctionId) -> bool {
    functions.holds(frame.function, function) || frame.origin.called == function
}
