//! The files that this run reads, which no output may replace.
//!
//! Files are compared by device and inode, so no link or other spelling hides one.

use ptframe::{Trace, internal};
use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// The paths that have been named, and the devices and inodes of the files that a trace has found.
static NAMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static FOUND: Mutex<BTreeSet<(u64, u64)>> = Mutex::new(BTreeSet::new());

/// Notes files, recordings that are folders, or `-`.
pub fn note(paths: impl IntoIterator<Item = impl Into<PathBuf>>) {
    NAMED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(paths.into_iter().map(Into::into));
}

/// Notes all that a trace has read so far.
pub fn note_trace(trace: &Trace) {
    note(internal::files_read(trace));
    FOUND
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(internal::opened_files(trace));
}

/// Binaries and debug files are only opened when they are needed. If `out` could be one, this opens them all.
pub fn open_binaries_like(out: &Path, trace: &Trace) {
    let mut magic = [0; 4];
    let is_read = out.is_file()
        && File::open(out)
            .and_then(|mut file| file.read_exact(&mut magic))
            .is_ok();
    if is_read && magic == *b"\x7fELF" {
        internal::open_all_binaries(trace);
        note_trace(trace);
    }
}

/// The inputs that are known at one moment.
pub struct KnownInputs(BTreeSet<(u64, u64)>);

impl KnownInputs {
    pub fn now() -> KnownInputs {
        let mut paths = Vec::new();
        for path in NAMED.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            paths.push(if path == Path::new("-") {
                "/dev/stdin".into()
            } else {
                path.clone()
            });
            paths.extend(parts_of_recording(path));
        }
        let mut identities = FOUND.lock().unwrap_or_else(PoisonError::into_inner).clone();
        identities.extend(
            paths
                .iter()
                .filter_map(|path| Some(identity(&path.metadata().ok()?))),
        );
        KnownInputs(identities)
    }

    pub fn has(&self, file: &Metadata) -> bool {
        self.0.contains(&identity(file))
    }

    /// Whether removing `path` would remove an input.
    pub fn has_any_in(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| self.has(&file))
            || !path.is_symlink() && entries(path).any(|entry| self.has_any_in(&entry))
    }
}

pub fn same_file(a: &Metadata, b: &Metadata) -> bool {
    identity(a) == identity(b)
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// Of a folder, only what recordings are made of counts: people also keep their results there.
fn parts_of_recording(folder: &Path) -> Vec<PathBuf> {
    let mut parts = Vec::new();
    for entry in entries(folder) {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("kcore_dir") {
            parts.extend(["kcore", "kallsyms", "modules"].map(|name| entry.join(name)));
        } else if name == "data"
            || name.starts_with("data.")
            || name.ends_with(".ini")
            || name.ends_with(".bin")
        {
            parts.push(entry);
        }
    }
    parts
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}
