//! Why a recording cannot be used, or can be used only in part.

use std::{fmt, io, path::PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The messages do not name the recording itself: the caller knows what the user called it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("not a perf.data file: {0}")]
    NotPerfData(String),
    #[error("{reason} at offset {offset:#x}")]
    Malformed { reason: String, offset: u64 },
    /// An error in one of the files of a directory, or in decompressed data.
    #[error("{cause} of {part}")]
    InPart { part: String, cause: Box<Error> },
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
    /// A whole sentence, with the offset.
    pub message: String,
    pub offset: u64,
    /// Whether records or trace may be missing, and not only a description of the recording.
    pub data_lost: bool,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
