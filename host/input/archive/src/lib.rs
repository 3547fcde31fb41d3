//! Gathers a recording and the files that it needs in one folder, and opens such folders.
//!
//! `gather` decides what goes in, and `open` reads it back. `ptframe.toml` (`manifest`) lists each
//! file under the name that the recording has for it. The copies themselves get new names
//! (`store`), so no path in a recording decides where anything is written.

mod error;
mod gather;
mod manifest;
mod names;
mod open;
mod ownership;
mod store;

pub use error::{Error, Result};
pub use gather::{gather, left_behind};
pub use names::{fixed_files, is_archive};
pub use open::add_to_inputs;
pub use ownership::is_part_of_archive;
