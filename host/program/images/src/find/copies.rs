//! Files that stand for the traced machine's under other names, as those of an archive do.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Finder;

#[derive(Clone, Debug)]
pub struct CopiedFile {
    /// What the recording calls the file. For a raw image, a vmlinux or a kcore, the path that output shows.
    pub name: String,
    /// The pid of the guest that has the file.
    pub guest: Option<i32>,
    pub path: PathBuf,
    pub debug_files: Vec<PathBuf>,
}

/// Positions in [`super::Options::copies`]. An archive may hold a hundred thousand files.
#[derive(Debug, Default)]
pub(super) struct Index {
    by_name: HashMap<String, Vec<usize>>,
    /// By the path of the copy, and of each of its debug files.
    by_path: HashMap<PathBuf, Vec<usize>>,
}

impl Index {
    pub fn new(copies: &[CopiedFile]) -> Self {
        let mut index = Self::default();
        for (position, copy) in copies.iter().enumerate() {
            index
                .by_name
                .entry(copy.name.clone())
                .or_default()
                .push(position);
            for path in copy.debug_files.iter().chain([&copy.path]) {
                index
                    .by_path
                    .entry(path.clone())
                    .or_default()
                    .push(position);
            }
        }
        index
    }
}

impl Finder {
    /// A finder that uses this guest's copies in place of the host's.
    pub fn with_copies_of_guest(self, pid: i32) -> Self {
        Self {
            guest: Some(pid),
            ..self
        }
    }

    /// There are several if a file was replaced during the recording. Their build ids tell them apart.
    pub(crate) fn copies(&self, name: &str) -> impl Iterator<Item = &CopiedFile> {
        let positions = self.copy_index.by_name.get(name).into_iter().flatten();
        positions
            .map(|&position| &self.options.copies[position])
            .filter(|copy| copy.guest == self.guest)
    }

    /// The copies, of any machine, that are at `path` or have a debug file there.
    pub(super) fn copies_using(&self, path: Option<&Path>) -> impl Iterator<Item = &CopiedFile> {
        let positions = path
            .and_then(|path| self.copy_index.by_path.get(path))
            .into_iter()
            .flatten();
        positions.map(|&position| &self.options.copies[position])
    }

    /// What output calls the file at `path`.
    pub fn shown_name(&self, path: &Path) -> String {
        self.copied_name(Some(path))
            .map_or_else(|| path.to_string_lossy().into(), String::from)
    }

    pub(crate) fn copied_name(&self, path: Option<&Path>) -> Option<&str> {
        let copy = self
            .copies_using(path)
            .find(|copy| Some(&*copy.path) == path && copy.guest == self.guest);
        copy.map(|copy| &*copy.name)
    }
}
