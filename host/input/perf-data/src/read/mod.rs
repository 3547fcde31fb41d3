//! Opens a recording and indexes its records.
//!
//! `perf_data` defines [`PerfData`]. `load` adds the methods that open one, and `aux_data` those
//! that find its trace. The other modules are what they are built from.

mod aux_data;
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
