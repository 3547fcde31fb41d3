//! How the trace was recorded, from the AUXTRACE_INFO record, the events' attributes and the user's
//! options.
//!
//! - `types`: the [`Settings`] themselves.
//! - `recording`: reads them from the input. `info` parses the AUXTRACE_INFO record for it.
//! - `options`: applies the user's options on top.
//! - `errata` and `filters`: the CPU's known faults, and the address filters.
//! - `number`: parses the numbers in options, filters and the names of CPUs.

mod errata;
mod filters;
mod info;
mod number;
mod options;
mod recording;
mod types;

pub use errata::{Cpu, Errata};
pub use info::AuxtraceInfo;
pub use options::OPTIONS;
pub use recording::read;
pub use types::{ClockRates, Detail, Settings};
