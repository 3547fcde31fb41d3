//! PEBS records in the trace (SDM vol. 3B, "PEBS Output to Intel Processor Trace").
//!
//! - `record`: collects the items of one record, and converts them to the fields of a perf sample.
//! - `data_source`: converts the field that says where a load or store found its data.
//! - `counters`: finds the events that a record is a sample of.

mod counters;
mod data_source;
mod record;

pub use counters::Counters;
pub use record::Record;
