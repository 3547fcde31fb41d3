//! Opens a recording of any kind, and finds its plugin.

use crate::demo::{self, DEMOS};
use anyhow::{Context, Result, bail};
use memmap2::Mmap;
use ptframe_archive::{Inputs, Kind};
use ptframe_engine::{PluginInput, RawTrace, Recording, Source};
use ptframe_perf_data::PerfData;
use ptframe_sdk::driver::Plugin;
use ptframe_session::{GuestData, Options, Session};
use ptframe_snapshot::Snapshot;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

/// The plugin for Arm snapshot folders.
const SNAPSHOT_PLUGIN: &str = "cs-etm";
const NO_TSC_OFFSET: &str = "the trace does not tell the guest's TSC offset, so it is taken to be 0; if the guest's \
    threads are wrong, pass --guest-data FILE,PID,OFFSET";

pub struct Opened {
    pub recording: Recording,
    /// `None` if the recording holds no trace.
    pub plugin: Option<Plugin>,
    /// What it was opened from: the command line, with what an archive or a snapshot adds.
    pub inputs: Inputs,
}

pub(super) fn plain_inputs(path: &Path, session: Options) -> Inputs {
    Inputs {
        kind: Kind::Perf,
        path: path.into(),
        buffer: None,
        plugin_name: None,
        plugin_options: Vec::new(),
        guest_recording: None,
        session,
    }
}

impl Opened {
    /// With nothing but what the archive holds, and without a plugin.
    pub fn of_archive(folder: &Path) -> Result<Opened> {
        let mut inputs = plain_inputs(folder, Options::default());
        inputs.add_archive(folder)?;
        Self::read(inputs, true)
    }

    pub(super) fn of_demo(mut inputs: Inputs, chosen: Option<Plugin>) -> Result<Opened> {
        let name = chosen.map_or(DEMOS[0].plugin.into(), |plugin| {
            plugin.info().name.to_text()
        });
        let Some(demo) = DEMOS.iter().find(|demo| demo.plugin == name) else {
            bail!("there is no demo for the {name} plugin")
        };
        inputs.path = "-".into();
        inputs
            .session
            .finder
            .memory_files
            .push((demo::PROGRAM_NAME.into(), demo.program));
        Self::of_perf_data(PerfData::from_static(demo.recording)?, inputs)
    }

    /// Leaves the plugin to [`Self::choose_plugin`].
    pub(super) fn read(mut inputs: Inputs, is_archived: bool) -> Result<Opened> {
        let path = inputs.path.clone();
        // The user did not name an archive's members, so they must not be FIFOs or devices.
        let check = |path: &Path| match path.metadata() {
            Ok(found) if is_archived && !found.is_file() && !found.is_dir() => {
                bail!("{} is not a regular file", path.display())
            }
            _ => Ok(()),
        };
        check(&path)?;
        if let Some(guest) = &inputs.guest_recording {
            check(&guest.path)?;
            let data = PerfData::open(&guest.path)
                .with_context(|| format!("--guest-data: {}", guest.path.display()))?;
            let (pid, tsc_offset, tsc_scale) =
                (guest.pid, guest.tsc_offset.unwrap_or(0), guest.tsc_scale);
            inputs.session.guest_data = Some(GuestData {
                data: Arc::new(data),
                pid,
                tsc_offset,
                tsc_scale,
            });
        }
        let trace: Box<dyn RawTrace> = match inputs.kind {
            Kind::Perf => {
                let data = if path == Path::new("-") {
                    PerfData::from_reader(io::stdin().lock())
                } else {
                    PerfData::open(&path)
                };
                return Self::of_perf_data(
                    data.with_context(|| path.display().to_string())?,
                    inputs,
                );
            }
            Kind::Raw => Box::new(
                RawFile::open(&path).with_context(|| format!("cannot read {}", path.display()))?,
            ),
            Kind::Snapshot => {
                let mut snapshot = Snapshot::open(&path, inputs.buffer.as_deref())?;
                crate::inputs::note(&snapshot.files);
                // An archive lists the memory dumps itself, wherever the snapshot had them.
                if !is_archived {
                    snapshot
                        .notes
                        .iter()
                        .for_each(|note| crate::tell("note", note));
                    inputs.session.images.splice(..0, snapshot.images.drain(..));
                }
                Box::new(SnapshotTrace(snapshot))
            }
        };
        let session = Session::from_images(Vec::new(), inputs.session.clone());
        Ok(Opened {
            recording: Recording {
                source: Source::Raw(trace),
                session,
            },
            plugin: None,
            inputs,
        })
    }

    fn of_perf_data(data: PerfData, mut inputs: Inputs) -> Result<Opened> {
        let lacks_offset = inputs
            .guest_recording
            .as_ref()
            .is_some_and(|guest| guest.tsc_offset.is_none());
        let waiting = inputs.session.guest_data.take_if(|_| lacks_offset);
        let session = Session::from_perf_data(&data, inputs.session.clone())?;
        let mut opened = Opened {
            recording: Recording {
                source: Source::Perf(Box::new(data)),
                session,
            },
            plugin: None,
            inputs,
        };
        if let Some((guest, data)) = waiting.zip(opened.recording.perf_data()) {
            let found = super::guest_clock::tsc_offset(&opened, guest.pid);
            opened.inputs.session.guest_data = Some(GuestData {
                tsc_offset: found.unwrap_or(0),
                ..guest
            });
            opened.recording.session =
                Session::from_perf_data(data, opened.inputs.session.clone())?;
            if found.is_none() {
                crate::tell("warning", NO_TSC_OFFSET);
            }
        }
        Ok(opened)
    }

    /// The user's choice, the archive's, or the one for the trace. `None` if there is no trace.
    pub fn choose_plugin(&self, chosen: Option<Plugin>) -> Result<Option<Plugin>> {
        let usual = (self.inputs.kind == Kind::Snapshot).then_some(SNAPSHOT_PLUGIN);
        let named = self
            .inputs
            .plugin_name
            .as_deref()
            .or(usual)
            .filter(|_| chosen.is_none());
        let chosen = chosen.or(named.map(ptframe_loader::by_name_or_path).transpose()?);
        let Some(data) = self.recording.perf_data() else {
            return chosen.context("a raw trace needs --plugin").map(Some);
        };
        match (data.auxtrace_info().map(|info| info.kind), chosen) {
            (Some(kind), Some(plugin)) if !plugin.info().auxtrace_types.contains(&kind) => {
                bail!(
                    "the {} plugin does not decode this recording's trace, which is {}",
                    plugin.info().name.to_text(),
                    ptframe_loader::trace_type_name(kind)
                )
            }
            (Some(kind), _) => Ok(Some(
                chosen.map_or_else(|| ptframe_loader::for_auxtrace_type(kind), Ok)?,
            )),
            (None, _) if !data.aux_buffers().is_empty() => {
                bail!("the recording holds trace, but no AUXTRACE_INFO record that says which kind")
            }
            (None, _) => Ok(None),
        }
    }

    pub fn plugin_input(&self) -> PluginInput<'_> {
        self.recording.plugin_input(&self.inputs.plugin_options)
    }

    /// For commands that end with no summary of their own.
    pub fn tell_damage(&self) {
        let warnings = self
            .recording
            .perf_data()
            .map_or(&[][..], PerfData::warnings);
        warnings
            .iter()
            .for_each(|warning| crate::tell("warning", &warning.message));
    }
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
        let file = match (path != Path::new("-"))
            .then(|| File::open(path))
            .transpose()?
        {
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
