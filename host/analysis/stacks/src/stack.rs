//! One thread's stack, and the rules for calls, returns, jumps and traps.

use crate::effect::{Action, Effect};
use crate::frame::{Link, Origin};
use crate::{Change, Entry, Exit, Frame, FunctionId, Functions, Now, Observer};
use ptframe_session::SpaceId;
use std::collections::VecDeque;

/// Calls that go deeper get no frame, and count as part of the deepest one.
pub const MAX_DEPTH: usize = 4096;
/// Of those calls, this many of the innermost keep their return addresses.
const MAX_FRAMELESS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReturnAddress {
    pub address: u64,
    pub space: SpaceId,
}

impl ReturnAddress {
    pub(crate) const UNKNOWN: ReturnAddress = ReturnAddress {
        address: 0,
        space: SpaceId::EMPTY,
    };
}

/// The frames of a stack that does not run, the outermost first.
pub(crate) type Suspended = Vec<(FunctionId, Origin)>;

pub struct Stack<D> {
    pub(crate) frames: Vec<Frame<D>>,
    pub(crate) frameless: VecDeque<ReturnAddress>,
    /// Where the thread should go on, while it is in code that is not traced.
    pub(crate) paused_at: Option<ReturnAddress>,
    /// Trace was lost since the last edge.
    pub(crate) has_gap: bool,
    /// The thread's other stacks, the oldest first.
    pub(crate) suspended: VecDeque<Suspended>,
    pub(crate) guest: Suspended,
    /// Until the thread has run this many instructions, searches stay near the top.
    pub(crate) shallow_until: u64,
}

impl<D> Default for Stack<D> {
    fn default() -> Self {
        let (frames, frameless, suspended, guest) = Default::default();
        Stack {
            frames,
            frameless,
            paused_at: None,
            has_gap: false,
            suspended,
            guest,
            shallow_until: 0,
        }
    }
}

impl<D> Stack<D> {
    /// The outermost comes first.
    pub fn frames(&self) -> &[Frame<D>] {
        &self.frames
    }

    /// The innermost comes first.
    pub fn return_addresses(&self) -> impl Iterator<Item = ReturnAddress> {
        self.frameless
            .iter()
            .rev()
            .copied()
            .chain(self.frames.iter().rev().filter_map(Frame::return_address))
    }

    /// How many calls the trace has shown that are still open.
    pub fn calls(&self) -> usize {
        let unknown = self
            .frames
            .first()
            .is_some_and(|frame| frame.origin.link == Link::Unknown);
        self.frames.len() + self.frameless.len() - usize::from(unknown)
    }
}

/// A stack, with all that it takes to change it.
pub(crate) struct Editor<'e, 'a, O: Observer> {
    pub stack: &'e mut Stack<O::Data>,
    pub now: &'e Now,
    pub functions: &'e mut Functions<'a>,
    pub observer: &'e mut O,
}

