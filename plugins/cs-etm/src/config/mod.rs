//! Reads from an input how its trace units were set up, and where the trace of each one lies.
//!
//! The result is a [`TraceConfig`]. `perf`, `snapshot` and `raw` each make one from one kind of
//! input, and `read` chooses between them.

mod chunk;
mod fragments;
mod metadata;
mod number;
mod perf;
mod raw;
mod raw_survey;
mod read;
mod snapshot;
mod started_threads;
mod timing;
mod trace_config;
mod trace_id_map;

pub use chunk::Chunk;
pub use metadata::Metadata;
pub use number::parse_number;
pub use raw::OPTIONS;
pub use read::{AUXTRACE_TYPE, read};
pub use timing::Timing;
pub use trace_config::TraceConfig;
