//! The standard output of `ptframe plugins`.

use std::io::{self, Write};

/// Prints a line. It may quote a plugin or a manifest, so it is escaped.
pub fn say(line: &str) -> io::Result<()> {
    let mut text = Vec::new();
    ptframe_text::escape(&mut text, line.as_bytes());
    text.push(b'\n');
    io::stdout().write_all(&text)
}
