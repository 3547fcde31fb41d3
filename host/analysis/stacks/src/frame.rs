//! A frame, and how its coming and going is told.

use crate::{FunctionId, Functions, ReturnAddress};
use ptframe_engine::ThreadContextId;

/// Dense, in the order in which threads first ran. The idle thread has one for each CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId(pub u32);

/// How far a thread has come.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub thread: ThreadId,
    pub context: ThreadContextId,
    /// In ticks.
    pub time: u64,
    /// How many of the thread's instructions the trace has shown, with the branch that is being told of.
    pub instructions: u64,
    /// The ticks that the thread has spent in traced code.
    pub busy: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A program begins at its entry point.
    Start,
    Call,
    /// A jump from the frame that was just left: a tail call, or the way through a PLT entry or a retpoline.
    Jump,
    /// A system call, an interrupt, a fault, or the entry into a guest.
    Trap,
    /// A signal handler, or a call from code that is not traced.
    Signal,
    /// The function was running when the trace began, or went on after a gap or on an unknown stack.
    Found,
    /// The frame that was just left returned to this one, which was its caller all along.
    Revealed,
    /// The frame was left as [`Exit::Suspended`], and its stack runs again.
    Resumed,
}

impl Entry {
    /// Whether the trace shows this frame's start.
    pub fn is_call(self) -> bool {
        matches!(
            self,
            Entry::Call | Entry::Jump | Entry::Trap | Entry::Signal
        )
    }

    pub fn is_guessed(self) -> bool {
        matches!(self, Entry::Found | Entry::Revealed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Return,
    /// An [`Entry::Jump`] follows.
    Jump,
    /// Execution went on in an outer frame, as after `longjmp` or an exception.
    Unwound,
    /// The thread went on with another stack, or left its guest.
    Suspended,
    /// The frame ended in a gap, or the trace ended first.
    Lost,
}

impl Exit {
    /// Whether the trace does not show when this frame ended.
    pub fn is_guessed(self) -> bool {
        matches!(self, Exit::Suspended | Exit::Lost)
    }
}

/// What joins a frame to the one below it. It outlasts jumps from function to function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Call,
    /// The kernel was entered from user space.
    KernelEntry,
    /// The kernel was interrupted.
    Interrupt,
    Guest,
    Signal,
    /// The handler has returned, and the code that calls `sigreturn` runs.
    SignalReturn,
    Unknown,
}

impl Link {
    /// Whether only a special instruction leads back through it.
    pub fn is_barrier(self) -> bool {
        matches!(self, Link::KernelEntry | Link::Interrupt | Link::Guest)
    }
}

#[derive(Clone, Debug)]
pub struct Frame<D> {
    pub function: FunctionId,
    pub entry: Entry,
    /// The observer's own.
    pub data: D,
    pub(crate) origin: Origin,
    /// A retpoline has made its call, so the next return is a jump.
    pub(crate) in_retpoline: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub returns_to: ReturnAddress,
    /// The function that the frame began with.
    pub called: FunctionId,
    pub link: Link,
}

impl Origin {
    pub fn unknown(called: FunctionId) -> Origin {
        Origin {
            returns_to: ReturnAddress::UNKNOWN,
            called,
            link: Link::Unknown,
        }
    }
}

impl<D> Frame<D> {
    /// Where its caller goes on, if the trace has shown that.
    pub fn return_address(&self) -> Option<ReturnAddress> {
        Some(self.origin.returns_to).filter(|place| place.address != 0)
    }
}

/// The circumstances in which a frame is entered or left.
pub struct Change<'c, D> {
    pub now: &'c Now,
    pub functions: &'c Functions<'c>,
    /// The frames below it, the outermost first.
    pub callers: &'c mut [Frame<D>],
}

/// Each frame that is entered is left exactly once, and before its callers.
pub trait Observer {
    /// What it keeps in each frame.
    type Data: Send;

    fn enter(
        &mut self,
        change: Change<Self::Data>,
        function: FunctionId,
        entry: Entry,
    ) -> Self::Data;

    fn leave(&mut self, change: Change<Self::Data>, frame: Frame<Self::Data>, exit: Exit);
}

/// For those who only look at the stacks.
impl Observer for () {
    type Data = ();

    #[inline]
    fn enter(&mut self, _: Change<()>, _: FunctionId, _: Entry) {}

    #[inline]
    fn leave(&mut self, _: Change<()>, _: Frame<()>, _: Exit) {}
}
