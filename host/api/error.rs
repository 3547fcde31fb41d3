//! Why a recording cannot be opened or decoded at all.

use crate::note::Note;
use std::fmt;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure that leaves no result. Trace that is only partly decoded is not one: see
/// [`Losses`](crate::Losses).
///
/// Its text names the cause. It names a setting by the option that the command has for it.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    notes: Vec<Note>,
}

/// What has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is malformed, or names a file that is not there.
    Options,
    /// The recording cannot be read or understood.
    Input,
    /// There is no plugin for the trace, or the plugin refuses it.
    Plugin,
    /// A temporary file or an output cannot be written.
    Io,
    /// The trace has no answer to a [`Query`](crate::Query), as when its function never ran.
    Query,
    /// The flag of [`View::cancel_on`](crate::View::cancel_on) was set.
    Cancelled,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Error {
        // The alternate form of anyhow's errors has the whole chain of causes.
        Error {
            kind,
            message: format!("{cause:#}"),
            notes: Vec::new(),
        }
    }

    #[doc(hidden)]
    pub fn of_io(cause: std::io::Error) -> Error {
        Error::new(ErrorKind::Io, cause)
    }

    #[doc(hidden)]
    pub fn of_report(error: ptframe_report::Error) -> Error {
        match error {
            ptframe_report::Error::Io(cause) => Error::new(ErrorKind::Io, cause),
            _ => Error::new(ErrorKind::Query, error),
        }
    }

    pub(crate) fn with_notes(self, notes: Vec<Note>) -> Error {
        Error { notes, ..self }
    }

    /// What has failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What was noticed before the failure, and may explain it.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Gives a kind to the error of another crate.
pub(crate) trait OfKind<T> {
    fn of_kind(self, kind: ErrorKind) -> Result<T>;
}

impl<T, E: fmt::Display> OfKind<T> for std::result::Result<T, E> {
    fn of_kind(self, kind: ErrorKind) -> Result<T> {
        self.map_err(|cause| Error::new(kind, cause))
    }
}
