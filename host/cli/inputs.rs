//! The files that this run reads, which no output may replace.
//!
//! Files are compared by device and inode, so no link or other spelling hides one.

use ptframe_session::Session;
use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

static NOTED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Notes files, recordings that are folders, or `-`. The loader and the search for binaries keep their own lists.
pub fn note(paths: impl IntoIterator<Item = impl Into<PathBuf>>) {
    NOTED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(paths.into_iter().map(Into::into));
}

/// Binaries and debug files are only opened when they are needed. If `out` could be one, this opens them all.
pub fn open_binaries_like(out: &Path, session: &Session) {
    let mut magic = [0; 4];
    let is_read = out.is_file()
        && File::open(out)
            .and_then(|mut file| file.read_exact(&mut magic))
            .is_ok();
    if is_read && magic == *b"\x7fELF" {
        session
            .images()
            .for_each(|binary| _ = binary.image().files());
    }
}

/// The inputs that are known at one moment.
pub struct KnownInputs(BTreeSet<(u64, u64)>);

impl KnownInputs {
    pub fn now() -> KnownInputs {
        let mut paths = ptframe_loader::files_read();
        for path in NOTED.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            paths.push(if path == Path::new("-") {
                "/dev/stdin".into()
            } else {
                path.clone()
            });
            paths.extend(parts_of_recording(path));
        }
        KnownInputs(
            paths
                .iter()
                .filter_map(|path| path.metadata().ok())
                .map(|file| identity(&file))
                .collect(),
        )
    }

    pub fn has(&self, file: &Metadata) -> bool {
        self.0.contains(&identity(file)) || ptframe_images::has_opened(file)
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
