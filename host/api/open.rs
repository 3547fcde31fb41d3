//! Opens a recording of any kind, and finds its plugin.

use crate::demo::{self, DEMOS};
use crate::error::{Error, ErrorKind, OfKind, Result};
use crate::guest_clock;
use crate::note::{Note, NoteKind};
use crate::options::Options;
use crate::raw::{RawFiles, SnapshotTrace};
use crate::trace::Trace;
use anyhow::{Context, bail};
use ptframe_engine::{RawTrace, Recording, Source};
use ptframe_formats::{SNAPSHOT_PLUGIN, trace_type_name};
use ptframe_inputs::{Inputs, Kind};
use ptframe_loader::Loader;
use ptframe_perf_data::PerfData;
use ptframe_sdk::driver::Plugin;
use ptframe_session::{GuestData, Session};
use ptframe_snapshot::Snapshot;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const NO_TSC_OFFSET: &str = "the trace does not tell the guest's TSC offset, so it is taken to be \
    0; if the guest's threads are wrong, pass --guest-data FILE,PID,OFFSET";
const NO_COUNTER_OFFSET: &str = "the guest's records cannot be placed in time, because the trace \
    shows too few of the context switches in them; its programs are decoded only where the trace \
    names their threads (cs_etm/contextid1,contextid2/), and with their last maps";

impl Trace {
    /// Opens a perf.data file or folder, an archive, an Arm snapshot folder, or with
    /// [`Options::raw`] a file of trace. The path `-` stands for standard input.
    ///
    /// This reads the records, and decodes nothing. The files are mapped, and must not be changed
    /// while the trace is open.
    ///
    /// # Errors
    /// If an option is wrong, or the recording cannot be read. If there is just no plugin for its
    /// trace, it opens and has a description, and decoding gives the error.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Trace> {
        let name = path.as_ref().display().to_string();
        Opener::new(options).open(name, |opener| opener.read_path(path.as_ref()))
    }

    /// Opens the recording that is built in: a real run of a small program, in a synthetic
    /// encoding. [`Options::plugin`] chooses the format, which is Intel PT by default.
    pub fn demo(options: &Options) -> Result<Trace> {
        Opener::new(options).open("demo".into(), Opener::read_demo)
    }
}

/// What is gathered on the way to a [`Trace`].
struct Opener<'a> {
    options: &'a Options,
    loader: Loader,
    /// The plugin that the options name.
    chosen: Option<Plugin>,
    is_archive: bool,
    files: Vec<PathBuf>,
    notes: Vec<Note>,
}

