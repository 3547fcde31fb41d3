//! perf's text for what a recording holds. The functions append to a buffer, and escape what came from the recording.

mod data_src;
mod dump;
mod dump_sample;
mod record;
mod register_names;
mod sample_fields;

use std::fmt;

pub use data_src::{DataSrcColumn, data_src};
pub use dump::{DumpDetails, dump};
pub use record::{auxtrace_error, record, text_poke};
pub use register_names::register_name;
pub use sample_fields::{
    branch_flags, branch_speculation_name, branch_type_name, page_size, registers,
};

pub(crate) use ptframe_text::{append, escape};

/// C's `%#x`, which gives zero no prefix.
struct Hex(u64);

impl fmt::Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            f.write_str("0")
        } else {
            write!(f, "{:#x}", self.0)
        }
    }
}

fn escape_line(out: &mut Vec<u8>, text: &[u8]) {
    escape(out, text);
    out.push(b'\n');
}

/// `text` if `condition` holds, and else nothing.
fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}
