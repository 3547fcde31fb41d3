//! Files that stand for the traced machine's under other names, as those of an archive do.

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

impl Finder {
    /// A finder that uses this guest's copies in place of the host's.
    pub fn with_copies_of_guest(self, pid: i32) -> Self {
        Self { guest: Some(pid), ..self }
    }

    /// There are several if a file was replaced during the recording. Their build ids tell them apart.
    pub(crate) fn copies(&self, name: &str) -> impl Iterator<Item = &CopiedFile> {
        self.options.copies.iter().filter(move |copy| copy.name == name && copy.guest == self.guest)
    }

    /// What output calls the file at `path`.
    pub fn shown_name(&self, path: &Path) -> String {
        self.copied_name(Some(path)).map_or_else(|| path.to_string_lossy().into(), String::from)
    }

    pub(crate) fn copied_name(&self, path: Option<&Path>) -> Option<&str> {
        let copy = self.options.copies.iter().find(|copy| Some(&*copy.path) == path && copy.guest == self.guest);
        copy.map(|copy| &*copy.name)
    }
}
