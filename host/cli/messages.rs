//! Messages on standard error.

use ptframe::Trace;
use ptframe::internal::diagnosis::{self, Outcome};
use ptframe::{Note, NoteKind};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

/// The exit status that goes with an error: the input cannot be used, the output cannot be written,
/// or the command line is wrong.
pub const UNUSABLE: u8 = 2;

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

/// Writes a warning.
pub fn warn(message: &str) {
    tell("warning", message);
}

/// Writes one of the library's notes, with the severity that fits its kind.
pub fn tell_note(note: &Note) {
    let severity = if note.kind == NoteKind::Snapshot {
        "note"
    } else {
        "warning"
    };
    tell(severity, &note.text);
}

/// Returns the message for an input that has lost bytes while it was mapped.
pub fn shrank(path: &Path) -> String {
    format!(
        "{} was cut short, or became unreadable, while it was being read",
        path.display()
    )
}

/// The failure to read or to write that has caused an error, if one has.
pub fn io_cause(error: &anyhow::Error) -> Option<&io::Error> {
    error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(ptframe_report::Error::Io(cause)) => Some(cause),
        _ => cause.downcast_ref(),
    })
}

/// Prints a decode's note and warnings, and returns the exit status.
pub fn tell_outcome(outcome: Outcome) -> ExitCode {
    if let Some(note) = &outcome.note {
        tell("note", note);
    }
    for warning in &outcome.warnings {
        warn(warning);
    }
    ExitCode::from(u8::from(outcome.failed))
}

/// Warns of damage to the file, for a command that ends without an [`Outcome`].
pub fn tell_damage(trace: &Trace) {
    for warning in diagnosis::damage(trace) {
        warn(&warning);
    }
}
