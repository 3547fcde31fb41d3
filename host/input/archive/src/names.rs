//! The names of the entries at the top of an archive.

use ptframe_inputs::Kind;
use std::path::{Path, PathBuf};

pub(crate) const MANIFEST: &str = "ptframe.toml";
/// The folder that holds the copies of binaries and other files.
pub(crate) const FILES: &str = "files";
/// The copy of `--guest-data`.
pub(crate) const GUEST_RECORDING: &str = "guest.data";
/// The folder that stands for the traced machine's root, for files that the user adds.
pub(crate) const ROOT: &str = "root";

/// Returns the name of the recording inside an archive.
pub(crate) fn recording_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Perf => "perf.data",
        Kind::Raw => "trace.bin",
        Kind::Snapshot => "snapshot",
    }
}

/// Whether the folder has a manifest, be it a broken one.
pub fn is_archive(folder: &Path) -> bool {
    folder.join(MANIFEST).symlink_metadata().is_ok()
}

/// Returns the files of an archive that [`ptframe_inputs::Inputs::files`] may leave out: the
/// manifest, and the guest's recording if the user has named another.
pub fn fixed_files(folder: &Path) -> [PathBuf; 2] {
    [MANIFEST, GUEST_RECORDING].map(|name| folder.join(name))
}

/// Whether perf gives this name to an entry of a recording that is a folder.
pub(crate) fn is_part_of_perf_folder(name: &str) -> bool {
    name == "data" || name.starts_with("data.") || name.starts_with("kcore_dir")
}
