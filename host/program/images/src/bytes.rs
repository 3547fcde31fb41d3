//! Shared, immutable bytes, and the only place where files are opened.

use std::collections::BTreeSet;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::Reason;

/// The most that is read from a file that cannot be mapped. `/proc/kallsyms` has about 20 MiB.
const UNMAPPED_LIMIT: u64 = 256 << 20;
/// Linux allows a process 65,530 mappings (`vm.max_map_count`), and past that even allocations fail. So after this many
/// files the small ones are read: `perf inject --jit` writes one for each function.
const MOST_MAPPED: usize = 16 << 10;
const SMALL_FILE: u64 = 1 << 20;

/// The device and the inode of each file that this process has opened here.
static OPENED: Mutex<BTreeSet<(u64, u64)>> = Mutex::new(BTreeSet::new());

static LIVE_MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// A mapping that counts in [`LIVE_MAPPINGS`] until it is dropped.
struct CountedMapping(memmap2::Mmap);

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

/// A cheap handle on part of a mapped file or of a buffer.
#[derive(Clone)]
pub(crate) struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        let range = 0..owner.as_ref().len();
        Self {
            owner: Arc::new(owner),
            range,
        }
    }

    pub fn map(path: &Path) -> Result<Self, Reason> {
        let file = open_regular(path)?;
        if LIVE_MAPPINGS.load(Ordering::Relaxed) >= MOST_MAPPED
            && let size @ ..=SMALL_FILE = file.metadata()?.len()
        {
            let mut content = Vec::with_capacity(size as usize);
            file.take(size).read_to_end(&mut content)?;
            return Ok(Self::new(content));
        }
        // SAFETY: the mapping is only read. Another process that rewrites the file meanwhile changes what we decode,
        // as it would for any reader of binaries; every access is bounds-checked against the fixed length.
        let mapping = unsafe { memmap2::Mmap::map(&file) }?;
        LIVE_MAPPINGS.fetch_add(1, Ordering::Relaxed);
        Ok(Self::new(CountedMapping(mapping)))
    }

    /// For text that may be in `/proc`, where files have no size, or that may still be growing.
    pub fn read(path: &Path) -> Result<Self, Reason> {
        let mut content = Vec::new();
        open_regular(path)?
            .take(UNMAPPED_LIMIT + 1)
            .read_to_end(&mut content)?;
        if content.len() as u64 > UNMAPPED_LIMIT {
            return Err(Reason::Unusable(format!(
                "larger than {} MiB",
                UNMAPPED_LIMIT >> 20
            )));
        }
        Ok(Self::new(content))
    }

    pub fn slice(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self
            .range
            .start
            .checked_add(usize::try_from(offset).ok()?)?;
        let end = start.checked_add(usize::try_from(size).ok()?)?;
        (end <= self.range.end).then(|| Self {
            owner: self.owner.clone(),
            range: start..end,
        })
    }
}

/// Opening a FIFO can block and opening a device can act on it, so the type is checked before as well as after.
pub(crate) fn open_regular(path: &Path) -> Result<File, Reason> {
    if !path.metadata()?.is_file() {
        return Err(Reason::NotRegularFile);
    }
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)?;
    let opened = file.metadata()?;
    if !opened.is_file() {
        return Err(Reason::NotRegularFile);
    }
    OPENED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert((opened.dev(), opened.ino()));
    Ok(file)
}

/// Whether this process has opened `file` in a search for code or symbols, under any name.
pub fn has_opened(file: &Metadata) -> bool {
    OPENED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .contains(&(file.dev(), file.ino()))
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::NotFound,
            _ => Self::Unusable(error.to_string()),
        }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::new([])
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} bytes", self.range.len())
    }
}

// SAFETY: the bytes are behind an `Arc` and never change, so moving a handle does not move them.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares the `Arc`, so it gives the same address.
unsafe impl gimli::CloneStableDeref for Bytes {}
