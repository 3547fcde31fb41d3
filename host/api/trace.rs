//! An open recording. Each of its results has a module, which adds the method for it.

use crate::error::Result;
use crate::note::Note;
use ptframe_engine::{LevelNames, Recording};
use ptframe_inputs::Inputs;
use ptframe_loader::Loader;
use ptframe_sdk::driver::Plugin;
use std::fmt;
use std::path::PathBuf;

/// An open recording, with the machines, threads and code that it ran through.
///
/// It owns all that it needs, and is `Send` and `Sync`. Binaries are opened when a decode first
/// needs them, and stay open until the trace is dropped.
pub struct Trace {
    pub(crate) name: String,
    pub(crate) recording: Recording,
    /// `None` if the recording holds no trace. An error waits here until something is decoded.
    pub(crate) plugin: Result<Option<Plugin>>,
    /// What it was opened from: the options, with what an archive or a snapshot has added.
    pub(crate) inputs: Inputs,
    pub(crate) loader: Loader,
    pub(crate) is_archive: bool,
    /// Whether the options named the plugin.
    pub(crate) plugin_is_chosen: bool,
    pub(crate) jobs: usize,
    pub(crate) trusts_timestamps: bool,
    /// The files that the options, an archive or a snapshot name.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) notes: Vec<Note>,
}

impl Trace {
    /// The path that it was opened with, or `demo`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What was noticed while it was opened.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The name of the plugin that decodes it, if it holds trace and there is one.
    pub fn plugin(&self) -> Option<String> {
        let plugin = (*self.plugin.as_ref().ok()?)?;
        Some(plugin.info().name.to_text().into())
    }

    /// The number and the name of each privilege level of its machine, such as `EL1` or `S`.
    pub fn levels(&self) -> Vec<(u8, String)> {
        let names = LevelNames::of(self.plugin.clone().ok().flatten());
        names
            .iter()
            .map(|(level, name)| (level, name.into()))
            .collect()
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Trace")
            .field("path", &self.inputs.path)
            .field("plugin", &self.plugin())
            .finish_non_exhaustive()
    }
}
