//! Reads Arm snapshot folders: trace buffers, the settings of their sources, and memory dumps.
//!
//! `snapshot.ini` lists one file for each device, and names the file that lists the buffers and ties cores to sources
//! and sources to buffers. This crate knows no packet format: it hands the settings to the decoder as text.

mod buffer;
mod device;
mod folder;
mod ini;

use std::io;
use std::path::{Path, PathBuf};

use ptframe_session::RawImage;

pub use buffer::TraceBuffer;
use device::{Class, Device};
use folder::Folder;
use ini::Ini;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error("the snapshot has no buffer named `{name}`; it has: {}", available.join(", "))]
    NoSuchBuffer {
        name: String,
        available: Vec<String>,
    },
}

#[derive(Debug, Default)]
pub struct Snapshot {
    pub buffers: Vec<TraceBuffer>,
    /// For the decoder. `N` counts from 0, and numbers are decimal or start with `0x`.
    ///
    /// | Key | Value |
    /// |---|---|
    /// | `buffer.N.format` | `coresight`, `dstream_coresight` or `source_data` |
    /// | `source.N.name`, `source.N.type` | such as `ETM_0` and `ETM4.2` |
    /// | `source.N.buffer` | an index into `buffers` |
    /// | `source.N.cpu`, `source.N.core` | its core's number and type, such as `Cortex-A53`, if it has a core |
    /// | `source.N.register.NAME` | a register's value; `NAME` is in upper case |
    pub properties: Vec<(String, String)>,
    pub images: Vec<RawImage>,
    /// The files that it is made of, with those of buffers that were not asked for.
    pub files: Vec<PathBuf>,
    /// What was left out, a line each, for the user.
    pub notes: Vec<String>,
}

impl Snapshot {
    /// Whether `folder` looks like a snapshot.
    pub fn is_snapshot(folder: &Path) -> bool {
        Folder::new(folder).path("snapshot.ini").is_file()
    }

    /// Reads the buffer named `buffer`, or all of them.
    pub fn open(folder: &Path, buffer: Option<&str>) -> Result<Snapshot, Error> {
        let folder = Folder::new(folder);
        let index = folder.ini("snapshot.ini")?;
        let trace = folder.ini(index.require("trace", "metadata")?)?;
        let mut snapshot = Snapshot::default();
        let devices = device::read_all(&folder, &index, &mut snapshot.notes)?;
        snapshot.buffers = buffer::read_all(&folder, &trace, buffer, &mut snapshot.notes)?;
        for (index, buffer) in snapshot.buffers.iter().enumerate() {
            snapshot
                .properties
                .push((format!("buffer.{index}.format"), buffer.format.clone()));
        }
        snapshot.add_sources(&trace, &devices)?;
        snapshot.images = device::images(&folder, &devices, &mut snapshot.notes)?;
        let buffer_files = buffer::sections(&trace)
            .filter_map(|section| trace.get(section, "file"))
            .flat_map(ini::list);
        buffer_files.for_each(|file| _ = folder.path(file));
        snapshot.files = folder.into_named();
        Ok(snapshot)
    }

    fn add_sources(&mut self, trace: &Ini, devices: &[Device]) -> Result<(), Error> {
        let (mut count, mut has_source) = (0, vec![false; self.buffers.len()]);
        for source in devices
            .iter()
            .filter(|device| device.class == Class::Source)
        {
            let Some(buffer) = self.buffer_of(trace, source) else {
                continue;
            };
            has_source[buffer] = true;
            if source.traces_software() {
                self.notes.push(format!(
                    "skipped {}: an {} does not trace instructions",
                    source.name, source.kind
                ));
                continue;
            }
            let mut add = |key: &str, value: String| {
                self.properties
                    .push((format!("source.{count}.{key}"), value))
            };
            add("name", source.name.clone());
            add("type", source.kind.clone());
            add("buffer", buffer.to_string());
            if let Some((cpu, core)) = core_of(trace, devices, source) {
                add("cpu", cpu.to_string());
                add("core", core.kind.clone());
            }
            for (name, value) in source.registers() {
                add(&format!("register.{name}"), value.to_owned());
            }
            count += 1;
        }
        if count == 0 {
            let names: Vec<&str> = self
                .buffers
                .iter()
                .map(|buffer| buffer.name.as_str())
                .collect();
            return Err(trace.invalid(format!(
                "no source of instruction trace writes to {}",
                names.join(" or ")
            )));
        }
        // A misspelt name would otherwise lose a buffer's trace without a word.
        for (buffer, _) in self
            .buffers
            .iter()
            .zip(has_source)
            .filter(|(_, has_source)| !has_source)
        {
            self.notes.push(format!(
                "skipped {}: [source_buffers] ties no listed device to it",
                buffer.name
            ));
        }
        Ok(())
    }

    fn buffer_of(&self, trace: &Ini, source: &Device) -> Option<usize> {
        if trace.entries("source_buffers").next().is_none() {
            // The format lets a snapshot with one buffer leave the section out.
            return (buffer::sections(trace).count() == 1).then_some(0);
        }
        let mut names = ini::list(trace.get("source_buffers", &source.name)?);
        names.find_map(|name| {
            self.buffers
                .iter()
                .position(|buffer| buffer.name.eq_ignore_ascii_case(name))
        })
    }
}

/// A source's core, and that core's number.
fn core_of<'a>(trace: &Ini, devices: &'a [Device], source: &Device) -> Option<(u32, &'a Device)> {
    let (name, _) = trace
        .entries("core_trace_sources")
        .find(|(_, name)| name.eq_ignore_ascii_case(&source.name))?;
    device::cores(devices).find(|(_, core)| core.name.eq_ignore_ascii_case(name))
}
