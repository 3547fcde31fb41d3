//! Finds and opens the files that a snapshot names.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::ini::Ini;

/// The most bytes in an ini file. Real ones have a few thousand.
const MAX_INI_SIZE: u64 = 16 << 20;

/// A snapshot's folder, which remembers every file that was looked for in it.
pub struct Folder<'a> {
    path: &'a Path,
    resolved: RefCell<Vec<PathBuf>>,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Folder {
            path,
            resolved: RefCell::default(),
        }
    }

    /// Returns every path that [`Self::resolve`] has given.
    pub fn into_resolved_paths(self) -> Vec<PathBuf> {
        self.resolved.into_inner()
    }

    /// Returns the path of a file that the snapshot names, whether or not it exists.
    ///
    /// Snapshots made on Windows have backslashes, and names whose letter case differs from that of
    /// their files.
    pub fn resolve(&self, name: &str) -> PathBuf {
        let mut path = if name.starts_with('/') {
            PathBuf::from("/")
        } else {
            self.path.to_owned()
        };
        for component in name.split(['/', '\\']) {
            if component.is_empty() {
                continue;
            }
            let exact = path.join(component);
            path = if exact.exists() {
                exact
            } else {
                find_ignoring_case(&path, component).unwrap_or(exact)
            };
        }
        self.resolved.borrow_mut().push(path.clone());
        path
    }

    pub fn read_ini(&self, name: &str) -> Result<Ini, Error> {
        let path = self.resolve(name);
        let file = open(&path).map_err(Error::reading(&path))?;
        let mut bytes = Vec::new();
        file.take(MAX_INI_SIZE + 1)
            .read_to_end(&mut bytes)
            .map_err(Error::reading(&path))?;
        if bytes.len() as u64 > MAX_INI_SIZE {
            let problem = "it is too big for an ini file".into();
            return Err(Error::Invalid { path, problem });
        }
        Ini::parse(path, &bytes)
    }
}

/// Opens a regular file. It refuses FIFOs and devices, where opening or reading may never end.
pub fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// Finds a folder's entry in any letter case. Of several, it takes the one that sorts first.
fn find_ignoring_case(folder: &Path, name: &str) -> Option<PathBuf> {
    let entries = fs::read_dir(folder).ok()?.flatten();
    entries
        .filter(|entry| entry.file_name().eq_ignore_ascii_case(name))
        .map(|entry| entry.path())
        .min()
}
