//! Rebuilds each thread's call stack from decoded trace.
//!
//! [`follow_calls`] runs a whole trace through the stacks and into a [`CallSink`]. Under it,
//! [`Stacks`] takes one step or gap at a time, and tells an [`Observer`] of each [`Frame`] that is
//! entered or left.
//!
//! | Module | Job |
//! |---|---|
//! | `functions`, `unwind_table`, `roles` | say which function an address is in |
//! | `effect`, `effect_cache` | say what an edge does to a stack: a call, a return, a trap... |
//! | `frame`, `stack`, `observer` | hold a stack, and describe its changes |
//! | `editor` | applies an effect to a stack. The rules of `docs/call-stacks.md` are here |
//! | `threads` | keeps a stack and a clock for each thread |
//! | `walk` | applies the user's selection, and drives a sink |
//! | `skim` | drives a sink that needs single edges only where a thread's trace breaks off |

#![deny(missing_docs)]

mod address_cache;
mod editor;
mod effect;
mod effect_cache;
mod frame;
mod functions;
mod observer;
mod roles;
mod skim;
mod stack;
#[cfg(test)]
mod tests;
mod threads;
mod unwind_table;
mod walk;

pub use effect::{begins_trace, ends_trace};
pub use frame::{Entry, Exit, Frame, ReturnAddress};
pub use functions::{Function, FunctionId, Functions, Naming};
pub use observer::{Change, Now, Observer, ThreadId};
pub use skim::skim_calls;
pub use stack::{MAX_DEPTH, Stack};
pub use threads::Stacks;
pub use walk::{CallSink, CallWalk, GapCause, Selected, WANTS, follow_calls};
