//! Runs a decoder plugin over a recording, in parallel and in order.
//!
//! A [`Decoding`] is one run of a plugin. It splits each stream into segments, which worker threads
//! decode (`segments`). The plugin describes each edge once, the [`EdgeTable`] numbers it, and from
//! then on the trace is a list of such numbers. There are two ways to take that list:
//!
//! - [`Decoding::count`] adds it up in no order (`counting`).
//! - [`Decoding::in_order`] and its kin merge all streams into [`Window`]s of time, which a
//!   [`Consumer`] walks (`ordered`). Samples and call stacks are the two consumers.
//!
//! What all of them share is settled here, before they see the trace: what the [`Selection`]
//! includes, where the [`Gap`]s are, and what time it is ([`Timing`]).

mod counting;
mod decoding;
mod event;
mod gap;
mod instructions;
mod levels;
mod losses;
mod ordered;
mod parallel;
mod plugin_input;
mod real_addresses;
mod recording;
mod segments;
mod selection;
mod table;
mod thread_context;
mod timing;

pub use counting::{Amount, CountedPart, EdgeCount, SampleKey, SampleSum, ThreadCount};
pub use decoding::{
    Decoding, OpenError, Settings, WANTS_FAMILIES, WANTS_HISTORY, WANTS_NO_ADDRESSES,
    WANTS_OWN_SPACES,
};
pub use event::Event;
pub use gap::{Gap, GapSource};
pub use instructions::Instruction;
pub use levels::LevelNames;
pub use losses::{Cause, Loss, Losses};
pub use ordered::{At, Consumer, Order, Output, Window, Written};
pub use plugin_input::PluginInput;
pub use real_addresses::RealAddresses;
pub use recording::{RawTrace, Recording, Source};
pub use selection::{EdgeSelection, Selection};
pub use table::{EdgeId, EdgeTable, Seen, Step, is_whole_branch};
pub use thread_context::{ThreadContext, ThreadContextId};
pub use timing::Timing;
