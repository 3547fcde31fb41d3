//! Finds and opens the files that a snapshot names.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::ini::Ini;

/// Far above real ini files, which have a few thousand bytes.
const INI_LIMIT: u64 = 16 << 20;

pub struct Folder<'a> {
    path: &'a Path,
    named: RefCell<Vec<PathBuf>>,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Folder {
            path,
            named: RefCell::default(),
        }
    }

    /// Every path that [`Self::path`] has given.
    pub fn into_named(self) -> Vec<PathBuf> {
        self.named.into_inner()
    }

    /// Snapshots made on Windows have backslashes, and names in another letter case than their files.
    pub fn path(&self, name: &str) -> PathBuf {
        let mut path = if name.starts_with('/') {
            PathBuf::from("/")
        } else {
            self.path.to_owned()
        };
        for part in name.split(['/', '\\']).filter(|part| !part.is_empty()) {
            let exact = path.join(part);
            path = if exact.exists() {
                exact
            } else {
                in_any_case(&path, part).unwrap_or(exact)
            };
        }
        self.named.borrow_mut().push(path.clone());
        path
    }

    pub fn ini(&self, name: &str) -> Result<Ini, Error> {
        let path = self.path(name);
        let mut bytes = Vec::new();
        match open(&path).and_then(|file| file.take(INI_LIMIT + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 <= INI_LIMIT => Ini::parse(path, &bytes),
            Ok(_) => Err(Error::Invalid {
                path,
                problem: "it is too big for an ini file".into(),
            }),
            Err(source) => Err(Error::Read { path, source }),
        }
    }
}

/// Refuses FIFOs and devices, where opening or reading may never end.
pub fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn in_any_case(folder: &Path, name: &str) -> Option<PathBuf> {
    let entries = fs::read_dir(folder).ok()?.flatten();
    entries
        .filter(|entry| entry.file_name().eq_ignore_ascii_case(name))
        .map(|entry| entry.path())
        .min()
}
