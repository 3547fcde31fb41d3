//! Runs filters that were written for `perf script --dlfilter`.
//!
//! A filter sees the samples one at a time and in order, while the other threads decode ahead. It
//! never sees the trace's errors, so it cannot hide them.
//!
//! - `library` loads the filter, and `run` calls its functions.
//! - `abi` has perf's structures. `samples` and `locations` fill them in.
//! - `callbacks` has the functions that the filter can call in turn.
//! - `c_stdout` is the output that the filter shares with the printed samples.

mod abi;
mod c_stdout;
mod callbacks;
mod error;
mod library;
mod locations;
mod run;
mod samples;

pub use error::Error;
pub use library::Library;
pub use run::write;
