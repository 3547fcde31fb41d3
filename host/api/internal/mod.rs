//! What the `ptframe` command needs beyond the library: its text, its file formats, and the facts
//! behind its advice.
//!
//! Nothing here is part of the library. It changes with the command, in any release.

mod archive;
mod check;
pub mod diagnosis;
mod dump;
mod files;
mod findings;
mod header;
mod job;
mod setup;
#[cfg(feature = "parquet")]
mod tables;

pub use archive::{ArchiveContents, gather_archive};
pub use check::check_plugin;
pub use dump::dump;
pub use files::{check_decodable, files_read, open_all_binaries, opened_files, sampled_span};
pub use findings::{Findings, Unmatched};
pub use header::header;
pub use job::{Job, report_sum, run};
pub use ptframe_engine::{WANTS_NO_ADDRESSES, WANTS_OWN_SPACES};
pub use setup::Setup;
