//! How the changes to a stack are reported.

use crate::frame::{Entry, Exit, Frame};
use crate::functions::{FunctionId, Functions};
use ptframe_engine::ThreadContextId;
use ptframe_session::SpaceId;

/// A thread's number, counted from 0 in the order in which threads first ran. The idle thread has
/// one for each CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId(pub u32);

/// How far a thread has come.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// The thread.
    pub thread: ThreadId,
    /// The CPU and the name under which it runs.
    pub context: ThreadContextId,
    /// The time, in ticks.
    pub time: u64,
    /// How many instructions the thread has run in the trace, including the current branch.
    pub instructions: u64,
    /// The ticks that the thread has spent in traced code.
    pub busy: u64,
}

/// A sink's state for a thread, made on first use.
#[inline]
pub fn of_thread<T: Default>(states: &mut Vec<T>, thread: ThreadId) -> &mut T {
    let index = thread.0 as usize;
    if index >= states.len() {
        states.resize_with(index + 1, T::default);
    }
    &mut states[index]
}

impl Now {
    /// The state after some more instructions, before their time has passed.
    #[inline]
    pub fn after(&self, instructions: u32) -> Now {
        Now {
            instructions: self.instructions + u64::from(instructions),
            ..*self
        }
    }

    /// The state of a thread that has not run yet.
    pub(crate) fn start(thread: ThreadId, context: ThreadContextId) -> Now {
        Now {
            thread,
            context,
            time: 0,
            instructions: 0,
            busy: 0,
        }
    }
}

/// The circumstances in which a frame is entered or left.
pub struct Change<'c, D> {
    /// The frame's thread, and the time.
    pub now: &'c Now,
    /// The functions that have been seen so far.
    pub functions: &'c Functions<'c>,
    /// The frames below it, the outermost first.
    pub callers: &'c mut [Frame<D>],
}

/// Is told of every change to a stack. Each frame that is entered is left exactly once, and before
/// its callers.
pub trait Observer {
    /// What it keeps in each frame.
    type Data: Send;

    /// A frame begins. The result is stored in it.
    fn enter(
        &mut self,
        change: Change<Self::Data>,
        function: FunctionId,
        entry: Entry,
    ) -> Self::Data;

    /// The innermost frame has ended.
    fn leave(&mut self, change: Change<Self::Data>, frame: Frame<Self::Data>, exit: Exit);

    /// The branch at `address` is about to change the thread's stack. Only
    /// [`skim_calls`](crate::skim_calls) calls this, for the edges that it does not tell of.
    #[inline]
    fn skimmed_branch(&mut self, _thread: ThreadId, _space: SpaceId, _address: u64) {}
}

/// The observer for callers that only read the stacks between steps.
impl Observer for () {
    type Data = ();

    #[inline]
    fn enter(&mut self, _: Change<()>, _: FunctionId, _: Entry) {}

    #[inline]
    fn leave(&mut self, _: Change<()>, _: Frame<()>, _: Exit) {}
}
