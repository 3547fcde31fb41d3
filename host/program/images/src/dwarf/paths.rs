//! The paths of source files.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use gimli::{Reader as _, UnitRef};
use rustc_hash::FxHashMap;

use super::Reader;
use super::position::SourceLine;

/// Holds each path once, in one spelling.
#[derive(Default)]
pub(super) struct Paths(FxHashMap<Box<str>, Arc<str>>);

impl Paths {
    /// The path without `.` and `..`. Units that were compiled in different folders spell the path
    /// of one header differently.
    pub fn get(&mut self, spelled: &str) -> Arc<str> {
        if let Some(path) = self.0.get(spelled) {
            return path.clone();
        }
        let mut plain = PathBuf::new();
        for part in Path::new(spelled).components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
                _ => plain.push(part),
            }
        }
        let path: Arc<str> = plain.to_string_lossy().into();
        self.0.insert(spelled.into(), path.clone());
        path
    }

    /// The spellings of a path that have `..`. After a symbolic link, that leads elsewhere.
    pub fn spellings(&self, path: &str) -> Vec<String> {
        let known = self.0.iter().filter(|(_, plain)| &***plain == path);
        let mut spellings: Vec<String> = known.map(|(spelled, _)| spelled.to_string()).collect();
        spellings.retain(|spelled| spelled.contains("/../"));
        spellings.sort();
        spellings
    }

    /// The line of a location, unless that is line 0.
    pub fn line(&mut self, location: Option<addr2line::Location>) -> Option<SourceLine> {
        let location = location?;
        Some(SourceLine {
            line: location.line?,
            file: self.get(location.file?),
        })
    }
}

/// The path of the file with this index in a unit's line table.
pub(super) fn path_of_file(unit: UnitRef<Reader>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let mut parts = Vec::from_iter(unit.comp_dir.clone());
    // Folder 0 is the one in which the unit was compiled.
    if file.directory_index() != 0 {
        parts.push(unit.attr_string(file.directory(header)?).ok()?);
    }
    parts.push(unit.attr_string(file.path_name()).ok()?);
    let mut path = PathBuf::new();
    for part in parts {
        path.push(&*part.to_string_lossy().ok()?);
    }
    Some(path.to_string_lossy().into())
}
