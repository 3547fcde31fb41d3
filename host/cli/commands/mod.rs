//! One module for each command, with its options and its `run`.

pub mod decode;
pub mod dump;
pub mod plugins;
pub mod stats;
