//! Lists the plugins that are installed, and chooses among them.

use crate::built_in::built_ins;
use crate::error::Error;
use crate::folders::{Folder, FolderKind, search_path};
use crate::library::{self, Loaded};
use crate::manifest::Manifest;
use ptframe_sdk::driver::Plugin;
use std::path::{Path, PathBuf};

use std::{fs, io};

pub enum FoundAt {
    /// A manifest, and the kind of folder in which the search found it.
    File(PathBuf, Option<FolderKind>),
    BuiltIn(Plugin),
}

/// A plugin that has not been opened.
pub struct Found {
    /// For a manifest that cannot be used, the stem of its file's name.
    pub name: String,
    pub origin: FoundAt,
    /// The error says what is wrong with it.
    pub manifest: Result<Manifest, String>,
}

impl Found {
    pub(crate) fn in_manifest(path: &Path, folder: Option<FolderKind>) -> Found {
        let manifest = Manifest::read(path);
        let stem = |_| {
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let name = manifest
            .as_ref()
            .map_or_else(stem, |manifest| manifest.name.clone());
        Found {
            name,
            origin: FoundAt::File(path.into(), folder),
            manifest,
        }
    }

    fn built_in(plugin: Plugin) -> Found {
        let manifest = Manifest::of(plugin, PathBuf::new());
        Found {
            name: manifest.name.clone(),
            origin: FoundAt::BuiltIn(plugin),
            manifest: Ok(manifest),
        }
    }

    /// Why its manifest cannot be used.
    pub fn problem(&self) -> Option<Error> {
        let (FoundAt::File(path, _), Err(why)) = (&self.origin, &self.manifest) else {
            return None;
        };
        Some(Error::Manifest {
            path: path.clone(),
            why: why.clone(),
        })
    }

    pub(crate) fn load(&self) -> Result<Loaded, Error> {
        let path = match &self.origin {
            FoundAt::BuiltIn(plugin) => {
                return Ok(Loaded {
                    plugin: *plugin,
                    library: None,
                    has_layout: false,
                });
            }
            FoundAt::File(path, _) => path,
        };
        let unusable = |why: String| Error::Manifest {
            path: path.clone(),
            why,
        };
        let manifest = self
            .manifest
            .as_ref()
            .map_err(|why| unusable(why.clone()))?;
        let loaded = library::load(&manifest.library)?;
        manifest.describes(loaded.plugin).map_err(unusable)?;
        Ok(loaded)
    }
}

pub struct Plugins {
    /// In the order of the search. Of several with one name, the first shadows the others.
    pub found: Vec<Found>,
    pub folders: Vec<Folder>,
    skipped_folders: Vec<String>,
}

impl Plugins {
    pub(crate) fn search() -> Plugins {
        let (folders, mut skipped_folders) = search_path();
        let mut found = Vec::new();
        for folder in &folders {
            match manifests_in(&folder.path) {
                Ok(paths) => found.extend(
                    paths
                        .iter()
                        .map(|path| Found::in_manifest(path, Some(folder.kind))),
                ),
                // The usual folders need not exist, nor be this user's to read.
                Err(_) if folder.kind != FolderKind::Variable && !folder.path.is_dir() => {}
                Err(error) => skipped_folders.push(format!(
                    "cannot look for plugins in {}: {error}",
                    folder.path.display()
                )),
            }
        }
        found.extend(built_ins().into_iter().map(Found::built_in));
        Plugins {
            found,
            folders,
            skipped_folders,
        }
    }

    /// A broken manifest is returned too: the user who put it there does not want the plugin that it shadows.
    pub fn named(&self, name: &str) -> Option<&Found> {
        self.found.iter().find(|found| found.name == name)
    }

    pub fn for_type(&self, kind: u32) -> Option<&Found> {
        let decodes = |found: &Found| {
            found
                .manifest
                .as_ref()
                .is_ok_and(|it| it.auxtrace_types.contains(&kind))
        };
        let candidates = self.found.iter().filter(|found| decodes(found));
        let mut in_effect = candidates.filter_map(|found| self.named(&found.name));
        in_effect.find(|found| decodes(found) || found.manifest.is_err())
    }

    pub fn warnings(&self) -> Vec<String> {
        let broken = self
            .found
            .iter()
            .filter_map(Found::problem)
            .map(|problem| problem.to_string());
        self.skipped_folders.iter().cloned().chain(broken).collect()
    }
}

/// Sorted, and without hidden files, which editors leave.
fn manifests_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        if name.ends_with(".toml") && !name.starts_with('.') {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
