//! What to write, and why that can fail.

use ptframe_samples::Itrace;
use std::io;

/// What the new recording holds.
pub struct Options {
    /// Which samples are made from the trace.
    pub itrace: Itrace,
    /// Leaves out the recording's own samples, and context switches.
    pub strip: bool,
}

/// Why no recording was written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is a raw trace or a snapshot.
    #[error(
        "inject needs a perf.data recording, whose records say which threads and binaries the \
         samples are of"
    )]
    NotPerfData,
    /// The decode or the output has failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}
