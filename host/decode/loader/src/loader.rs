//! Loads a plugin by its name, its path or the trace that it decodes.

use crate::discovery::{Found, FoundAt, Plugins};
use crate::error::Error;
use crate::library::{self, Loaded};
use ptframe_sdk::driver::Plugin;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

/// Searches for installed plugins when it first has to, and remembers the files that it has read.
/// A library that it loads stays loaded until the process ends.
#[derive(Default)]
pub struct Loader {
    installed: OnceLock<Plugins>,
    /// The libraries, and the manifests that were named by their paths.
    loaded_files: Mutex<Vec<PathBuf>>,
}

impl Loader {
    /// Returns the plugins that are installed or built in. The first call searches for them.
    pub fn installed(&self) -> &Plugins {
        self.installed.get_or_init(Plugins::search)
    }

    /// The plugin that `--plugin` names. That is a manifest if it ends in `.toml`, a library if it
    /// has a slash or ends in `.so`, and otherwise a name.
    pub fn load(&self, choice: &str) -> Result<Loaded, Error> {
        let loaded = if choice.ends_with(".toml") {
            self.note_file(choice.as_ref());
            Found::in_manifest(choice.as_ref(), None).load()?
        } else if choice.contains('/') || choice.ends_with(".so") {
            library::load(choice.as_ref())?
        } else {
            let Some(found) = self.installed().named(choice) else {
                return Err(Error::NoSuchName {
                    name: choice.into(),
                });
            };
            found.load()?
        };
        if let Some(library) = &loaded.library {
            self.note_file(library);
        }
        Ok(loaded)
    }

    /// The first plugin that decodes a type of trace.
    pub fn for_auxtrace_type(&self, auxtrace_type: u32) -> Result<Plugin, Error> {
        let found = self.installed().for_type(auxtrace_type);
        let loaded = found.ok_or(Error::NoneForType(auxtrace_type))?.load()?;
        if let Some(library) = &loaded.library {
            self.note_file(library);
        }
        Ok(loaded.plugin)
    }

    /// What the search passed over, a line each. It is empty if there has been no search.
    pub fn warnings(&self) -> Vec<String> {
        self.installed
            .get()
            .map(Plugins::warnings)
            .unwrap_or_default()
    }

    /// The manifests and libraries that have been read.
    pub fn files_read(&self) -> Vec<PathBuf> {
        let mut files = self
            .loaded_files
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let Some(installed) = self.installed.get() else {
            return files;
        };
        for found in &installed.found {
            if let FoundAt::File(manifest, _) = &found.origin {
                files.push(manifest.clone());
            }
        }
        files
    }

    fn note_file(&self, path: &Path) {
        self.loaded_files
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(path.into());
    }
}
