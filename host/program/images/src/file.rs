//! A file in memory, and the checks that decide whether it is the one that is wanted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ptframe_isa::Machine;

use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::compression;
use crate::elf::Elf;
use crate::missing::{Attempt, Reason};
use crate::opener::Opener;

/// The size of the header of a 64-bit ELF file.
const MAX_ELF_HEADER_SIZE: u64 = 64;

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

    /// Fails if it is an ELF file whose code the traced CPU cannot have run.
    pub fn require_machine(self, traced: Option<Machine>) -> Result<Self, Reason> {
        if let Some(traced) = traced
            && let Some(elf) = &self.elf
            && !elf.layout.machine.is_related_to(traced)
        {
            let machine = elf.layout.machine;
            return Err(Reason::Unusable(format!(
                "a file for {machine}, but the recording is from {traced}"
            )));
        }
        Ok(self)
    }

    /// Says how much is missing, if it is an ELF file that ends too early.
    pub fn truncation(&self) -> Option<String> {
        let size = self.bytes.len() as u64;
        let Some(elf) = &self.elf else {
            let is_cut = self.bytes.starts_with(b"\x7fELF") && size < MAX_ELF_HEADER_SIZE;
            return is_cut.then(|| format!("cut short, at {size} bytes"));
        };
        let described = elf.described_size;
        (size < described).then(|| format!("cut short, at {size} of {described} bytes"))
    }

    /// Fails if it is an ELF file that ends too early.
    pub fn require_whole(self) -> Result<Self, Reason> {
        match self.truncation() {
            Some(truncation) => Err(Reason::Unusable(truncation)),
            None => Ok(self),
        }
    }

    /// Warns if it is an ELF file that ends too early.
    pub fn warn_if_truncated(&self, opener: &Opener) {
        if let Some(path) = &self.path
            && let Some(truncation) = self.truncation()
        {
            let path = path.display();
            opener.warn(format!(
                "{path} is {truncation}, so names or code are missing; copy it again"
            ));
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
