//! perf's text for what a recording holds. The functions append to a buffer, and escape what came from the recording.

mod data_src;
mod dump;
mod dump_sample;
mod record;
mod sample_fields;

use std::fmt;

pub use data_src::{DataSrcColumn, data_src};
pub use dump::{DumpDetails, dump};
pub use record::{auxtrace_error, record, text_poke};
pub use sample_fields::{
    branch_flags, branch_speculation_name, branch_type_name, page_size, register_name, registers,
};

/// `write!` for a `Vec<u8>`, which cannot fail.
macro_rules! append {
    ($out:expr, $($format:tt)*) => {{
        _ = std::io::Write::write_fmt(&mut *$out, format_args!($($format)*));
    }};
}
pub(crate) use append;

/// Appends text from a recording so that it can neither drive a terminal nor start a line.
///
/// Control characters other than tab become `\xNN`, as do bytes that are not UTF-8 and that a terminal could take
/// for a control.
pub fn escape(out: &mut Vec<u8>, text: &[u8]) {
    if text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return out.extend_from_slice(text);
    }
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() && character != '\t' {
                append!(out, "\\x{:02x}", u32::from(character));
            } else {
                append!(out, "{character}");
            }
        }
        for &byte in chunk.invalid() {
            if byte < 0xa0 {
                append!(out, "\\x{byte:02x}");
            } else {
                out.push(byte);
            }
        }
    }
}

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
