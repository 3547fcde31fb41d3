//! Lists the plugins that are installed, and chooses among them.

use crate::built_in::built_ins;
use crate::error::Error;
use crate::folders::{Folder, FolderKind, search_path};
use crate::library::{self, Loaded};
use crate::manifest::Manifest;
use ptframe_sdk::driver::Plugin;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Where a plugin comes from.
pub enum FoundAt {
    /// A manifest, and the kind of folder in which the search found it.
    File(PathBuf, Option<FolderKind>),
    /// The program itself.
    BuiltIn(Plugin),
}

/// A plugin that has not been opened.
pub struct Found {
    /// The plugin's name, or for a manifest that cannot be used, the stem of its file's name.
    pub name: String,
    /// Where it comes from.
    pub origin: FoundAt,
    /// Its description, or what is wrong with that.
    pub manifest: Result<Manifest, String>,
}

impl Found {
    pub(crate) fn in_manifest(path: &Path, folder: Option<FolderKind>) -> Found {
        let manifest = Manifest::read(path);
        let name = match &manifest {
            Ok(manifest) => manifest.name.clone(),
            Err(_) => path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        };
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

    fn decodes(&self, auxtrace_type: u32) -> bool {
        self.manifest
            .as_ref()
            .is_ok_and(|manifest| manifest.auxtrace_types.contains(&auxtrace_type))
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

    /// Opens the library, and checks that it is the one that the manifest describes.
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

/// The result of a search for plugins.
pub struct Plugins {
    /// In the order of the search. Of several with one name, the first shadows the others.
    pub found: Vec<Found>,
    /// The folders that were searched, in order.
    pub folders: Vec<Folder>,
    /// A warning for each folder that could not be searched.
    skipped_folders: Vec<String>,
}

impl Plugins {
    pub(crate) fn search() -> Plugins {
        let (folders, mut skipped_folders) = search_path();
        let mut found = Vec::new();
        for folder in &folders {
            match manifests_in(&folder.path) {
                Ok(paths) => {
                    for path in paths {
                        found.push(Found::in_manifest(&path, Some(folder.kind)));
                    }
                }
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

    /// Returns the first plugin of this name, even if its manifest is broken: the user who put that
    /// there does not want the plugin that it shadows.
    pub fn named(&self, name: &str) -> Option<&Found> {
        self.found.iter().find(|found| found.name == name)
    }

    /// Returns the first plugin that decodes an AUXTRACE type and is not shadowed.
    pub fn for_type(&self, kind: u32) -> Option<&Found> {
        for candidate in self.found.iter().filter(|found| found.decodes(kind)) {
            // Another plugin of the same name may shadow it, and need not decode the same types.
            let in_effect = self.named(&candidate.name)?;
            if in_effect.decodes(kind) || in_effect.manifest.is_err() {
                return Some(in_effect);
            }
        }
        None
    }

    /// Returns a line for each folder and each manifest that could not be used.
    pub fn warnings(&self) -> Vec<String> {
        let broken = self
            .found
            .iter()
            .filter_map(Found::problem)
            .map(|problem| problem.to_string());
        self.skipped_folders.iter().cloned().chain(broken).collect()
    }
}

/// Returns the paths of a folder's manifests, sorted. Hidden files, which editors leave, do not
/// count.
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
