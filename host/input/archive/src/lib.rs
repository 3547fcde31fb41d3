//! Gathers a recording and the files that it needs in one folder, and opens such folders.
//!
//! `ptframe.toml` (`manifest`) lists each file under the name that the recording has for it. The copies themselves have
//! names of our own making (`store`), so no path in a recording decides where anything is written.

mod gather;
mod manifest;
mod open;
mod store;

use std::io;
use std::path::{Path, PathBuf};

pub use gather::{gather, left_behind};
pub use open::add_to_inputs;

use ptframe_inputs::{Inputs, Kind};

const MANIFEST: &str = "ptframe.toml";
const FILES: &str = "files";
const GUEST_RECORDING: &str = "guest.data";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn is_about_reading(&self) -> bool {
        matches!(self, Error::Io { action: "read", .. })
    }

    fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io {
            action,
            path: path.into(),
            cause,
        }
    }
}

/// The name of the recording inside an archive.
fn stored_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Perf => "perf.data",
        Kind::Raw => "trace.bin",
        Kind::Snapshot => "snapshot",
    }
}

pub fn is_archive(folder: &Path) -> bool {
    folder.join(MANIFEST).symlink_metadata().is_ok()
}

/// The files of an archive that [`Inputs::files`] may lack: it has no manifest, and the user's guest data wins.
pub fn fixed_files(folder: &Path) -> [PathBuf; 2] {
    [MANIFEST, GUEST_RECORDING].map(|name| folder.join(name))
}

/// Whether `entry` is something that [`gather`] has put directly in an archive.
pub fn is_part_of_archive(entry: &Path) -> bool {
    let recordings = [Kind::Perf, Kind::Raw, Kind::Snapshot].map(stored_name);
    let is_named_so = |name: &&str| entry.file_name().is_some_and(|own| own == *name);
    entry.parent().is_some_and(is_archive)
        && recordings
            .iter()
            .chain(&[MANIFEST, FILES, GUEST_RECORDING])
            .any(is_named_so)
}
