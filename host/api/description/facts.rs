//! The parts of a description.

use crate::error::Error;
use crate::missing::BinaryKind;
use crate::note::Note;
use crate::record_counts::NoTrace;
use serde::{Serialize, Serializer};
use std::path::PathBuf;

/// What a recording says about itself, and which of its binaries are at hand.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// The form in which it is stored.
    pub kind: InputKind,
    /// Whether it was opened from an archive.
    pub archive: bool,
    /// The machine that it was made on.
    pub machine: Machine,
    /// The events that were recorded.
    pub events: Vec<Event>,
    /// Its hardware trace.
    pub trace: TraceData,
    /// The trace of each CPU or thread.
    pub streams: Vec<Stream>,
    /// The size of a perf.data.
    pub file_bytes: Option<u64>,
    /// The number of its records.
    pub records: usize,
    /// How many of those are samples.
    pub samples: u64,
    /// The number of threads that they name.
    pub threads: usize,
    /// The times of the first and the last record.
    pub time: Option<TimeSpan>,
    /// What it says was lost while recording.
    pub lost: Dropped,
    /// The code that was mapped.
    pub binaries: Vec<Binary>,
    /// What was noticed about that code and its files.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

/// The form in which a recording is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InputKind {
    /// A perf.data file or folder.
    Perf,
    /// A file of trace alone.
    Raw,
    /// An Arm snapshot folder.
    Snapshot,
}

/// The machine that a recording was made on. What it does not say is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Machine {
    /// Its name.
    pub hostname: Option<String>,
    /// Its architecture, as `uname -m` gives it.
    pub arch: Option<String>,
    /// Its kernel, as `uname -r` gives it.
    pub os_release: Option<String>,
    /// The name of its CPU.
    pub cpu: Option<String>,
    /// The vendor, family and model of that CPU.
    pub cpuid: Option<String>,
    /// How many CPUs were online.
    pub cpus: Option<u32>,
    /// The version of the recorder.
    pub perf_version: Option<String>,
    /// The recorder's command line.
    pub command: Vec<String>,
}

/// An event that was recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Its name, such as `intel_pt//u`.
    pub name: String,
    /// The name of its PMU.
    pub pmu: Option<String>,
    /// The `type` of its `perf_event_attr`.
    #[serde(rename = "type")]
    pub kind: u32,
    /// The `config` of its `perf_event_attr`.
    #[serde(serialize_with = "hexadecimal")]
    pub config: u64,
    /// Its settings in words, such as `tsc`, `user` and `period=1000`.
    pub settings: Vec<String>,
}

/// A recording's hardware trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TraceData {
    /// perf's number for its format.
    pub auxtrace_type: Option<u32>,
    /// The plugin that decodes it.
    pub plugin: Option<String>,
    /// That plugin's settings, each as `KEY=VALUE`.
    pub options: Vec<String>,
    /// Its size.
    pub bytes: u64,
    /// Whether it has timestamps, or `None` without a plugin to ask.
    pub timed: Option<bool>,
    /// How often tracing started.
    pub starts: u64,
    /// Why there is none.
    #[serde(skip)]
    pub absence: Option<NoTrace>,
    /// Why it cannot be decoded.
    #[serde(skip)]
    pub error: Option<Error>,
}

/// The trace of one CPU or one thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stream {
    /// Its number in the recording, such as a CoreSight trace ID.
    pub id: u32,
    /// Its CPU, if it has one.
    pub cpu: Option<i32>,
    /// Its thread, if it has one.
    pub tid: Option<i32>,
    /// Its size.
    pub bytes: u64,
}

/// A span of nanoseconds on the recording's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TimeSpan {
    /// Its first time.
    pub first_ns: u64,
    /// Its last time.
    pub last_ns: u64,
}

/// What a recording says was lost while it was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Dropped {
    /// Records that the kernel dropped.
    pub records: u64,
    /// Samples that the kernel dropped.
    pub samples: u64,
    /// How often a buffer of trace was full.
    pub full_buffers: u64,
    /// How many buffers of trace have holes.
    pub partial_buffers: u64,
    /// The file is damaged, so that a part of it cannot be read.
    pub cut: bool,
}

/// A piece of code that was mapped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Binary {
    /// Its name in the recording, which is mostly its path.
    pub name: String,
    /// What it is.
    pub kind: BinaryKind,
    /// If it is a guest's, the host's process that runs the guest, or 0 for any guest.
    pub guest: Option<i32>,
    /// Its build id, in hexadecimal.
    pub build_id: Option<String>,
    /// Whether its code is at hand.
    pub found: bool,
    /// The file on this machine that it is read from.
    #[serde(serialize_with = "optional_path")]
    pub path: Option<PathBuf>,
    /// The other files that its symbols and source lines are read from.
    #[serde(serialize_with = "paths")]
    pub debug_files: Vec<PathBuf>,
    /// Why its code is not at hand, or what is wrong with the file that was found.
    pub problem: Option<String>,
    /// Where it was looked for in vain, and what was wrong there.
    pub tried: Vec<String>,
}

/// Many readers of JSON round numbers of more than 53 bits.
fn hexadecimal<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{number:#x}"))
}

/// serde itself refuses a path that is not UTF-8.
fn optional_path<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref()
        .map(|path| path.to_string_lossy())
        .serialize(serializer)
}

fn paths<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
