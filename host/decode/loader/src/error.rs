//! Why there is no plugin, and what to do about it.

use ptframe_formats::{FORMATS, TraceFormat, trace_type_name};
use std::path::PathBuf;

/// Why a plugin cannot be loaded. Each message is one line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A shared library cannot be loaded, or is no plugin.
    #[error("{} is not a usable plugin: {why}", path.display())]
    Library { path: PathBuf, why: String },
    /// A manifest cannot be read, or does not describe its library.
    #[error("{} is not a usable plugin manifest: {why}", path.display())]
    Manifest { path: PathBuf, why: String },
    /// No plugin has this name.
    #[error("there is no plugin named {name}; {}", hint_for_name(name))]
    NoSuchName { name: String },
    /// No plugin decodes this AUXTRACE type.
    #[error(
        "no plugin decodes this recording's trace, which is {}; {}",
        trace_type_name(*.0),
        hint_for_type(*.0)
    )]
    NoneForType(u32),
}

fn hint_for_type(auxtrace_type: u32) -> String {
    match TraceFormat::of(Some(auxtrace_type)).plugin {
        Some(plugin) => hint_for_name(plugin),
        None => "ptframe has no decoder of its own for that: install a plugin that has, or give \
            one with --plugin"
            .into(),
    }
}

fn hint_for_name(name: &str) -> String {
    if FORMATS.iter().any(|format| format.plugin == Some(name)) {
        format!("install the package ptframe-plugin-{name}")
    } else {
        "`ptframe plugins` lists those that there are".into()
    }
}
