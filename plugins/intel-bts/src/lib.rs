//! Decodes the Intel Branch Trace Store (BTS).
//!
//! BTS writes one record for each taken branch, with its source and its target. It has no times and
//! says nothing of other instructions, so those between two records are rebuilt from the code.
//!
//! - `record`: the format of a record. `dump` prints records as perf does.
//! - `settings`: how the trace was recorded.
//! - `trace`: joins buffers into a stream. `snapshots` finds where they overlap.
//! - `rebuild`: works out the edges that one record stands for.
//! - `worker`: reports the records of a segment, and caches their edges.
//! - `decoder`: the plugin's interface to the host.

mod decoder;
mod dump;
mod rebuild;
mod record;
mod settings;
mod snapshots;
mod trace;
mod worker;

pub use decoder::IntelBts;
