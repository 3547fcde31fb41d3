//! Runs a decoder plugin over a recording, in parallel and in order.
//!
//! A [`Decoding`] splits each stream into segments (`plan`), and workers decode them (`services`). Totals need no
//! order, so [`Decoding::count`] takes them process by process (`grouping`) and adds them up on the spot (`counter`).
//! For everything else a segment's tokens are kept as a `tape`, `merge` cuts the tapes of all streams into [`Window`]s
//! of time, and `pipeline` hands those to the workers again.
//!
//! Segments and windows depend on the recording and the settings alone, never on the number of threads.

mod catalog;
mod counter;
mod counts;
mod decoding;
mod filter;
mod grouping;
mod losses;
mod merge;
mod missing_files;
mod numbering;
mod pipeline;
mod plan;
mod recording;
mod services;
mod shares;
mod shelf;
mod spill;
mod survey;
mod tape;
mod timing;
mod tournament;
mod window;

pub use catalog::{Actor, ActorId, Catalog, EdgeId, Step};
pub use counts::{CountedPart, Counts, ThreadCount};
pub use decoding::{Decoding, Error, Settings, WANTS_HISTORY};
pub use filter::Filter;
pub use losses::{Cause, Loss, Losses};
pub use numbering::Seen;
pub use pipeline::Output;
pub use recording::{PluginInput, RawTrace, Recording, Source};
pub use tape::Event;
pub use timing::Timing;
pub use window::{At, Order, Visitor, Window};
