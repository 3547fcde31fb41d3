//! Says what was not decoded, and why: each message has the thing, the cost and the way out.

mod census;
mod emptiness;
mod files;
mod filters;
mod losses;
pub mod words;

pub use census::{RecordCounts, traces_kernel};
pub use emptiness::without_trace;
pub use files::missing_file;

use crate::run::{Needs, Outcome};
use ptframe_engine::{Decoding, Losses};
use ptframe_perf_data::PerfData;

pub fn outcome(decoding: &Decoding, needs: Needs, strict: bool) -> Outcome {
    let (losses, census) = (decoding.losses(), RecordCounts::of(decoding.recording()));
    let (mut warnings, is_lossy) = of_losses(decoding, &losses, &census);
    let printed_nothing = needs.streams_to_output && decoding.wrote_nothing();
    // A recording of ordinary samples needs no trace to be printed, nor one of last branches to give a profile.
    let uses_samples = if needs.streams_to_output {
        census.samples != 0
    } else {
        needs.uses_branch_stacks && census.has_branch_stacks
    };
    let expects_trace = census.trace_type.is_some() || census.trace_starts != 0 || !uses_samples;
    let no_trace = without_trace(decoding.recording(), &census).filter(|_| expects_trace);
    let has_no_trace = no_trace.is_some();
    let has_failed_to_trace = has_no_trace && (census.trace_type.is_some() || census.samples == 0);
    let no_sync_point = emptiness::without_sync_point(decoding, &losses);
    let is_lossy = is_lossy || has_failed_to_trace || no_sync_point.is_some();
    let has_no_branches = decoding.instance().is_some() && !decoding.seen().edges;
    let is_empty = if needs.streams_to_output {
        printed_nothing
    } else {
        !uses_samples && has_no_branches
    };
    // Only the first reason for an empty result is of use.
    let emptiness = no_trace
        .or_else(|| {
            (printed_nothing || !needs.streams_to_output)
                .then(|| filters::matching_nothing(decoding, &census))?
        })
        .or(no_sync_point.filter(|_| warnings.is_empty()))
        .or_else(|| (is_empty && !is_lossy).then(|| emptiness::without_samples(decoding, &census)));
    warnings.extend(
        filters::without_effect(decoding)
            .into_iter()
            .filter(|_| !has_no_trace),
    );
    warnings.extend(emptiness);
    Outcome {
        warnings,
        failed: !losses.failures.is_empty() || strict && is_lossy,
    }
}

/// For a command that gives up, and may not have decoded everything.
pub fn losses_so_far(decoding: &Decoding) -> Vec<String> {
    of_losses(
        decoding,
        &decoding.losses(),
        &RecordCounts::of(decoding.recording()),
    )
    .0
}

/// The messages, and whether anything was lost.
fn of_losses(decoding: &Decoding, losses: &Losses, census: &RecordCounts) -> (Vec<String>, bool) {
    let damage = decoding
        .recording()
        .perf_data()
        .map_or(&[][..], PerfData::warnings);
    let mut notes = decoding.session().notes();
    notes.extend(losses.notes.iter().map(|note| words::one_line(note)));
    let mut lost: Vec<_> = losses::summary(decoding, losses, &mut notes)
        .into_iter()
        .collect();
    lost.extend(census.dropped());
    let is_lossy = !lost.is_empty() || damage.iter().any(|warning| warning.data_lost);
    (
        damage
            .iter()
            .map(ToString::to_string)
            .chain(notes)
            .chain(lost)
            .collect(),
        is_lossy,
    )
}
