//! Opens a recording and indexes its records.
//!
//! `perf_data` defines [`PerfData`]. `load` adds the methods that open one, `aux_data` and
//! `compressed_trace` those that find its trace, and `callchain` the one that joins call chains.
//! The other modules are what they are built from.

mod aux_data;
mod callchain;
mod compressed_trace;
mod decompress;
mod directory;
mod events;
mod load;
mod order;
mod part;
mod perf_data;
mod scan;

pub use aux_data::{AuxBuffer, AuxSample};
pub use directory::KcoreDir;
pub use perf_data::PerfData;
pub use scan::RecordRef;
