//! What to decode, and with which plugin.

use super::FileArguments;
use crate::demo::{self, DEMOS};
use anyhow::{Context, Result, bail};
use memmap2::Mmap;
use ptframe_engine::{RawTrace, Recording, Source};
use ptframe_perf_data::PerfData;
use ptframe_sdk::driver::Plugin;
use ptframe_session::{Options, Session};
use ptframe_snapshot::Snapshot;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The plugin for Arm snapshot folders.
const SNAPSHOT_PLUGIN: &str = "cs-etm";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Input")]
pub struct SourceArguments {
    /// A perf.data file or folder, an Arm snapshot folder, or - for standard input [default: perf.data]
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

pub struct Opened {
    pub recording: Recording,
    /// `None` if the recording holds no trace.
    pub plugin: Option<Plugin>,
}

impl SourceArguments {
    pub fn path(&self) -> &Path {
        self.named().next().map_or(Path::new("perf.data"), PathBuf::as_path)
    }

    fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().chain(&self.input).chain(&self.raw)
    }

    /// The same arguments once for each recording that they name.
    pub fn each(&self) -> Vec<SourceArguments> {
        if self.named().count() < 2 {
            return vec![self.clone()];
        }
        self.named().map(|path| Self { paths: vec![path.clone()], input: Vec::new(), ..self.clone() }).collect()
    }

    pub fn open(&self, files: &FileArguments) -> Result<Opened> {
        if let Some(second) = self.named().nth(1) {
            bail!("this command reads one recording, but {} follows {}", second.display(), self.path().display());
        }
        let chosen = self.plugin.as_deref().map(ptframe_loader::by_name_or_path).transpose()?;
        let (path, options) = (self.path(), files.session_options()?);
        let is_snapshot = self.raw.is_none() && !self.demo && Snapshot::is_snapshot(path);
        if self.buffer.is_some() && !is_snapshot {
            bail!("--buffer applies to Arm snapshot folders, and {} is not one", path.display());
        }
        let opened = if self.demo {
            open_demo(chosen, options)?
        } else if self.raw.is_some() {
            let trace = RawFile::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            let session = Session::from_images(Vec::new(), options);
            Opened { recording: Recording { source: Source::Raw(Box::new(trace)), session }, plugin: chosen }
        } else if is_snapshot {
            open_snapshot(path, self.buffer.as_deref(), chosen, options)?
        } else {
            let data =
                if path == Path::new("-") { PerfData::from_reader(io::stdin().lock()) } else { PerfData::open(path) };
            open_perf_data(data.with_context(|| path.display().to_string())?, chosen, options)?
        };
        opened.plugin.iter().try_for_each(|plugin| self.check_options(plugin))?;
        Ok(opened)
    }

    fn check_options(&self, plugin: &Plugin) -> Result<()> {
        let info = plugin.info();
        let keys: Vec<_> = info.options.iter().map(|option| option.key.to_text()).collect();
        match self.options.iter().find(|(key, _)| !keys.iter().any(|known| known == key)) {
            Some((key, _)) if keys.is_empty() => {
                bail!("the {} plugin has no option `{key}`, nor any other", info.name.to_text())
            }
            Some((key, _)) => {
                bail!("the {} plugin has no option `{key}`; it has {}", info.name.to_text(), keys.join(", "))
            }
            None => Ok(()),
        }
    }
}

fn open_demo(chosen: Option<Plugin>, mut options: Options) -> Result<Opened> {
    let name = chosen.map_or(DEMOS[0].plugin.into(), |plugin| plugin.info().name.to_text());
    let Some(demo) = DEMOS.iter().find(|demo| demo.plugin == name) else {
        bail!("there is no demo for the {name} plugin")
    };
    options.finder.memory_files.push((demo::PROGRAM_NAME.into(), demo.program));
    open_perf_data(PerfData::from_static(demo.recording)?, chosen, options)
}

fn open_perf_data(data: PerfData, chosen: Option<Plugin>, options: Options) -> Result<Opened> {
    data.warnings().iter().for_each(|warning| crate::tell("warning", &warning.to_string()));
    let plugin = match (data.auxtrace_info().map(|info| info.kind), chosen) {
        (Some(kind), Some(plugin)) if !plugin.info().auxtrace_types.contains(&kind) => {
            bail!(
                "the {} plugin does not decode this recording's trace, which has AUXTRACE type {kind}",
                plugin.info().name.to_text()
            )
        }
        (Some(kind), _) => Some(chosen.map_or_else(|| ptframe_loader::for_auxtrace_type(kind), Ok)?),
        (None, _) if !data.aux_buffers().is_empty() => {
            bail!("the recording holds trace, but no AUXTRACE_INFO record that says which kind")
        }
        (None, _) => None,
    };
    let session = Session::from_perf_data(&data, options)?;
    Ok(Opened { recording: Recording { source: Source::Perf(Box::new(data)), session }, plugin })
}

fn open_snapshot(folder: &Path, buffer: Option<&str>, chosen: Option<Plugin>, options: Options) -> Result<Opened> {
    let snapshot = Snapshot::open(folder, buffer)?;
    snapshot.notes.iter().for_each(|note| crate::tell("note", note));
    let plugin = chosen.map_or_else(|| ptframe_loader::by_name_or_path(SNAPSHOT_PLUGIN), Ok)?;
    let session = Session::from_images(snapshot.images.clone(), options);
    Ok(Opened {
        recording: Recording { source: Source::Raw(Box::new(SnapshotTrace(snapshot))), session },
        plugin: Some(plugin),
    })
}

struct SnapshotTrace(Snapshot);

impl RawTrace for SnapshotTrace {
    fn buffers(&self) -> Vec<&[u8]> {
        self.0.buffers.iter().map(|buffer| buffer.bytes()).collect()
    }

    fn properties(&self) -> &[(String, String)] {
        &self.0.properties
    }
}

struct RawFile(Mmap);

impl RawFile {
    fn open(path: &Path) -> io::Result<RawFile> {
        let spooled = |mut stream: Box<dyn Read>| {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut stream, &mut file).map(|_| file)
        };
        let file = match (path != Path::new("-")).then(|| File::open(path)).transpose()? {
            Some(file) if file.metadata()?.is_file() => file,
            Some(stream) => spooled(Box::new(stream))?,
            None => spooled(Box::new(io::stdin()))?,
        };
        // SAFETY: the map is read-only. As with every mapped input, the user must not change the file meanwhile.
        unsafe { Mmap::map(&file) }.map(RawFile)
    }
}

impl RawTrace for RawFile {
    fn buffers(&self) -> Vec<&[u8]> {
        vec![&self.0]
    }
}
