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
//! | `refined` | drives a sink edge by edge, with inlined frames or within chosen calls |
//! | `naming` | says which functions a user means by a name |

#![deny(missing_docs)]

mod address_cache;
mod cost;
mod editor;
mod effect;
mod effect_cache;
mod ended_calls;
mod frame;
mod functions;
mod naming;
mod observer;
mod refined;
mod roles;
mod skim;
mod stack;
#[cfg(test)]
mod tests;
mod threads;
mod time_sharing;
mod unwind_table;
mod walk;

pub use cost::{Cost, Weight};
pub use effect::{begins_trace, ends_trace, ends_with_branch};
pub use ended_calls::{EndedCall, follow_ended_calls};
pub use frame::{Entry, Exit, Frame, ReturnAddress};
pub use functions::{Function, FunctionId, Functions, Naming};
pub use naming::{FunctionName, NameError, Target};
pub use observer::{Change, Now, Observer, ThreadId, of_thread};
pub use refined::{ChosenCall, Focus, Framing, Inlining, follow_frames};
pub use skim::skim_calls;
pub use stack::{MAX_DEPTH, Stack};
pub use threads::{Stacks, ThreadKey};
pub use time_sharing::TimeSharing;
pub use walk::{CallSink, CallWalk, GapCause, Run, Selected, WANTS, follow_calls};
