//! Messages on standard error.

use ptframe::{Note, NoteKind};
use std::io::{self, Write};

/// Writes a message to standard error. It may quote a recording, so it is escaped.
pub fn tell(severity: &str, message: &str) {
    let mut text = format!("{severity}: ").into_bytes();
    for line in message.lines() {
        ptframe_text::escape(&mut text, line.as_bytes());
        text.push(b'\n');
    }
    // There is nowhere left to report a failure to.
    _ = io::stderr().write_all(&text);
}

pub fn warn(message: &str) {
    tell("warning", message);
}

pub fn tell_note(note: &Note) {
    let severity = if note.kind == NoteKind::Snapshot {
        "note"
    } else {
        "warning"
    };
    tell(severity, &note.text);
}
