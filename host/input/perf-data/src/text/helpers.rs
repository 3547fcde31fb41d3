//! Small pieces of formatting that the other modules share.

use std::fmt;

use ptframe_text::escape;

/// A number that prints like C's `%#x`, which gives zero no prefix.
pub struct Hex(pub u64);

impl fmt::Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            f.write_str("0")
        } else {
            write!(f, "{:#x}", self.0)
        }
    }
}

/// Appends a string from the recording, escaped, and then a newline.
pub fn escape_line(out: &mut Vec<u8>, text: &[u8]) {
    escape(out, text);
    out.push(b'\n');
}

/// Returns `text` if `condition` holds, and else the empty string.
pub fn text_if(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}
