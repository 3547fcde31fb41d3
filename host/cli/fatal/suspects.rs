//! The code in this process that is not ptframe's own, and so is the first suspect in a crash.
//!
//! The address of a crash would not tell: a plugin can as well crash inside `memcpy`. Libraries are
//! found among the mappings, so one is named even if it crashes while it is being loaded.

use super::maps;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

/// The program, and the libraries that it was started with.
static OWN_LIBRARIES: OnceLock<BTreeSet<PathBuf>> = OnceLock::new();
static PLUGIN_NAME: Mutex<Option<String>> = Mutex::new(None);
static FILTER: OnceLock<Filter> = OnceLock::new();

struct Filter {
    path: PathBuf,
    /// What [`loaded_plugin`] gave before the filter's libraries were loaded too.
    plugin: Option<String>,
}

/// Notes that all the code that is loaded now is ptframe's own.
pub fn note_own_libraries() {
    OWN_LIBRARIES.get_or_init(maps::code_files);
}

/// Notes the name of the plugin that decodes the recording.
pub fn note_plugin(name: Option<String>) {
    *PLUGIN_NAME.lock().unwrap_or_else(PoisonError::into_inner) = name;
}

/// Notes a dlfilter that is about to be loaded.
pub fn note_filter(path: &Path) {
    _ = FILTER.set(Filter {
        path: path.into(),
        plugin: loaded_plugin(),
    });
}

/// Names the dlfilter, if there is one.
pub fn filter() -> Option<String> {
    Some(format!("the filter {}", FILTER.get()?.path.display()))
}

/// Names the plugin and its libraries, unless it is built in.
pub fn loaded_plugin() -> Option<String> {
    if let Some(filter) = FILTER.get() {
        return filter.plugin.clone();
    }
    let libraries: Vec<_> = maps::code_files()
        .difference(OWN_LIBRARIES.get()?)
        .map(|path| path.display().to_string())
        .collect();
    if libraries.is_empty() {
        return None;
    }
    let libraries = libraries.join(", ");
    match &*PLUGIN_NAME.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(name) => Some(format!("the plugin {name} ({libraries})")),
        None => Some(format!("the plugin {libraries}")),
    }
}
