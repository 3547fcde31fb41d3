//! Finds, loads and checks decoder plugins.
//!
//! Plugins are found by their manifests, so only the library that is chosen is ever opened.

mod discovery;
mod folders;
mod layout;
mod library;
mod manifest;
mod trace_types;

pub use discovery::{Found, FoundAt, Plugins, installed};
pub use folders::{Folder, FolderKind, user_folder};
pub use library::{Loaded, load as load_library};
pub use manifest::Manifest;
pub use trace_types::trace_type_name;

use ptframe_sdk::driver::Plugin;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

static FILES_READ: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A plugin that is linked into the program, registered with `inventory::submit!`.
pub struct BuiltIn(pub fn() -> Plugin);

inventory::collect!(BuiltIn);

/// Each is one line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a usable plugin: {why}", path.display())]
    Library { path: PathBuf, why: String },
    #[error("{} is not a usable plugin manifest: {why}", path.display())]
    Manifest { path: PathBuf, why: String },
    #[error(
        "there is no plugin named {name}; {}",
        trace_types::advice_for_name(name)
    )]
    NoSuchName { name: String },
    #[error("no plugin decodes this recording's trace, which is {}; {}", trace_type_name(*.0), trace_types::advice_for_type(*.0))]
    NoneForType(u32),
}

/// Sorted by name.
pub fn built_ins() -> Vec<Plugin> {
    let mut plugins: Vec<Plugin> = inventory::iter::<BuiltIn>()
        .map(|built_in| built_in.0())
        .collect();
    plugins.sort_by_key(|plugin| plugin.info().name.get_all());
    plugins
}

/// The plugin that `--plugin` names: a manifest if it ends in `.toml`, a library if it has a slash or ends in `.so`,
/// and otherwise a name.
pub fn load(choice: &str) -> Result<Loaded, Error> {
    if choice.ends_with(".toml") {
        Found::in_manifest(Path::new(choice), None).load()
    } else if choice.contains('/') || choice.ends_with(".so") {
        library::load(Path::new(choice))
    } else {
        installed()
            .named(choice)
            .ok_or_else(|| Error::NoSuchName {
                name: choice.into(),
            })?
            .load()
    }
}

/// [`load`], for callers that only decode.
pub fn by_name_or_path(choice: &str) -> Result<Plugin, Error> {
    Ok(load(choice)?.plugin)
}

/// The first plugin that decodes a type of trace.
pub fn for_auxtrace_type(kind: u32) -> Result<Plugin, Error> {
    Ok(installed()
        .for_type(kind)
        .ok_or(Error::NoneForType(kind))?
        .load()?
        .plugin)
}

/// What the search for plugins passed over, a line each, for the user. It is empty if there has been no search.
pub fn warnings() -> Vec<String> {
    discovery::searched()
        .map(Plugins::warnings)
        .unwrap_or_default()
}

/// The manifests and libraries that this process has read.
pub fn files_read() -> Vec<PathBuf> {
    FILES_READ
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
}

fn note_read(path: &Path) {
    FILES_READ
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(path.into());
}
