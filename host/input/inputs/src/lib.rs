//! Everything that decides what a recording decodes to, whether the user or an archive gave it.

use ptframe_session::Options;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The form in which trace is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A perf.data file or folder.
    Perf,
    /// A file of trace alone.
    Raw,
    /// An Arm snapshot folder.
    Snapshot,
}

/// A recording that is not open yet, with the files and settings that go with it.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub kind: Kind,
    pub path: PathBuf,
    /// The files of a raw trace after the first.
    pub more_raw_files: Vec<PathBuf>,
    /// The one buffer of a snapshot to decode.
    pub buffer: Option<String>,
    /// Never a path.
    pub plugin_name: Option<String>,
    pub plugin_options: Vec<(String, String)>,
    pub guest_recording: Option<GuestRecording>,
    pub session: Options,
}

/// A [`ptframe_session::GuestData`] that is not open yet.
#[derive(Clone, Debug)]
pub struct GuestRecording {
    pub path: PathBuf,
    pub pid: Option<i32>,
    /// `None` if it is to be found in the trace.
    pub tsc_offset: Option<u64>,
    pub tsc_scale: f64,
}

impl Inputs {
    /// A perf.data with no settings but those of its session.
    pub fn new(path: &Path, session: Options) -> Inputs {
        Inputs {
            kind: Kind::Perf,
            path: path.into(),
            more_raw_files: Vec::new(),
            buffer: None,
            plugin_name: None,
            plugin_options: Vec::new(),
            guest_recording: None,
            session,
        }
    }

    /// The files that it names, whether or not a decode comes to need them. A recording may be a
    /// folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let session = &self.session;
        let mut files = vec![self.path.clone()];
        files.extend_from_slice(&self.more_raw_files);
        files.extend(self.guest_recording.iter().map(|guest| guest.path.clone()));
        let mut kallsyms = vec![&session.kallsyms, &session.guest_kallsyms];
        let mut others = vec![
            &session.vmlinux,
            &session.guest_vmlinux,
            &session.guest_modules,
        ];
        for kernel in session.kernels.values() {
            kallsyms.push(&kernel.kallsyms);
            others.extend([&kernel.vmlinux, &kernel.modules]);
        }
        for path in kallsyms.into_iter().flatten() {
            files.extend([path.clone(), path.with_file_name("kcore")]);
        }
        files.extend(others.into_iter().flatten().cloned());
        for copy in &session.finder.copies {
            files.push(copy.path.clone());
            files.extend_from_slice(&copy.debug_files);
        }
        files.extend(session.finder.source_copies.values().cloned());
        files.extend(session.images.iter().map(|image| image.path.clone()));
        files
    }
}
