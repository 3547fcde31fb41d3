//! Rebuilds each thread's call stack from decoded trace.
//!
//! [`Stacks`] takes the steps and events of a window, in either order, and tells an [`Observer`] of each [`Frame`] that
//! is entered or left. What an edge can do to a stack is worked out once (`effect`), from its flags and the
//! [`Functions`] at its ends. `stack` holds the ordinary rules, and `recovery` those for when the flow does not go
//! where the stack expects it.

mod effect;
mod frame;
mod functions;
mod recovery;
mod stack;
mod threads;
mod unwind_table;
mod walk;

pub use frame::{Change, Entry, Exit, Frame, Now, Observer, ThreadId};
pub use functions::{Function, FunctionId, Functions, Naming};
pub use stack::{MAX_DEPTH, ReturnAddress, Stack};
pub use threads::Stacks;
pub use walk::{CallSink, CallWalk, GapCause, Selected, WANTS, follow_calls};
