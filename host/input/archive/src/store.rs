//! Writes an archive's files, under names that cannot lead out of it.

use crate::manifest::Inside;
use crate::{Error, FILES, Result, is_archive};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// File systems allow 255 bytes.
const LONGEST_NAME: usize = 100;

pub struct Store<'a> {
    folder: &'a Path,
    /// Where each file of this machine already is.
    stored: FxHashMap<PathBuf, Inside>,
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

    /// A place that nothing has yet, in a folder of its own, and that looks like `name`.
    pub fn new_place(&mut self, name: &str) -> Inside {
        let last = name
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_matches(['.', '[', ']']);
        let plain = |letter: char| {
            if letter.is_ascii_alphanumeric() || ".+-".contains(letter) {
                letter
            } else {
                '_'
            }
        };
        let plain: String = last.chars().take(LONGEST_NAME).map(plain).collect();
        self.numbers_used += 1;
        Inside(format!(
            "{FILES}/{}/{}",
            self.numbers_used,
            if plain.is_empty() { "file" } else { &plain }
        ))
    }

    pub fn place_of(&self, origin: &Path) -> Option<Inside> {
        self.stored.get(origin).cloned()
    }

    /// Stores the content of the file at `origin` once, however often it is added.
    pub fn add(&mut self, name: &str, origin: Option<&Path>, bytes: &[u8]) -> Result<Inside> {
        if let Some(place) = origin.and_then(|origin| self.place_of(origin)) {
            return Ok(place);
        }
        let place = self.new_place(name);
        self.add_at(place, origin, bytes)
    }

    /// The same for a file whose place matters.
    pub fn add_at(&mut self, place: Inside, origin: Option<&Path>, bytes: &[u8]) -> Result<Inside> {
        if !place.under(self.folder).exists() {
            self.write(&place, bytes)?;
        }
        self.stored
            .extend(origin.map(|origin| (origin.into(), place.clone())));
        Ok(place)
    }

    pub fn write(&self, place: &Inside, bytes: &[u8]) -> Result<()> {
        self.create(place)
            .and_then(|mut file| {
                io::Write::write_all(&mut file, bytes).and_then(|()| file.sync_data())
            })
            .map_err(Error::io("write", place.0.as_ref()))
    }

    fn create(&self, place: &Inside) -> io::Result<File> {
        let path = place.under(self.folder);
        fs::create_dir_all(path.parent().unwrap_or(self.folder))?;
        File::create_new(path)
    }

    /// Copies the entries of `from` that are `wanted`, and all below them, apart from FIFOs, devices and archives.
    pub fn copy_folder(
        &mut self,
        from: &Path,
        to: &Inside,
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
                let name = path
                    .file_name()
                    .and_then(|name| name.to_str())
                    .filter(|name| wanted(name));
                let Some(place) = name.map(|name| Inside(format!("{}/{name}", to.0))) else {
                    continue;
                };
                if path.is_file() {
                    let mut file = File::open(&path).map_err(Error::io("read", &path))?;
                    let copied = self.create(&place).and_then(|mut copy| {
                        io::copy(&mut file, &mut copy).and_then(|_| copy.sync_data())
                    });
                    copied.map_err(Error::io("write", place.0.as_ref()))?;
                    self.stored.insert(path, place);
                } else if path.is_dir() && !is_archive(&path) {
                    pending.push((path, place, |_| true));
                }
            }
        }
        Ok(())
    }
}
