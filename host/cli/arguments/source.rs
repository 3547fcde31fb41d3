//! What to decode, and with which plugin.

use super::opened::plain_inputs;
use super::{FileArguments, Opened};
use anyhow::{Result, bail};
use ptframe_archive::Kind;
use ptframe_sdk::driver::Plugin;
use ptframe_snapshot::Snapshot;
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Input")]
pub struct SourceArguments {
    /// A perf.data file or folder, an archive, an Arm snapshot folder, or - for standard input [default: perf.data]
    #[arg(value_name = "PATH", group = "what")]
    paths: Vec<PathBuf>,
    /// The same as PATH
    #[arg(short, long, value_name = "PATH", group = "what")]
    input: Vec<PathBuf>,
    /// Use the recording that is built in; --plugin chooses its format
    #[arg(long, group = "what")]
    pub demo: bool,
    /// A file of trace without perf's records; needs --plugin, and --image for the code
    #[arg(long, value_name = "TRACE", group = "what", requires = "plugin")]
    pub raw: Option<PathBuf>,
    /// The decoder [default: the one for the recording's trace]
    #[arg(long, value_name = "NAME|PATH")]
    pub plugin: Option<String>,
    /// A setting of the plugin; `ptframe plugins` lists them
    #[arg(long = "option", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub options: Vec<(String, String)>,
    /// One buffer of an Arm snapshot [default: all]
    #[arg(long, value_name = "NAME")]
    pub buffer: Option<String>,
    /// Accepted for perf's sake: ptframe does not check who owns a file
    #[arg(short, long)]
    force: bool,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.trim().into()))
}

impl SourceArguments {
    pub fn path(&self) -> &Path {
        self.named()
            .next()
            .map_or(Path::new("perf.data"), PathBuf::as_path)
    }

    fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().chain(&self.input).chain(&self.raw)
    }

    /// The same arguments once for each recording that they name.
    pub fn each(&self) -> Vec<SourceArguments> {
        if self.named().count() < 2 {
            return vec![self.clone()];
        }
        self.named()
            .map(|path| Self {
                paths: vec![path.clone()],
                input: Vec::new(),
                ..self.clone()
            })
            .collect()
    }

    pub fn open(&self, files: &FileArguments) -> Result<Opened> {
        self.open_quietly(files).inspect(Opened::tell_damage)
    }

    /// Leaves it to the caller to say that the recording is damaged.
    pub fn open_quietly(&self, files: &FileArguments) -> Result<Opened> {
        let (mut opened, chosen) = self.read(files)?;
        opened.plugin =
            tell_passed_over(opened.choose_plugin(chosen)).inspect_err(|_| opened.tell_damage())?;
        check_options(&opened)?;
        Ok(opened)
    }

    /// The same for commands that can do without a plugin for the trace, unless the user named one.
    pub fn open_leniently(&self, files: &FileArguments) -> Result<Opened> {
        let (mut opened, chosen) = self.read(files)?;
        opened.plugin = opened
            .choose_plugin(chosen)
            .or_else(|error| chosen.map_or(Ok(None), |_| Err(error)))?;
        check_options(&opened)?;
        Ok(opened)
    }

    /// The recording, and the plugin that the user named.
    fn read(&self, files: &FileArguments) -> Result<(Opened, Option<Plugin>)> {
        if let Some(second) = self.named().nth(1) {
            bail!(
                "this command reads one recording, but {} follows {}",
                second.display(),
                self.path().display()
            );
        }
        let chosen = self
            .plugin
            .as_deref()
            .map(|choice| Ok(ptframe_loader::by_name_or_path(choice)?));
        let chosen = chosen.map(tell_passed_over).transpose()?;
        let path = self.path();
        let mut inputs = plain_inputs(path, files.session_options()?);
        (inputs.buffer, inputs.plugin_options) = (self.buffer.clone(), self.options.clone());
        inputs.guest_recording = files.guest_recording()?;
        let may_be_folder = self.raw.is_none() && !self.demo;
        let is_archive = may_be_folder && ptframe_archive::is_archive(path);
        if is_archive {
            inputs.add_archive(path)?;
            crate::inputs::note(ptframe_archive::fixed_files(path));
        } else if self.raw.is_some() {
            inputs.kind = Kind::Raw;
        } else if may_be_folder && Snapshot::is_snapshot(path) {
            inputs.kind = Kind::Snapshot;
        }
        if self.buffer.is_some() && inputs.kind != Kind::Snapshot {
            bail!(
                "--buffer applies to Arm snapshot folders, and {} is not one",
                path.display()
            );
        }
        crate::inputs::note(inputs.files());
        let opened = if self.demo {
            Opened::of_demo(inputs, chosen)
        } else {
            Opened::read(inputs, is_archive)
        };
        Ok((opened?, chosen))
    }
}

/// Says, once, what the search for a plugin passed over, unless the error is about to.
fn tell_passed_over<T>(choice: Result<T>) -> Result<T> {
    static TOLD: std::sync::Once = std::sync::Once::new();
    let error = choice.as_ref().err().map(ToString::to_string);
    let mut warnings = ptframe_loader::warnings();
    warnings.retain(|warning| Some(warning) != error.as_ref());
    TOLD.call_once(|| {
        warnings
            .iter()
            .for_each(|warning| crate::tell("warning", warning))
    });
    choice
}

fn check_options(opened: &Opened) -> Result<()> {
    let Some(info) = opened.plugin.map(|plugin| plugin.info()) else {
        return Ok(());
    };
    let keys: Vec<_> = info
        .options
        .iter()
        .map(|option| option.key.to_text())
        .collect();
    match opened
        .inputs
        .plugin_options
        .iter()
        .find(|(key, _)| !keys.iter().any(|known| known == key))
    {
        Some((key, _)) if keys.is_empty() => {
            bail!(
                "the {} plugin has no option `{key}`, nor any other",
                info.name.to_text()
            )
        }
        Some((key, _)) => {
            bail!(
                "the {} plugin has no option `{key}`; it has {}",
                info.name.to_text(),
                keys.join(", ")
            )
        }
        None => Ok(()),
    }
}
