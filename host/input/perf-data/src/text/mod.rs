//! Prints what a recording holds, with the same text as perf.
//!
//! The functions append to a buffer. They escape every string that came from the recording.

mod data_src;
mod dump;
mod dump_record;
mod dump_sample;
mod helpers;
mod record;

mod sample_fields;

pub use data_src::{DataSrcColumn, data_src};
pub use dump::{DumpDetails, dump};
pub use ptframe_isa::register_name;
pub use record::{auxtrace_error, record, text_poke};
pub use sample_fields::{
    branch_flags, branch_speculation_name, branch_type_name, page_size, registers,
};
