//! The only place where files are opened.

use std::collections::BTreeSet;
use std::fs::{File, Metadata, OpenOptions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::bytes::Bytes;
use crate::missing::Reason;

/// The most that is read from a file that cannot be mapped. `/proc/kallsyms` has about 20 MiB.
const MAX_READ_SIZE: u64 = 256 << 20;

/// While this many files are mapped, small files are read instead. Linux allows a process 65,530
/// mappings (`vm.max_map_count`), and past that even allocations fail. `perf inject --jit` writes a
/// file for each function, so a recording can name more.
const MAX_LIVE_MAPPINGS: usize = 16 << 10;
const MAX_SMALL_FILE_SIZE: u64 = 1 << 20;

/// How many files are mapped now. It is global because the limit is one of the process.
static LIVE_MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// Opens files, and remembers which, so that a caller can refuse to write its output over one.
#[derive(Debug, Default)]
pub(crate) struct Opener {
    opened: Mutex<BTreeSet<FileId>>,
    /// What the user should know about the files that were opened.
    warnings: Mutex<BTreeSet<String>>,
}

impl Opener {
    /// Opens a regular file for reading.
    pub fn open(&self, path: &Path) -> Result<File, Reason> {
        // Opening a FIFO can block and opening a device can act on it, so the type is checked
        // before as well as after.
        if !path.metadata()?.is_file() {
            return Err(Reason::NotRegularFile);
        }
        let file = OpenOptions::new()
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Reason::NotRegularFile);
        }
        self.opened().insert(FileId::of(&metadata));
        Ok(file)
    }

    /// Maps a file, or reads it if it is small and mappings are running out.
    pub fn map(&self, path: &Path) -> Result<Bytes, Reason> {
        let file = self.open(path)?;
        if LIVE_MAPPINGS.load(Ordering::Relaxed) >= MAX_LIVE_MAPPINGS {
            let size = file.metadata()?.len();
            if size <= MAX_SMALL_FILE_SIZE {
                let mut content = Vec::with_capacity(size as usize);
                file.take(size).read_to_end(&mut content)?;
                return Ok(Bytes::new(content));
            }
        }
        Ok(Bytes::new(CountedMapping::new(&file)?))
    }

    /// Reads a file that cannot be mapped: one in `/proc`, which has no size, or one that may still
    /// be growing.
    pub fn read(&self, path: &Path) -> Result<Bytes, Reason> {
        let file = self.open(path)?;
        let mut content = Vec::new();
        file.take(MAX_READ_SIZE + 1).read_to_end(&mut content)?;
        if content.len() as u64 > MAX_READ_SIZE {
            let mebibytes = MAX_READ_SIZE >> 20;
            return Err(Reason::Unusable(format!("larger than {mebibytes} MiB")));
        }
        Ok(Bytes::new(content))
    }

    /// The device and the inode of each file that has been opened here.
    pub fn opened_files(&self) -> Vec<(u64, u64)> {
        self.opened()
            .iter()
            .map(|id| (id.device, id.inode))
            .collect()
    }

    /// Notes something about a file, in one line.
    pub fn warn(&self, text: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        warnings.insert(text);
    }

    /// The warnings so far, in alphabetical order.
    pub fn warnings(&self) -> Vec<String> {
        let warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        warnings.iter().cloned().collect()
    }

    fn opened(&self) -> MutexGuard<'_, BTreeSet<FileId>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What identifies a file under all of its names.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
        }
    }
}

/// A mapping that counts in [`LIVE_MAPPINGS`] until it is dropped.
struct CountedMapping(memmap2::Mmap);

impl CountedMapping {
    fn new(file: &File) -> std::io::Result<Self> {
        // SAFETY: the mapping is only read. Another process that rewrites the file meanwhile
        // changes what we decode, as it would for any reader of binaries; every access is
        // bounds-checked against the fixed length.
        let mapping = unsafe { memmap2::Mmap::map(file) }?;
        LIVE_MAPPINGS.fetch_add(1, Ordering::Relaxed);
        Ok(Self(mapping))
    }
}

impl AsRef<[u8]> for CountedMapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for CountedMapping {
    fn drop(&mut self) {
        LIVE_MAPPINGS.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mappings_that_were_dropped_do_not_count_towards_the_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "code").unwrap();
        let opener = Opener::default();
        for _ in 0..MAX_LIVE_MAPPINGS {
            opener.map(file.path()).unwrap();
        }
        assert!(LIVE_MAPPINGS.load(Ordering::Relaxed) < MAX_LIVE_MAPPINGS);
    }
}
