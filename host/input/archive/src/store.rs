//! Writes an archive's files, under names that cannot lead out of it.

use crate::error::{Error, Result};
use crate::manifest::InnerPath;
use crate::names::{FILES, is_archive};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The limit on the length of a copy's name. File systems allow 255 bytes.
const MAX_NAME_BYTES: usize = 100;

/// The folder of an archive that is being written. A "place" is a path inside it.
pub struct Store<'a> {
    folder: &'a Path,
    /// The place of each file that has been stored, by its path on this machine.
    stored: FxHashMap<PathBuf, InnerPath>,
    /// How many numbered folders there are under `files`.
    numbers_used: usize,
}

impl<'a> Store<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Store {
            folder,
            stored: FxHashMap::default(),
            numbers_used: 0,
        }
    }

    /// Returns an unused place, in a folder of its own, whose last part looks like `name`.
    pub fn new_place(&mut self, name: &str) -> InnerPath {
        self.numbers_used += 1;
        InnerPath(format!("{FILES}/{}/{}", self.numbers_used, safe_name(name)))
    }

    /// Returns where the file at `origin` is stored, if it is.
    pub fn place_of(&self, origin: &Path) -> Option<InnerPath> {
        self.stored.get(origin).cloned()
    }

    /// Stores the content of the file at `origin` once, however often it is added.
    pub fn add(&mut self, name: &str, origin: Option<&Path>, bytes: &[u8]) -> Result<InnerPath> {
        if let Some(place) = origin.and_then(|origin| self.place_of(origin)) {
            return Ok(place);
        }
        let place = self.new_place(name);
        self.add_at(place, origin, bytes)
    }

    /// Stores a file at the given place, unless something is there already.
    pub fn add_at(
        &mut self,
        place: InnerPath,
        origin: Option<&Path>,
        bytes: &[u8],
    ) -> Result<InnerPath> {
        if !place.under(self.folder).exists() {
            self.write(&place, bytes)?;
        }
        if let Some(origin) = origin {
            self.stored.insert(origin.into(), place.clone());
        }
        Ok(place)
    }

    /// Writes a new file.
    pub fn write(&self, place: &InnerPath, bytes: &[u8]) -> Result<()> {
        let write = || {
            let mut file = self.create(place)?;
            file.write_all(bytes)?;
            file.sync_data()
        };
        write().map_err(Error::io("write", place.0.as_ref()))
    }

    fn copy_file(&mut self, from: PathBuf, place: InnerPath) -> Result<()> {
        let mut original = File::open(&from).map_err(Error::io("read", &from))?;
        let mut write = || {
            let mut copy = self.create(&place)?;
            io::copy(&mut original, &mut copy)?;
            copy.sync_data()
        };
        write().map_err(Error::io("write", place.0.as_ref()))?;
        self.stored.insert(from, place);
        Ok(())
    }

    fn create(&self, place: &InnerPath) -> io::Result<File> {
        let path = place.under(self.folder);
        fs::create_dir_all(path.parent().unwrap_or(self.folder))?;
        File::create_new(path)
    }

    /// Copies the entries of `from` that are `wanted`, and all below them, apart from FIFOs,
    /// devices and archives.
    pub fn copy_folder(
        &mut self,
        from: &Path,
        to: &InnerPath,
        wanted: fn(&str) -> bool,
    ) -> Result<()> {
        let mut pending = vec![(from.to_owned(), to.clone(), wanted)];
        // Links may form a loop, and the archive may be inside the folder.
        let mut visited: Vec<_> = self.folder.canonicalize().into_iter().collect();
        while let Some((from, to, wanted)) = pending.pop() {
            let real = from.canonicalize().map_err(Error::io("read", &from))?;
            if visited.contains(&real) {
                continue;
            }
            visited.push(real);
            for entry in fs::read_dir(&from).map_err(Error::io("read", &from))? {
                let path = entry.map_err(Error::io("read", &from))?.path();
                let place = match path.file_name().and_then(|name| name.to_str()) {
                    Some(name) if wanted(name) => InnerPath(format!("{}/{name}", to.0)),
                    _ => continue,
                };
                if path.is_file() {
                    self.copy_file(path, place)?;
                } else if path.is_dir() && !is_archive(&path) {
                    pending.push((path, place, |_| true));
                }
            }
        }
        Ok(())
    }
}

/// Returns a short name of harmless characters that looks like the last part of `path`.
fn safe_name(path: &str) -> String {
    let last = path.rsplit('/').next().unwrap_or_default();
    let last = last.trim_matches(['.', '[', ']']);
    if last.is_empty() {
        return "file".into();
    }
    let harmless = |letter: char| {
        if letter.is_ascii_alphanumeric() || ".+-".contains(letter) {
            letter
        } else {
            '_'
        }
    };
    last.chars().take(MAX_NAME_BYTES).map(harmless).collect()
}
