//! Why an archive cannot be made or opened.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to read or write an archive, or a file that goes into one.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The `action`, which is "read" or "write", has failed on a file.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    /// The manifest is malformed.
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether an input is to blame, and not the output.
    pub fn is_about_reading(&self) -> bool {
        matches!(self, Error::Io { action: "read", .. })
    }

    /// Returns a function for `map_err` that adds the action and the path to an I/O error.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io {
            action,
            path: path.into(),
            cause,
        }
    }
}
