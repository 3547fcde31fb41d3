//! What to decode, and with which plugin.

use super::files::FileArguments;
use crate::inputs;
use crate::messages::tell_note;
use anyhow::{Result, bail};
use ptframe::{BinaryCache, NoteKind, Trace};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Input")]
pub struct SourceArguments {
    /// A perf.data file or folder, an archive, an Arm snapshot folder, or - for standard input.
    /// Counts, reports, flame graphs, coverage and profiles add up several [default: perf.data]
    #[arg(value_name = "PATH", group = "what")]
    paths: Vec<PathBuf>,
    /// The same as PATH
    #[arg(short, long, value_name = "PATH", group = "what")]
    input: Vec<PathBuf>,
    /// Use the recording that is built in; --plugin chooses its format
    #[arg(long, group = "what")]
    pub demo: bool,
    /// A file of trace without perf's records; needs --plugin, and --image for the code. Repeat
    /// it for each CPU that has a file of its own
    #[arg(long, value_name = "TRACE", group = "what", requires = "plugin")]
    pub raw: Vec<PathBuf>,
    /// The decoder [default: the one for the recording's trace]
    #[arg(long, value_name = "NAME|PATH")]
    pub plugin: Option<String>,
    /// A setting of the plugin; `ptframe plugins` lists them
    #[arg(long = "option", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub options: Vec<(String, String)>,
    /// One buffer of an Arm snapshot [default: all]
    #[arg(long, value_name = "NAME")]
    pub buffer: Option<String>,
    /// Whether a command without samples was given `--itrace=T`.
    #[arg(skip)]
    pub trusts_timestamps: bool,
    /// Accepted for perf's sake: ptframe does not check who owns a file
    #[arg(short, long)]
    force: bool,
    /// Whether this follows another recording, for which the notes that hold for all were told.
    #[arg(skip)]
    is_later: bool,
    /// What it shares with the other recordings, if it is one of several.
    #[arg(skip)]
    cache: Option<BinaryCache>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.trim().into()))
}

impl SourceArguments {
    /// The path of the recording, or of the first if several are named.
    pub fn path(&self) -> &Path {
        self.named()
            .next()
            .map_or(Path::new("perf.data"), PathBuf::as_path)
    }

    fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().chain(&self.input).chain(self.raw.first())
    }

    /// The same arguments once for each recording that they name.
    pub fn each(&self) -> Vec<SourceArguments> {
        if self.named().count() < 2 {
            return vec![self.clone()];
        }
        let cache = BinaryCache::default();
        // A copy of thousands of paths for each would take quadratic time.
        let rest = self.with_paths(Vec::new());
        let only = |(index, path): (usize, &PathBuf)| Self {
            paths: vec![path.clone()],
            is_later: index != 0,
            cache: Some(cache.clone()),
            ..rest.clone()
        };
        self.named().enumerate().map(only).collect()
    }

    /// The same arguments for other recordings.
    pub fn with_paths(&self, paths: Vec<PathBuf>) -> SourceArguments {
        SourceArguments {
            paths,
            input: Vec::new(),
            ..self.clone()
        }
    }

    /// Whether they name no recording.
    pub fn is_default(&self) -> bool {
        self.named().next().is_none() && !self.demo
    }

    /// Whether it has come from [`Self::each`], with others.
    pub fn is_one_of_several(&self) -> bool {
        self.cache.is_some()
    }

    /// Opens the recording, and tells what was noticed. That it is damaged is left to the caller,
    /// who tells it last.
    pub fn open(&self, files: &FileArguments, jobs: Option<NonZeroUsize>) -> Result<Trace> {
        if let Some(second) = self.named().nth(1) {
            bail!(
                "this command reads one recording, but {} follows {}",
                second.display(),
                self.path().display()
            );
        }
        let mut options = files.to_options()?;
        options.plugin = self.plugin.clone();
        options.plugin_options = self.options.clone();
        options.raw = !self.raw.is_empty();
        options.more_raw_files = self.raw.iter().skip(1).cloned().collect();
        options.buffer = self.buffer.clone();
        options.jobs = jobs;
        options.binary_cache = self.cache.clone();
        options.trust_timestamps = self.trusts_timestamps;
        let opened = if self.demo {
            Trace::demo(&options)
        } else {
            Trace::open(self.path(), &options)
        };
        let trace = opened.inspect_err(|error| error.notes().iter().for_each(tell_note))?;
        for note in trace.notes() {
            match note.kind {
                NoteKind::Damage => {}
                NoteKind::PluginSearch if self.is_later => {}
                _ => tell_note(note),
            }
        }
        inputs::note_trace(&trace);
        crate::fatal::note_plugin(trace.plugin());
        Ok(trace)
    }
}
