//! Why a recording cannot be used, or can be used only in part.

use std::{fmt, io, path::PathBuf};

/// The result of reading a recording.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a recording cannot be used.
///
/// The messages do not name the recording, because only the caller knows what the user called it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused an action, such as opening the file.
    #[error("{action}: {cause}")]
    Io { action: String, cause: io::Error },
    /// The input is something else, for the reason given.
    #[error("not a perf.data file: {0}")]
    NotPerfData(String),
    /// The structure at `offset` is damaged or not supported.
    #[error("{reason} at offset {offset:#x}")]
    Malformed { reason: String, offset: u64 },
    /// The error is in one of the files of a directory, or in decompressed data.
    #[error("{cause} of {part}")]
    InPart { part: String, cause: Box<Error> },
    /// The input is a directory without the main file of a recording.
    #[error("the folder has no file named `data`, so it is not a perf recording")]
    NoDataFile(PathBuf),
}

impl Error {
    #[cold]
    pub(crate) fn malformed(reason: impl Into<String>, offset: u64) -> Self {
        Self::Malformed {
            reason: reason.into(),
            offset,
        }
    }

    /// Returns a function for `map_err` that says which action failed.
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action: action.into(),
            cause,
        }
    }
}

/// Damage that leaves the rest of a recording usable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// A whole sentence for the user, which includes the offset.
    pub message: String,
    /// The offset of the damage in its file.
    pub offset: u64,
    /// Whether records or trace may be missing, and not only a description of the recording.
    pub data_lost: bool,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