impl<O: Observer> Editor<'_, '_, O> {
    #[inline(always)]
    pub fn apply(&mut self, effect: &Effect) {
        let is_shallow = self.stack.frames.len() < MAX_DEPTH;
        match effect.action {
            Action::Call if is_shallow => self.call(effect, Link::Call, Entry::Call),
            Action::Return if is_shallow && self.returns_by(effect.target, Link::Call) => {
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
            Action::Call => self.deep_call(effect, Link::Call, Entry::Call),
            Action::Return if self.returns_by(effect.target, Link::Call) => self.pop(Exit::Return),
            Action::Return => self.stray_return(effect),
            Action::Jump => self.jump(effect.place.function),
            Action::NonLocalJump => self.leap(effect),
            Action::Retpoline => self
                .stack
                .frames
                .last_mut()
                .into_iter()
                .for_each(|top| top.in_retpoline = true),
            Action::EnterKernel => self.deep_call(effect, Link::KernelEntry, Entry::Trap),
            Action::Interrupt => self.deep_call(effect, Link::Interrupt, Entry::Trap),
            Action::LeaveKernel => self.leave_kernel(effect),
            Action::LeaveInterrupt => self.leave_interrupt(effect),
            Action::EnterGuest => self.enter_guest(effect),
            Action::LeaveGuest => self.leave_guest(effect),
            Action::Begin => self.begin(effect),
            Action::Pause => self.stack.paused_at = Some(effect.next),
            Action::JumpOut => self.stack.paused_at = None,
            Action::ReturnOut => self.return_out(),
        }
    }

    /// Beyond the deepest frame. Says whether the edge is dealt with.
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
            action => matches!(action, Action::Jump | Action::Retpoline),
        }
    }

    #[inline]
    fn returns_by(&self, target: u64, link: Link) -> bool {
        self.stack
            .frames
            .last()
            .is_some_and(|top| top.origin.returns_to.address == target && top.origin.link == link)
    }

    pub fn top_link(&self) -> Option<Link> {
        self.stack.frames.last().map(|top| top.origin.link)
    }

    pub fn top_holds(&self, function: FunctionId) -> bool {
        self.stack
            .frames
            .last()
            .is_some_and(|top| self.functions.holds(top.function, function))
    }

    #[inline(always)]
    pub fn push(&mut self, function: FunctionId, origin: Origin, entry: Entry) {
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
            origin,
            in_retpoline: false,
        });
    }

    #[inline(always)]
    pub fn pop(&mut self, exit: Exit) {
        if let Some(frame) = self.stack.frames.pop() {
            let change = Change {
                now: self.now,
                functions: self.functions,
                callers: &mut self.stack.frames,
            };
            self.observer.leave(change, frame, exit);
        }
    }

    /// Leaves all but `depth` frames.
    pub fn unwind(&mut self, depth: usize, exit: Exit) {
        self.stack.frameless.clear();
        while self.stack.frames.len() > depth {
            self.pop(exit);
        }
    }

    /// Puts another function in the top frame's place.
    pub fn replace(&mut self, function: FunctionId, exit: Exit, entry: Entry) {
        let origin = self
            .stack
            .frames
            .last()
            .map_or(Origin::unknown(function), |top| top.origin);
        self.pop(exit);
        self.push(function, origin, entry);
    }

    #[inline(always)]
    fn call(&mut self, effect: &Effect, link: Link, entry: Entry) {
        let called = effect.place.function;
        self.push(
            called,
            Origin {
                returns_to: effect.next,
                called,
                link,
            },
            entry,
        );
    }

    pub fn deep_call(&mut self, effect: &Effect, link: Link, entry: Entry) {
        if self.stack.frames.len() < MAX_DEPTH {
            return self.call(effect, link, entry);
        }
        if self.stack.frameless.len() == MAX_FRAMELESS {
            self.stack.frameless.pop_front();
        }
        self.stack.frameless.push_back(effect.next);
    }

    pub fn jump(&mut self, function: FunctionId) {
        if !self.top_holds(function) {
            self.replace(function, Exit::Jump, Entry::Jump);
        }
    }

    /// The frame with which the running kernel or guest was entered, if `wanted` accepts the way.
    fn barrier(&mut self, wanted: Link) -> Option<usize> {
        let stops = |link: Link| {
            link == wanted
                || link == Link::Guest
                || link == Link::KernelEntry && wanted != Link::Guest
        };
        let index = self.search(|_, frames, index| stops(frames[index].origin.link))?;
        (self.stack.frames[index].origin.link == wanted).then_some(index)
    }

    /// Leaves the frame at `index` with a return, and gives the place where its caller should go on.
    pub fn return_from(&mut self, index: usize) -> Option<ReturnAddress> {
        let returns_to = self.stack.frames[index].return_address();
        self.unwind(index + 1, Exit::Unwound);
        self.pop(Exit::Return);
        returns_to
    }

    fn leave_kernel(&mut self, effect: &Effect) {
        // Frames that were found after a gap, or at the start, may be the kernel's too.
        let is_kernel = |frame: &&Frame<O::Data>| self.functions.get(frame.function).is_kernel;
        let frames = &self.stack.frames;
        let inside = |frame: &&Frame<O::Data>| is_kernel(frame) && frame.origin.link != Link::Guest;
        let index = frames.len() - frames.iter().rev().take_while(inside).count();
        let expected = if index < frames.len() {
            self.return_from(index)
        } else {
            self.stack.paused_at.take()
        };
        match self.stack.frames.last() {
            None if index == 0 => self.push(
                effect.place.function,
                Origin::unknown(effect.place.function),
                Entry::Revealed,
            ),
            Some(top)
                if top.origin.link == Link::Guest && self.functions.get(top.function).is_kernel =>
            {
                self.replace(effect.place.function, Exit::Return, Entry::Revealed);
            }
            _ => self.come_back(effect, expected),
        }
    }

    fn leave_interrupt(&mut self, effect: &Effect) {
        // x86 also returns to the next instruction, only to serialize.
        if effect.target == effect.next.address {
            return;
        }
        match self.barrier(Link::Interrupt) {
            Some(index) => {
                self.return_from(index);
                self.find(effect.place.function);
            }
            None => self.stray_return(effect),
        }
    }

    fn enter_guest(&mut self, effect: &Effect) {
        let mut frames = std::mem::take(&mut self.stack.guest);
        let Some((_, origin)) = frames.first_mut() else {
            return self.deep_call(effect, Link::Guest, Entry::Trap);
        };
        origin.returns_to = effect.next;
        self.resume(frames);
        self.find(effect.place.function);
    }

    fn leave_guest(&mut self, effect: &Effect) {
        // A guest's thread that its own sideband names has a stack of its own, which just waits.
        let Some(index) = self.barrier(Link::Guest) else {
            return self.stack.paused_at = Some(effect.next);
        };
        self.stack.guest = self.suspend(index);
        if effect.target != 0 {
            self.find(effect.place.function);
        }
    }

    /// A return into code that is not traced.
    fn return_out(&mut self) {
        self.stack.paused_at = self
            .stack
            .frames
            .len()
            .checked_sub(1)
            .and_then(|top| self.return_from(top));
    }
}
