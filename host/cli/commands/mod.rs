//! One module for each command, with its options and its `run`.

pub mod annotate;
pub mod archive;
pub mod decode;
pub mod diff;
pub mod dump;
pub mod export;
pub mod info;
pub mod inject;
pub mod manuals;
pub mod merge;
pub mod plugins;
pub mod record;
pub mod report;
pub mod stats;
