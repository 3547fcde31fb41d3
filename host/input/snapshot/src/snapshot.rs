//! A whole snapshot, and the ties between its cores, trace sources and buffers.

use std::path::{Path, PathBuf};

use ptframe_session::RawImage;

use crate::buffer::{self, TraceBuffer};
use crate::device::{self, Class, Device};
use crate::error::Error;
use crate::folder::Folder;
use crate::ini::{self, Ini};
use crate::memory;

/// The file that every snapshot has, and that names the others.
const INDEX_FILE: &str = "snapshot.ini";

/// What a snapshot holds for a decoder: trace, settings and the memory of the traced program.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// The trace buffers that were asked for and could be read.
    pub buffers: Vec<TraceBuffer>,
    /// The settings for the decoder. `N` counts from 0, and numbers are decimal or start with `0x`.
    ///
    /// | Key | Value |
    /// |---|---|
    /// | `buffer.N.format` | `coresight`, `dstream_coresight` or `source_data` |
    /// | `source.N.name`, `source.N.type` | such as `ETM_0` and `ETM4.2` |
    /// | `source.N.buffer` | an index into `buffers` |
    /// | `source.N.cpu` | its core's number, if it has a core |
    /// | `source.N.core` | its core's type, such as `Cortex-A53`, if it has a core |
    /// | `source.N.register.NAME` | a register's value; `NAME` is in upper case |
    pub properties: Vec<(String, String)>,
    /// The memory dumps.
    pub images: Vec<RawImage>,
    /// The files that the snapshot is made of, including those of buffers that were not asked for.
    pub files: Vec<PathBuf>,
    /// A line for the user about each part that was left out.
    pub notes: Vec<String>,
}

impl Snapshot {
    /// Whether `folder` looks like a snapshot.
    pub fn is_snapshot(folder: &Path) -> bool {
        Folder::new(folder).resolve(INDEX_FILE).is_file()
    }

    /// Reads a snapshot, with only the buffer named `buffer` or else with all of them.
    pub fn open(folder: &Path, buffer: Option<&str>) -> Result<Snapshot, Error> {
        let folder = Folder::new(folder);
        let index = folder.read_ini(INDEX_FILE)?;
        let metadata = folder.read_ini(index.require("trace", "metadata")?)?;
        let mut snapshot = Snapshot::default();
        let devices = device::read_all(&folder, &index, &mut snapshot.notes)?;
        snapshot.buffers = buffer::read_all(&folder, &metadata, buffer, &mut snapshot.notes)?;
        for (number, buffer) in snapshot.buffers.iter().enumerate() {
            let key = format!("buffer.{number}.format");
            snapshot.properties.push((key, buffer.format.clone()));
        }
        snapshot.add_sources(&metadata, &devices)?;
        snapshot.images = memory::images(&folder, &devices, &mut snapshot.notes)?;
        // The folder remembers what it resolves, so this adds the buffers that were not read.
        for file in buffer::file_names(&metadata) {
            folder.resolve(file);
        }
        snapshot.files = folder.into_resolved_paths();
        Ok(snapshot)
    }

    /// Adds the properties of each source that writes instruction trace to one of the buffers.
    fn add_sources(&mut self, metadata: &Ini, devices: &[Device]) -> Result<(), Error> {
        let mut source_count = 0;
        let mut buffer_has_source = vec![false; self.buffers.len()];
        for source in devices {
            if source.class != Class::Source {
                continue;
            }
            let Some(buffer) = self.buffer_of(metadata, source) else {
                continue;
            };
            buffer_has_source[buffer] = true;
            if source.traces_software() {
                let Device { name, kind, .. } = source;
                self.notes.push(format!(
                    "skipped {name}: an {kind} does not trace instructions"
                ));
                continue;
            }
            let core = core_of(metadata, devices, source);
            self.add_source(source_count, source, buffer, core);
            source_count += 1;
        }
        if source_count == 0 {
            let names: Vec<&str> = self
                .buffers
                .iter()
                .map(|buffer| buffer.name.as_str())
                .collect();
            let names = names.join(" or ");
            return Err(
                metadata.invalid(format!("no source of instruction trace writes to {names}"))
            );
        }
        // A misspelt name would otherwise lose a buffer's trace without a word.
        for (buffer, has_source) in self.buffers.iter().zip(buffer_has_source) {
            if !has_source {
                let name = &buffer.name;
                self.notes.push(format!(
                    "skipped {name}: [source_buffers] ties no listed device to it"
                ));
            }
        }
        Ok(())
    }

    /// Adds the properties that start with `source.NUMBER.`.
    fn add_source(
        &mut self,
        number: usize,
        source: &Device,
        buffer: usize,
        core: Option<(u32, &Device)>,
    ) {
        let mut add = |key: &str, value: String| {
            let key = format!("source.{number}.{key}");
            self.properties.push((key, value));
        };
        add("name", source.name.clone());
        add("type", source.kind.clone());
        add("buffer", buffer.to_string());
        if let Some((cpu, core)) = core {
            add("cpu", cpu.to_string());
            add("core", core.kind.clone());
        }
        for (name, value) in source.registers() {
            add(&format!("register.{name}"), value.to_owned());
        }
    }

    /// Returns the index in `self.buffers` of the buffer that a source writes to.
    fn buffer_of(&self, metadata: &Ini, source: &Device) -> Option<usize> {
        if metadata.entries("source_buffers").next().is_none() {
            // The format lets a snapshot with one buffer leave the section out.
            return (buffer::sections(metadata).count() == 1).then_some(0);
        }
        let mut names = ini::list(metadata.get("source_buffers", &source.name)?);
        names.find_map(|name| {
            self.buffers
                .iter()
                .position(|buffer| buffer.name.eq_ignore_ascii_case(name))
        })
    }
}

/// Returns the number and the description of the core that a source traces.
fn core_of<'a>(
    metadata: &Ini,
    devices: &'a [Device],
    source: &Device,
) -> Option<(u32, &'a Device)> {
    let (core_name, _) = metadata
        .entries("core_trace_sources")
        .find(|(_, source_name)| source_name.eq_ignore_ascii_case(&source.name))?;
    device::cores(devices).find(|(_, core)| core.name.eq_ignore_ascii_case(core_name))
}
