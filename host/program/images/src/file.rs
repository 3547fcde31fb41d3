//! A file in memory, and the checks that decide whether it is the one that is wanted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::compression;
use crate::elf::Elf;
use crate::missing::{Attempt, Reason};
use crate::opener::Opener;

/// The content of a file, or bytes that stand for one. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct LoadedFile {
    pub path: Option<PathBuf>,
    pub bytes: Bytes,
    /// The headers, if it is an ELF file.
    pub elf: Option<Arc<Elf>>,
}

impl LoadedFile {
    pub fn new(path: Option<&Path>, bytes: Bytes) -> Self {
        Self {
            path: path.map(PathBuf::from),
            elf: Elf::parse(&bytes).map(Arc::new),
            bytes,
        }
    }

    /// Bare instructions, which are never taken for an ELF file.
    pub fn from_code(bytes: Bytes) -> Self {
        Self {
            path: None,
            bytes,
            elf: None,
        }
    }

    pub fn open(opener: &Opener, path: &Path) -> Result<Self, Reason> {
        Ok(Self::new(Some(path), opener.map(path)?))
    }

    /// Opens a file that may be compressed as a whole.
    pub fn open_decompressed(opener: &Opener, path: &Path) -> Result<Self, Reason> {
        let bytes = compression::decompress_file(opener.map(path)?)?;
        Ok(Self::new(Some(path), bytes))
    }

    pub fn build_id(&self) -> Option<BuildId> {
        self.elf.as_ref()?.build_id
    }

    /// Fails if an id is expected, and the file has another or none.
    pub fn require_build_id(self, expected: Option<BuildId>) -> Result<Self, Reason> {
        let found = self.build_id();
        if expected.is_none() || expected == found {
            Ok(self)
        } else {
            Err(Reason::WrongBuildId { found })
        }
    }

    /// Fails if the file cannot hold code.
    pub fn require_code(self) -> Result<Self, Reason> {
        if self.bytes.is_empty() {
            Err(Reason::unusable("an empty file"))
        } else if self.elf.as_ref().is_some_and(|elf| elf.is_debug_only()) {
            Err(Reason::unusable("a debug file, without code"))
        } else {
            Ok(self)
        }
    }
}

/// Opens the first of `paths` that `open` accepts. Those that fail are added to `tried`, and those
/// that are already in it are skipped.
pub(crate) fn open_first<T>(
    paths: impl IntoIterator<Item = PathBuf>,
    tried: &mut Vec<Attempt>,
    open: impl Fn(&Path) -> Result<T, Reason>,
) -> Option<T> {
    for path in paths {
        if tried.iter().any(|attempt| attempt.path == path) {
            continue;
        }
        match open(&path) {
            Ok(file) => return Some(file),
            Err(reason) => tried.push(Attempt { path, reason }),
        }
    }
    None
}
