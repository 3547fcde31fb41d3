//! Reads Arm snapshot folders: trace buffers, the settings of their sources, and memory dumps.
//!
//! `snapshot.ini` lists one ini file for each device, such as a core or a trace source. It also
//! names the trace metadata: an ini file that lists the buffers, and ties cores to sources and
//! sources to buffers.
//!
//! This crate knows no packet format. It hands the settings to the decoder as text.
//!
//! - `snapshot` puts the parts together.
//! - `buffer`, `device` and `memory` read one kind of part each.
//! - `folder` finds files, and `ini` parses them.

mod buffer;
mod device;
mod error;
mod folder;
mod ini;
mod memory;
mod snapshot;

pub use buffer::TraceBuffer;
pub use error::Error;
pub use snapshot::Snapshot;
