//! Makes an archive of a trace, and finds out what the archive lacks.

use crate::missing::MissingCode;
use crate::options::Options;
use crate::trace::Trace;
use anyhow::Context;
use ptframe_engine::{Recording, Source};
use ptframe_inputs::Kind;
use ptframe_perf_data::{Attr, attr_flag, attr_type};
use ptframe_session::{Binary, BinaryKind, MachineId};
use std::path::Path;

/// The `config` of the software event that perf uses for sideband, which never counts.
const SOFTWARE_DUMMY: u64 = 9;

/// What is in a new archive, and what is not.
pub struct ArchiveContents {
    /// The binaries that the trace needs, and that were not found.
    pub missing: Vec<MissingCode>,
    /// The names of those that were found, but are in no file that could be copied.
    pub left_behind: Vec<String>,
    /// The names of those whose files are cut short.
    pub damaged: Vec<String>,
    /// How many source files it has.
    pub sources: usize,
    /// What was noticed about the code and its files.
    pub notes: Vec<String>,
}

/// Fills the empty `folder`. If that fails, the error is a [`ptframe_archive::Error`].
pub fn gather_archive(
    trace: &Trace,
    with_sources: bool,
    folder: &Path,
) -> anyhow::Result<ArchiveContents> {
    let recording = &trace.recording;
    let mut inputs = trace.inputs.clone();
    anyhow::ensure!(
        inputs.more_raw_files.is_empty(),
        "an archive holds one raw trace, so make one for each file"
    );
    // A perf.data says by itself which plugin it needs.
    if inputs.kind != Kind::Perf || trace.plugin_is_chosen {
        inputs.plugin_name = trace.plugin().or(inputs.plugin_name);
    }
    let content = match &recording.source {
        Source::Perf(data) => data.file_bytes(),
        Source::Raw(raw) => raw.buffers().first().copied().unwrap_or_default(),
    };
    ptframe_archive::gather(&inputs, content, &recording.session, with_sources, folder)?;

    let archived =
        Trace::open(folder, &Options::default()).context("the archive would not open")?;
    let left_behind = ptframe_archive::left_behind(&recording.session, &archived.recording.session);
    Ok(ArchiveContents {
        missing: needed_binaries(recording)
            .filter_map(MissingCode::of)
            .collect(),
        left_behind: left_behind
            .into_iter()
            .map(|binary| binary.name().into())
            .collect(),
        damaged: needed_binaries(recording)
            .filter(|binary| binary.image().damage().is_some())
            .map(|binary| binary.name().into())
            .collect(),
        sources: archived.inputs.session.finder.source_copies.len(),
        notes: recording.session.notes(),
    })
}

fn needed_binaries(recording: &Recording) -> impl Iterator<Item = &Binary> {
    let follows_kernel = |attr: &Attr| {
        let is_dummy = attr.kind == attr_type::SOFTWARE && attr.config == SOFTWARE_DUMMY;
        !is_dummy && !attr.has_flag(attr_flag::EXCLUDE_KERNEL)
    };
    let traces_kernel = recording
        .perf_data()
        .is_some_and(|data| data.attrs().iter().any(follows_kernel));
    let knows_guests = recording
        .session
        .kernel_files()
        .any(|(machine, _)| machine.is_guest());
    recording
        .session
        .images()
        .filter(move |binary| match binary.kind {
            BinaryKind::File | BinaryKind::Raw => true,
            // Where guests are known by their pids, the one for all others is not needed.
            BinaryKind::Kernel if binary.machine == MachineId::DEFAULT_GUEST => {
                traces_kernel && !knows_guests
            }
            BinaryKind::Kernel => traces_kernel,
            _ => false,
        })
}