impl<'a> Opener<'a> {
    fn new(options: &'a Options) -> Self {
        Opener {
            options,
            loader: Loader::default(),
            chosen: None,
            is_archive: false,
            files: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn open(
        mut self,
        name: String,
        read: impl FnOnce(&mut Self) -> Result<(Inputs, Source)>,
    ) -> Result<Trace> {
        let opened = self.load_chosen_plugin().and_then(|()| {
            let (mut inputs, source) = read(&mut self)?;
            let recording = self.build_session(&mut inputs, source)?;
            let plugin = self
                .plugin_for(&inputs, &recording)
                .of_kind(ErrorKind::Plugin);
            match &plugin {
                Ok(Some(plugin)) => check_options(*plugin, &inputs).of_kind(ErrorKind::Options)?,
                Err(error) if self.chosen.is_some() => return Err(error.clone()),
                _ => {}
            }
            Ok((inputs, recording, plugin))
        });
        // A broken manifest that is the cause of an error is not also a note.
        let error = match &opened {
            Err(error) | Ok((_, _, Err(error))) => error.to_string(),
            Ok(_) => String::new(),
        };
        let passed_over = self
            .loader
            .warnings()
            .into_iter()
            .filter(|text| *text != error);
        self.notes.splice(
            ..0,
            passed_over.map(|text| Note::new(NoteKind::PluginSearch, text)),
        );
        match opened {
            Ok((inputs, recording, plugin)) => Ok(Trace {
                name,
                recording,
                plugin,
                inputs,
                loader: self.loader,
                is_archive: self.is_archive,
                plugin_is_chosen: self.chosen.is_some(),
                jobs: self.options.job_count(),
                trusts_timestamps: self.options.trust_timestamps,
                files: self.files,
                notes: self.notes,
            }),
            Err(error) => Err(error.with_notes(self.notes)),
        }
    }

    fn load_chosen_plugin(&mut self) -> Result<()> {
        if let Some(choice) = &self.options.plugin {
            self.chosen = Some(self.loader.load(choice).of_kind(ErrorKind::Plugin)?.plugin);
        }
        Ok(())
    }

    fn read_demo(&mut self) -> Result<(Inputs, Source)> {
        let mut inputs = self
            .options
            .inputs(Path::new("-"))
            .of_kind(ErrorKind::Options)?;
        inputs.kind = Kind::Perf;
        self.check_buffer(&inputs, Path::new("the demo"))?;
        self.files.extend(inputs.files());
        let name = self.chosen.map_or(DEMOS[0].plugin.into(), |plugin| {
            plugin.info().name.to_text()
        });
        let Some(demo) = DEMOS.iter().find(|demo| demo.plugin == name) else {
            return Err(Error::new(
                ErrorKind::Options,
                format!("there is no demo for the {name} plugin"),
            ));
        };
        let files = [(demo::PROGRAM_NAME, demo.program), demo::SOURCE];
        let files = files.map(|(name, content)| (name.into(), content));
        inputs.session.finder.memory_files.extend(files);
        let data = PerfData::from_static(demo.recording).of_kind(ErrorKind::Input)?;
        Ok((inputs, Source::Perf(Box::new(data))))
    }

    fn read_path(&mut self, path: &Path) -> Result<(Inputs, Source)> {
        let mut inputs = self.options.inputs(path).of_kind(ErrorKind::Options)?;
        if !self.options.raw {
            self.is_archive = ptframe_archive::is_archive(path);
            if self.is_archive {
                ptframe_archive::add_to_inputs(path, &mut inputs).of_kind(ErrorKind::Input)?;
                self.files.extend(ptframe_archive::fixed_files(path));
            } else if Snapshot::is_snapshot(path) {
                inputs.kind = Kind::Snapshot;
            }
        }
        self.check_buffer(&inputs, path)?;
        self.files.extend(inputs.files());
        let source = self.read_source(&mut inputs).of_kind(ErrorKind::Input)?;
        Ok((inputs, source))
    }

    fn check_buffer(&self, inputs: &Inputs, path: &Path) -> Result<()> {
        if self.options.buffer.is_some() && inputs.kind != Kind::Snapshot {
            let message = format!(
                "--buffer applies to Arm snapshot folders, and {} is not one",
                path.display()
            );
            return Err(Error::new(ErrorKind::Options, message));
        }
        Ok(())
    }

    fn read_source(&mut self, inputs: &mut Inputs) -> anyhow::Result<Source> {
        let path = inputs.path.clone();
        self.check_member(&path)?;
        if let Some(guest) = &inputs.guest_recording {
            self.check_member(&guest.path)?;
            let data = PerfData::open(&guest.path)
                .with_context(|| format!("--guest-data: {}", guest.path.display()))?;
            inputs.session.guest_data = Some(GuestData {
                data: Arc::new(data),
                pid: guest.pid,
                tsc_offset: guest.tsc_offset.unwrap_or(0),
                tsc_scale: guest.tsc_scale,
                lacks_offset: false,
            });
        }
        let raw: Box<dyn RawTrace> = match inputs.kind {
            Kind::Perf => return self.read_perf_data(&path),
            Kind::Raw => Box::new(RawFiles::open(inputs)?),
            Kind::Snapshot => Box::new(self.read_snapshot(inputs)?),
        };
        Ok(Source::Raw(raw))
    }

    /// The user did not name an archive's members, so they must not be FIFOs or devices.
    fn check_member(&self, path: &Path) -> anyhow::Result<()> {
        let is_special = path
            .metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_dir());
        if self.is_archive && is_special {
            bail!("{} is not a regular file", path.display());
        }
        Ok(())
    }

    fn read_perf_data(&mut self, path: &Path) -> anyhow::Result<Source> {
        let data = if path == Path::new("-") {
            PerfData::from_reader(io::stdin().lock())
        } else {
            PerfData::open(path)
        };
        let data = data.with_context(|| path.display().to_string())?;
        let damage = data.warnings().iter();
        self.notes
            .extend(damage.map(|warning| Note::new(NoteKind::Damage, &warning.message)));
        Ok(Source::Perf(Box::new(data)))
    }

    fn read_snapshot(&mut self, inputs: &mut Inputs) -> anyhow::Result<SnapshotTrace> {
        let mut snapshot = Snapshot::open(&inputs.path, inputs.buffer.as_deref())?;
        self.files.extend_from_slice(&snapshot.files);
        // An archive lists the memory dumps itself, wherever the snapshot had them.
        if !self.is_archive {
            self.notes.extend(
                snapshot
                    .notes
                    .iter()
                    .map(|text| Note::new(NoteKind::Snapshot, text)),
            );
            inputs.session.images.splice(..0, snapshot.images.drain(..));
        }
        Ok(SnapshotTrace(snapshot))
    }

    fn build_session(&mut self, inputs: &mut Inputs, source: Source) -> Result<Recording> {
        let session_of = |source: &Source, inputs: &Inputs| match source {
            Source::Perf(data) => {
                Session::from_perf_data(data, inputs.session.clone()).of_kind(ErrorKind::Input)
            }
            Source::Raw(_) => Ok(Session::from_images(Vec::new(), inputs.session.clone())),
        };
        let lacks_offset = inputs
            .guest_recording
            .as_ref()
            .is_some_and(|guest| guest.tsc_offset.is_none());
        let waiting_guest = match &source {
            Source::Perf(_) if lacks_offset => inputs.session.guest_data.take(),
            _ => None,
        };
        // A guest's clock is found in the host's trace, which needs a session without that clock.
        let is_arm = guest_clock::is_arm(&source);
        if let Some(guest) = &waiting_guest
            && is_arm
        {
            inputs.session.guest_data = Some(GuestData {
                lacks_offset: true,
                ..guest.clone()
            });
        }
        let mut recording = Recording {
            session: session_of(&source, inputs)?,
            source,
        };
        let Some(guest) = waiting_guest else {
            return Ok(recording);
        };
        let plugin = self.plugin_for(inputs, &recording).ok().flatten();
        let options = &inputs.plugin_options;
        let found = match plugin {
            Some(plugin) if is_arm => guest_clock::by_switches(&recording, plugin, options, &guest),
            Some(plugin) => guest_clock::tsc_offset(&recording, plugin, options, guest.pid),
            None => None,
        };
        if found.is_none() {
            let text = if is_arm {
                NO_COUNTER_OFFSET
            } else {
                NO_TSC_OFFSET
            };
            self.notes.push(Note::new(NoteKind::GuestClock, text));
            if is_arm {
                return Ok(recording);
            }
        }
        inputs.session.guest_data = Some(GuestData {
            tsc_offset: found.unwrap_or(0),
            ..guest
        });
        recording.session = session_of(&recording.source, inputs)?;
        Ok(recording)
    }

    /// The user's choice, the archive's, or the one for the trace. `None` if there is no trace.
    fn plugin_for(&self, inputs: &Inputs, recording: &Recording) -> anyhow::Result<Option<Plugin>> {
        let usual = (inputs.kind == Kind::Snapshot).then_some(SNAPSHOT_PLUGIN);
        let named = match (self.chosen, inputs.plugin_name.as_deref().or(usual)) {
            (Some(chosen), _) => Some(chosen),
            (None, Some(name)) => Some(self.loader.load(name)?.plugin),
            (None, None) => None,
        };
        let Some(data) = recording.perf_data() else {
            return named.context("a raw trace needs --plugin").map(Some);
        };
        let Some(kind) = recording.auxtrace_type() else {
            if !data.aux_buffers().is_empty() {
                bail!(
                    "the recording holds trace, but no AUXTRACE_INFO record that says which kind"
                );
            }
            return Ok(None);
        };
        match named {
            None => Ok(Some(self.loader.for_auxtrace_type(kind)?)),
            Some(plugin) if may_decode(plugin, kind) => Ok(Some(plugin)),
            Some(plugin) => bail!(
                "the {} plugin does not decode this recording's trace, which is {}",
                plugin.info().name.to_text(),
                trace_type_name(kind)
            ),
        }
    }
}

/// A plugin that lists no type of trace is for a format that has no number yet, and takes any.
fn may_decode(plugin: Plugin, auxtrace_type: u32) -> bool {
    let types = &plugin.info().auxtrace_types;
    types.is_empty() || types.contains(&auxtrace_type)
}

fn check_options(plugin: Plugin, inputs: &Inputs) -> anyhow::Result<()> {
    let name = plugin.info().name.to_text();
    let known: Vec<_> = plugin
        .info()
        .options
        .iter()
        .map(|option| option.key.to_text())
        .collect();
    for (key, _) in &inputs.plugin_options {
        if known.is_empty() {
            bail!("the {name} plugin has no option `{key}`, nor any other");
        }
        if !known.iter().any(|known| known == key) {
            bail!(
                "the {name} plugin has no option `{key}`; it has {}",
                known.join(", ")
            );
        }
    }
    Ok(())
}
