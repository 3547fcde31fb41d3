//! A frame of a call stack, and the ways in which it can begin and end.

use crate::functions::FunctionId;
use ptframe_session::SpaceId;

/// How a frame began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A program begins at its entry point, or a goroutine at its first function.
    Start,
    /// A call instruction led to it.
    Call,
    /// The frame that was just left jumped here: a tail call, or the way through a PLT entry or a
    /// retpoline.
    Jump,
    /// A system call, an interrupt, a fault, or the entry into a guest.
    Trap,
    /// A signal handler, or a call from code that is not traced.
    Signal,
    /// The function was running when the trace began, or went on after a gap or on an unknown
    /// stack.
    Found,
    /// The frame that was just left returned to this one, which was its caller all along.
    Revealed,
    /// The frame was left as [`Exit::Suspended`], and its stack runs again. Or a forked child has
    /// it from its parent.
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

    /// Whether the frame was inferred, so that its place in the stack may be wrong.
    pub fn is_guessed(self) -> bool {
        matches!(self, Entry::Found | Entry::Revealed)
    }
}

/// How a frame ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It returned to its caller.
    Return,
    /// It jumped to another function. An [`Entry::Jump`] follows.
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

/// The address at which a caller goes on when its callee returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReturnAddress {
    /// The address in the traced program.
    pub address: u64,
    /// The caller's address space.
    pub space: SpaceId,
}

impl ReturnAddress {
    pub(crate) const UNKNOWN: ReturnAddress = ReturnAddress {
        address: 0,
        space: SpaceId::EMPTY,
    };
}

/// The kind of transfer that led from a frame's caller to the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Call,
    /// The kernel was entered from user space.
    KernelEntry,
    /// The kernel was interrupted, or has called firmware at a higher exception level.
    Interrupt,
    /// The host entered a guest.
    Guest,
    /// A signal handler was started, or untraced code made a call.
    Signal,
    /// The handler has returned, and the code that calls `sigreturn` runs.
    SignalReturn,
    /// The trace does not show it.
    Unknown,
}

impl Link {
    /// Whether only a special instruction, such as IRET, leads back to the caller. No ordinary
    /// return and no `longjmp` crosses such a link.
    pub fn is_barrier(self) -> bool {
        matches!(self, Link::KernelEntry | Link::Interrupt | Link::Guest)
    }
}

/// How a frame is joined to its caller. A tail call hands this on to the new frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linkage {
    pub returns_to: ReturnAddress,
    /// The function that was called, before any tail calls.
    pub called: FunctionId,
    pub link: Link,
}

impl Linkage {
    /// The linkage of a frame whose call is not in the trace.
    pub fn unknown(called: FunctionId) -> Linkage {
        Linkage {
            returns_to: ReturnAddress::UNKNOWN,
            called,
            link: Link::Unknown,
        }
    }
}

/// One open call of a function.
#[derive(Clone, Debug)]
pub struct Frame<D> {
    /// The function that runs in the frame.
    pub function: FunctionId,
    /// How the frame began.
    pub entry: Entry,
    /// What the observer returned when the frame was entered.
    pub data: D,
    pub(crate) linkage: Linkage,
    /// A retpoline has made its call, so the next return is a jump.
    pub(crate) in_retpoline: bool,
}

impl<D> Frame<D> {
    /// A frame that is only shown to an observer, and never returned from.
    pub(crate) fn unlinked(function: FunctionId, entry: Entry, data: D) -> Frame<D> {
        Frame {
            function,
            entry,
            data,
            linkage: Linkage::unknown(function),
            in_retpoline: false,
        }
    }

    /// Where its caller goes on, if the trace has shown that.
    pub fn return_address(&self) -> Option<ReturnAddress> {
        let returns_to = self.linkage.returns_to;
        (returns_to.address != 0).then_some(returns_to)
    }
}
