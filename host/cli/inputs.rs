//! The files that this run reads, which no output may replace.
//!
//! Files are compared by device and inode, so no link or other spelling hides one.

use ptframe::{Trace, internal};
use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A file's device and inode.
type FileId = (u64, u64);

/// The inputs that are known by their paths.
static NAMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The binaries and debug files that a trace has opened.
static OPENED: Mutex<BTreeSet<FileId>> = Mutex::new(BTreeSet::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes inputs: files, recordings that are folders, or `-`.
pub fn note(paths: impl IntoIterator<Item = impl Into<PathBuf>>) {
    lock(&NAMED).extend(paths.into_iter().map(Into::into));
}

/// Notes all that a trace has read so far.
pub fn note_trace(trace: &Trace) {
    note(internal::files_read(trace));
    lock(&OPENED).extend(internal::opened_files(trace));
}

/// Notes all the binaries and debug files of a trace, if `out` could be one of them. Otherwise they
/// are only opened, and so only known, once the decode needs them.
pub fn open_binaries_like(out: &Path, trace: &Trace) {
    if is_elf_file(out) {
        internal::open_all_binaries(trace);
        note_trace(trace);
    }
}

fn is_elf_file(path: &Path) -> bool {
    // Opening a FIFO would block.
    if !path.is_file() {
        return false;
    }
    let mut magic = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && magic == *b"\x7fELF"
}

/// The inputs that are known at one moment.
pub struct KnownInputs(BTreeSet<FileId>);

impl KnownInputs {
    /// Looks up all that has been noted so far.
    pub fn now() -> KnownInputs {
        let mut paths = Vec::new();
        for path in lock(&NAMED).iter() {
            if path == Path::new("-") {
                paths.push("/dev/stdin".into());
            } else {
                paths.push(path.clone());
            }
            paths.extend(parts_of_recording(path));
        }
        let mut ids = lock(&OPENED).clone();
        for path in paths {
            if let Ok(file) = path.metadata() {
                ids.insert(id_of(&file));
            }
        }
        KnownInputs(ids)
    }

    /// Whether the file or folder is an input.
    pub fn has(&self, file: &Metadata) -> bool {
        self.0.contains(&id_of(file))
    }

    /// Whether removing `path` would remove an input.
    pub fn has_any_in(&self, path: &Path) -> bool {
        if path.metadata().is_ok_and(|file| self.has(&file)) {
            return true;
        }
        !path.is_symlink() && entries(path).any(|entry| self.has_any_in(&entry))
    }
}

/// The sizes that the files of a recording had when it was opened.
///
/// Reading far past the end of a mapped file raises a signal, but the rest of its last page just
/// reads as zeros. Only its size shows that.
pub struct Sizes(Vec<(PathBuf, Metadata)>);

impl Sizes {
    /// Looks at the recording, and at the files that options name.
    pub fn of(trace: &Trace) -> Sizes {
        let mut sizes = Vec::new();
        for named in internal::files_read(trace) {
            for path in parts_of_recording(&named).into_iter().chain([named]) {
                if let Ok(file) = path.metadata()
                    && file.is_file()
                {
                    sizes.push((path, file));
                }
            }
        }
        Sizes(sizes)
    }

    /// Fails if one of the files has shrunk since.
    pub fn check(&self) -> anyhow::Result<()> {
        for (path, before) in &self.0 {
            let has_shrunk = |now: Metadata| same_file(&now, before) && now.len() < before.len();
            anyhow::ensure!(
                !path.metadata().is_ok_and(has_shrunk),
                crate::messages::shrank(path)
            );
        }
        Ok(())
    }
}

/// Whether the two are one file, under whatever names.
pub fn same_file(a: &Metadata, b: &Metadata) -> bool {
    id_of(a) == id_of(b)
}

fn id_of(file: &Metadata) -> FileId {
    (file.dev(), file.ino())
}

/// Returns the files in a folder that belong to the recording there. The others do not count as
/// inputs, because people also keep their results in that folder.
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

/// Returns the entries of a folder, or none if it is not one or cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}
