//! The rules by which an edge changes a stack.
//!
//! All are methods of [`Editor`], spread over this module and its children by situation:
//!
//! | Module | Situation |
//! |---|---|
//! | this one | calls, returns and jumps that go where they should |
//! | `traps` | the way into and out of kernels, interrupts and guests |
//! | `unwinding` | returns and jumps that go elsewhere: retpolines, `longjmp`, exceptions |
//! | `coroutines` | a change to another stack |
//! | `fork` | a child takes over its parent's stack |
//! | `recovery` | the trace goes on after a gap, or after code that is not traced |

mod coroutines;
mod fork;
mod recovery;
mod traps;
mod unwinding;

pub(crate) use fork::ForkedStack;

use crate::effect::{Action, Effect};
use crate::frame::{Entry, Exit, Frame, Link, Linkage, ReturnAddress};
use crate::functions::{FunctionId, Functions};
use crate::observer::{Change, Now, Observer};
use crate::roles::Role;
use crate::stack::{MAX_DEPTH, Stack};

/// Of the calls beyond [`MAX_DEPTH`], this many of the innermost keep their return addresses.
const MAX_FRAMELESS: usize = 1 << 16;
/// How many frames a search may always look at.
const SHALLOW_SEARCH: usize = 64;

/// A stack, with all that it takes to change it.
pub(crate) struct Editor<'e, 'a, O: Observer> {
    pub stack: &'e mut Stack<O::Data>,
    pub now: &'e Now,
    pub functions: &'e mut Functions<'a>,
    pub observer: &'e mut O,
}

impl<O: Observer> Editor<'_, '_, O> {
    /// Changes the stack as an edge demands. Only plain calls and returns are handled inline.
    #[inline(always)]
    pub fn apply(&mut self, effect: &Effect) {
        let has_room = self.stack.frames.len() < MAX_DEPTH;
        match effect.action {
            Action::Call if has_room => self.push_call(effect, Link::Call, Entry::Call),
            Action::Return if has_room && self.top_returns_to(effect.target) => {
                self.pop(Exit::Return)
            }
            Action::Nothing => {}
            _ => self.apply_rare(effect),
        }
    }

    #[inline(never)]
    fn apply_rare(&mut self, effect: &Effect) {
        if !self.stack.frameless.is_empty() && self.apply_frameless(effect) {
            return;
        }
        match effect.action {
            Action::Nothing => {}
            Action::Call => self.call(effect, Link::Call, Entry::Call),
            Action::Return if self.top_returns_to(effect.target) => self.pop(Exit::Return),
            Action::Return => self.unexpected_return(effect),
            Action::Jump => self.jump(effect.place.function),
            Action::NonLocalJump => self.non_local_jump(effect),
            Action::SwitchStack => self.switch_stack(effect),
            Action::Retpoline => {
                if let Some(top) = self.stack.frames.last_mut() {
                    top.in_retpoline = true;
                }
            }
            Action::EnterKernel => self.call(effect, Link::KernelEntry, Entry::Trap),
            Action::Interrupt => self.call(effect, Link::Interrupt, Entry::Trap),
            Action::LeaveKernel => self.leave_kernel(effect),
            Action::LeaveInterrupt => self.leave_interrupt(effect),
            Action::EnterGuest => self.enter_guest(effect),
            Action::LeaveGuest => self.leave_guest(effect),
            Action::Begin => self.begin(effect),
            Action::Pause => self.stack.paused_at = Some(effect.next),
            Action::JumpToUntraced => self.stack.paused_at = None,
            Action::ReturnToUntraced => self.return_to_untraced(),
        }
    }

    /// Handles an edge that runs beyond the deepest frame. Returns false if the frames must change.
    fn apply_frameless(&mut self, effect: &Effect) -> bool {
        match effect.action {
            Action::Return | Action::LeaveKernel | Action::LeaveInterrupt => {
                let frameless = &mut self.stack.frameless;
                let found = frameless
                    .iter()
                    .rposition(|place| place.address == effect.target);
                frameless.truncate(found.unwrap_or(0));
                found.is_some()
            }
            Action::Begin => !self.stack.has_gap,
            Action::Jump | Action::Retpoline => true,
            _ => false,
        }
    }

    /// Whether the top frame was entered by a call that returns to `target`.
    #[inline]
    fn top_returns_to(&self, target: u64) -> bool {
        self.stack.frames.last().is_some_and(|top| {
            top.linkage.returns_to.address == target && top.linkage.link == Link::Call
        })
    }

    fn top_link(&self) -> Option<Link> {
        self.stack.frames.last().map(|top| top.linkage.link)
    }

    /// Whether code in `function` may be that of the top frame.
    fn top_contains(&self, function: FunctionId) -> bool {
        self.stack
            .frames
            .last()
            .is_some_and(|top| self.functions.may_contain(top.function, function))
    }

