//! Finds, loads and checks decoder plugins.

mod library;

use ptframe_sdk::driver::Plugin;
use std::path::{Path, PathBuf};

/// A plugin that is linked into the program, registered with `inventory::submit!`.
pub struct BuiltIn(pub fn() -> Plugin);

inventory::collect!(BuiltIn);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a usable plugin: {why}", path.display())]
    Library { path: PathBuf, why: String },
    #[error("there is no plugin named {0}; `ptframe plugins` lists them")]
    NoSuchName(String),
    #[error("no plugin decodes this recording's trace, which has AUXTRACE type {0}")]
    NoneForType(u32),
}

/// Sorted by name.
pub fn built_ins() -> Vec<Plugin> {
    let mut plugins: Vec<Plugin> = inventory::iter::<BuiltIn>().map(|built_in| built_in.0()).collect();
    plugins.sort_by_key(|plugin| plugin.info().name.get_all());
    plugins
}

/// The plugin that `--plugin` names: a library if it has a slash or ends in `.so`, and otherwise a name.
pub fn by_name_or_path(choice: &str) -> Result<Plugin, Error> {
    if choice.contains('/') || choice.ends_with(".so") {
        return library::load(Path::new(choice)).map_err(|why| Error::Library { path: choice.into(), why });
    }
    let named = built_ins().into_iter().find(|plugin| *plugin.info().name == *choice.as_bytes());
    named.ok_or_else(|| Error::NoSuchName(choice.into()))
}

pub fn for_auxtrace_type(kind: u32) -> Result<Plugin, Error> {
    built_ins().into_iter().find(|plugin| plugin.info().auxtrace_types.contains(&kind)).ok_or(Error::NoneForType(kind))
}
