//! Prints samples as `perf script` does, as JSON lines, or as ranges.
//!
//! - `lines` takes the samples of a window and passes them through the two filters that only
//!   `decode` has: a [`Filter`] such as a dlfilter, and `--graph-function` (`graph`).
//! - `print` has the trait of a format. `text`, `jsonl` and `ranges` implement it.
//! - `fields` parses `-F`, `log` writes the decoder's log, and `digits` formats numbers.

mod digits;
mod fields;
mod graph;
mod jsonl;
mod lines;
mod log;
mod options;
mod print;
mod ranges;
mod text;

pub use fields::{Field, FieldError, FieldSelection};
pub use lines::{Filter, write};
pub use options::{Error, Format, Options};
pub use text::{Sideband, TextOptions, details_text, flag_words};
