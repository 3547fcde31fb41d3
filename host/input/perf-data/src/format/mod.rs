//! The structures of a perf.data file. Field names are those of `linux/perf_event.h`.

pub mod attr;
pub mod branch;
pub mod cursor;
pub mod event_name;
pub mod features;
pub mod header;
pub mod kind;
pub mod record;
pub(crate) mod record_parser;
pub mod sample;
pub mod tracing_data;
