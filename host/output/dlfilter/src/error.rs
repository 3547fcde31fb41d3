//! Why a run with a filter can fail.

use std::ffi::c_int;
use std::path::PathBuf;

/// Why a run with a filter has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be loaded, or has none of a filter's functions.
    #[error("{} is not a usable filter: {why}", path.display())]
    Load { path: PathBuf, why: String },
    /// A function of the filter has returned an error.
    #[error("the filter's function `{function}` failed with {status}")]
    Failed {
        function: &'static str,
        status: c_int,
    },
    /// Decoding or printing has failed.
    #[error(transparent)]
    Script(#[from] ptframe_script::Error),
}
