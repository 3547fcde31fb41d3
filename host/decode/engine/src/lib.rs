//! Runs a decoder plugin over a recording, in parallel and in order.
//!
//! A [`Decoding`] splits each stream into segments (`plan`), and workers decode them (`services`). Totals need no
//! order, so [`Decoding::count`] takes them process by process (`grouping`) and adds them up on the spot (`counter`).
//! For everything else a segment's tokens are kept as a `tape`, `merge` cuts the tapes of all streams into [`Window`]s
//! of time, and `pipeline` hands those to the workers again.
//!
//! Segments and windows depend on the recording and the settings alone, never on the number of threads.

mod counter;
mod counts;
mod decoded_segment;
mod decoding;
mod edge_table;
mod filter;
mod grouping;
mod interner;
mod losses;
mod merge;
mod missing_files;
mod paged_vec;
mod pipeline;
mod plan;
mod recording;
mod scan_tokens;
mod services;
mod spill;
mod timing;
mod tournament;
mod window;
mod work_queue;

pub use counts::{CountedPart, Counts, ThreadCount};
pub use decoded_segment::Event;
pub use decoding::{Decoding, Error, Settings, WANTS_HISTORY};
pub use edge_table::{EdgeId, EdgeTable, Step, ThreadContext, ThreadContextId};
pub use filter::Filter;
pub use interner::Seen;
pub use losses::{Cause, Loss, Losses};
pub use pipeline::Output;
pub use recording::{PluginInput, RawTrace, Recording, Source};
pub use timing::Timing;
pub use window::{At, Order, Visitor, Window};
