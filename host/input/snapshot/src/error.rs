//! The errors of this crate.

use std::io;
use std::path::{Path, PathBuf};

/// Why a snapshot cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of the snapshot cannot be opened or read.
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    /// An ini file is malformed, or lacks something that is needed.
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    /// The caller asked for a buffer that the snapshot does not list.
    #[error("the snapshot has no buffer named `{name}`; it has: {}", available.join(", "))]
    NoSuchBuffer {
        name: String,
        available: Vec<String>,
    },
}

impl Error {
    /// Returns a function for `map_err` that says which file could not be read.
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Read {
            path: path.to_owned(),
            source,
        }
    }
}