    fn is_kernel(&self, function: FunctionId) -> bool {
        self.functions.get(function).is_kernel
    }

    #[inline(always)]
    fn push(&mut self, function: FunctionId, linkage: Linkage, entry: Entry) {
        let change = Change {
            now: self.now,
            functions: self.functions,
            callers: &mut self.stack.frames,
        };
        let data = self.observer.enter(change, function, entry);
        self.stack.frames.push(Frame {
            function,
            entry,
            data,
            linkage,
            in_retpoline: false,
        });
    }

    /// Pushes a frame whose call is not in the trace.
    fn push_unlinked(&mut self, function: FunctionId, entry: Entry) {
        self.push(function, Linkage::unknown(function), entry);
    }

    #[inline(always)]
    fn pop(&mut self, exit: Exit) {
        if let Some(frame) = self.stack.frames.pop() {
            let change = Change {
                now: self.now,
                functions: self.functions,
                callers: &mut self.stack.frames,
            };
            self.observer.leave(change, frame, exit);
        }
    }

    /// Leaves frames until `depth` remain.
    fn unwind(&mut self, depth: usize, exit: Exit) {
        self.stack.frameless.clear();
        while self.stack.frames.len() > depth {
            self.pop(exit);
        }
    }

    /// Puts another function in the top frame's place. It returns to the same caller.
    fn replace(&mut self, function: FunctionId, exit: Exit, entry: Entry) {
        let linkage = match self.stack.frames.last() {
            Some(top) => top.linkage,
            None => Linkage::unknown(function),
        };
        self.pop(exit);
        self.push(function, linkage, entry);
    }

    #[inline(always)]
    fn push_call(&mut self, effect: &Effect, link: Link, entry: Entry) {
        let called = effect.place.function;
        let linkage = Linkage {
            returns_to: effect.next,
            called,
            link,
        };
        self.push(called, linkage, entry);
    }

    /// Pushes a frame, or at the depth limit only a return address.
    fn call(&mut self, effect: &Effect, link: Link, entry: Entry) {
        if self.stack.frames.len() < MAX_DEPTH {
            self.push_call(effect, link, entry);
            return;
        }
        if self.stack.frameless.len() == MAX_FRAMELESS {
            self.stack.frameless.pop_front();
        }
        self.stack.frameless.push_back(effect.next);
    }

    /// Follows a jump, which is a tail call if it leaves the top frame's function.
    fn jump(&mut self, function: FunctionId) {
        if !self.top_contains(function) {
            self.replace(function, Exit::Jump, Entry::Jump);
        }
    }

    /// Returns from the frame at `index`. The result is where its caller should go on.
    fn return_from(&mut self, index: usize) -> Option<ReturnAddress> {
        let returns_to = self.stack.frames[index].return_address();
        self.unwind(index + 1, Exit::Unwound);
        self.pop(Exit::Return);
        returns_to
    }

    fn return_to_untraced(&mut self) {
        self.stack.paused_at = match self.stack.frames.len() {
            0 => None,
            depth => self.return_from(depth - 1),
        };
    }

    /// The index of the innermost frame that `accepts`.
    ///
    /// After a search through N frames has failed, searches stay near the top for the next N
    /// instructions. So searching never costs more than the trace is long.
    fn search(
        &mut self,
        accepts: impl Fn(&Functions, &[Frame<O::Data>], usize) -> bool,
    ) -> Option<usize> {
        let frames = &self.stack.frames;
        let may_go_deep = self.now.instructions >= self.stack.shallow_until;
        let reach = if may_go_deep {
            frames.len()
        } else {
            SHALLOW_SEARCH
        };
        let found = (0..frames.len())
            .rev()
            .take(reach)
            .find(|&index| accepts(self.functions, frames, index));
        if found.is_none() && reach > SHALLOW_SEARCH {
            self.stack.shallow_until = self.now.instructions + reach as u64;
        }
        found
    }

    /// The index of the innermost frame with one of these roles that a return could reach.
    fn innermost_with_role(&mut self, roles: &[Role]) -> Option<usize> {
        self.search_reachable(|functions, frames, index| {
            roles.contains(&functions.get(frames[index].function).role)
        })
    }

    /// Drops the frames above the one at `index`, which goes on in `function`.
    fn continue_in(&mut self, index: usize, function: FunctionId, exit: Exit) {
        self.unwind(index + 1, exit);
        self.jump(function);
    }
}

/// Whether a frame runs `function`, or began with it and has jumped to a part of it that has no
/// symbol.
fn runs<D>(functions: &Functions, frame: &Frame<D>, function: FunctionId) -> bool {
    functions.may_contain(frame.function, function) || frame.linkage.called == function
}
