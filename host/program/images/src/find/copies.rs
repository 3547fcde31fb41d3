//! Files that stand for the traced machine's under other names, as those of an archive do.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// A copy of one of the traced machine's files.
#[derive(Clone, Debug)]
pub struct CopiedFile {
    /// What the recording calls the file. For a raw image, a vmlinux or a kcore, it is the path
    /// that output shows.
    pub name: String,
    /// The pid of the guest that has the file, or `None` for the host.
    pub guest: Option<i32>,
    /// The inode that the file had, if several files had its name.
    pub inode: Option<u64>,
    /// Where the copy is.
    pub path: PathBuf,
    /// Where the copies of its debug files are.
    pub debug_files: Vec<PathBuf>,
}

/// Finds positions in a list of copies. An archive may hold a hundred thousand files.
#[derive(Debug, Default)]
pub(super) struct CopyIndex {
    by_name: HashMap<String, Vec<usize>>,
    by_path: HashMap<PathBuf, Vec<usize>>,
}

impl CopyIndex {
    pub fn new(copies: &[CopiedFile]) -> Self {
        let mut index = Self::default();
        for (position, copy) in copies.iter().enumerate() {
            let with_name = index.by_name.entry(copy.name.clone()).or_default();
            with_name.push(position);
            for path in copy.debug_files.iter().chain([&copy.path]) {
                let with_path = index.by_path.entry(path.clone()).or_default();
                with_path.push(position);
            }
        }
        index
    }

    /// The copies with this name.
    pub fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The copies that are at `path`, or have a debug file there.
    pub fn using(&self, path: &Path) -> &[usize] {
        self.by_path.get(path).map_or(&[], Vec::as_slice)
    }
}
