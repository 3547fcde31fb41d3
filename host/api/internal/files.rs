//! Small questions about a recording and its files.

use crate::record_counts::RecordCounts;
use crate::trace::Trace;
use anyhow::{Context, Result};
use ptframe_loader::Loader;
use ptframe_perf_data::PerfData;
use std::path::{Path, PathBuf};

/// The files that the options, an archive or a snapshot name, and those of the plugins.
pub fn files_read(trace: &Trace) -> Vec<PathBuf> {
    [trace.files.clone(), trace.loader.files_read()].concat()
}

/// The device and the inode of each binary and debug file that has been opened so far.
pub fn opened_files(trace: &Trace) -> Vec<(u64, u64)> {
    trace.recording.session.opened_files()
}

/// Opens every binary and debug file now, where a decode would wait until it needs them.
pub fn open_all_binaries(trace: &Trace) {
    for binary in trace.recording.session.images() {
        binary.image().files();
    }
}

/// What percentages of time refer to. As in perf, that is the first and the last sample, and
/// without samples the first and the last record.
pub fn sampled_span(trace: &Trace) -> Option<(u64, u64)> {
    let of_samples = trace.recording.perf_data()?.features().sample_time;
    let has_length = |(first, last): &(u64, u64)| first < last;
    of_samples
        .filter(has_length)
        .or_else(|| RecordCounts::of(&trace.recording).span.filter(has_length))
}

/// Checks that a perf.data holds trace for which there is a plugin, without building its session.
pub fn check_decodable(path: &Path) -> Result<()> {
    let data =
        PerfData::open(path).with_context(|| format!("ptframe cannot read {}", path.display()))?;
    let info = data
        .auxtrace_info()
        .with_context(|| format!("{} holds no trace", path.display()))?;
    Loader::default().for_auxtrace_type(info.kind)?;
    Ok(())
}
