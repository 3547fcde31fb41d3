//! Chooses the warnings that end a decode, and its exit status.

use super::{emptiness, losses, selection};
use crate::internal::{Findings, Setup};
use crate::{Cause, Description, NoTrace, NoteKind, Selection, Trace};

/// What a command makes its result of, which decides when that result is empty.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Demand {
    /// The trace.
    #[default]
    Trace,
    /// The trace, or else recorded branch stacks.
    TraceOrBranchStacks,
    /// The trace, or else recorded samples.
    TraceOrSamples,
    /// Samples, whether recorded or made from the trace, which it prints.
    Samples {
        /// Whether every branch is one of them.
        has_branches: bool,
    },
}

/// How a decode went. It is told last, so that it is not lost above the output.
#[derive(Default)]
#[must_use]
pub struct Outcome {
    /// What a view of the source has had to do without.
    pub note: Option<String>,
    /// What was not decoded, and why.
    pub warnings: Vec<String>,
    /// Whether the exit status is 1, and an output must not be put in place.
    pub failed: bool,
}

impl Outcome {
    /// Takes in the outcome of one of several recordings.
    pub fn add(&mut self, recording: &str, other: Outcome) {
        let named = |warning| format!("{recording}: {warning}");
        self.warnings.extend(other.warnings.iter().map(named));
        if let Some(note) = other.note.as_ref().map(named) {
            let before = self.note.take().map(|before| before + "\n  ");
            self.note = Some(before.unwrap_or_default() + &note);
        }
        self.failed |= other.failed;
    }
}

/// Judges a decode that has ended. With `strict`, any loss is a failure.
pub fn outcome(
    trace: &Trace,
    chosen: &Selection,
    findings: &Findings,
    demand: Demand,
    strict: bool,
) -> Outcome {
    let has_cause =
        |is_it: fn(&Cause) -> bool| findings.losses.iter().any(|loss| is_it(&loss.cause));
    // A recording of ordinary samples needs no trace to be printed, nor one of last branches to
    // give a profile.
    let uses_samples = match demand {
        Demand::Trace => false,
        Demand::TraceOrBranchStacks => findings.has_branch_stacks,
        Demand::TraceOrSamples | Demand::Samples { .. } => findings.has_samples,
    };
    let no_trace = match findings.no_trace.as_ref() {
        Some(NoTrace::NotAskedFor { .. }) if uses_samples => None,
        other => other,
    };
    let is_empty = match demand {
        Demand::Samples { .. } => findings.printed_nothing,
        _ => {
            !uses_samples
                && findings.has_plugin
                && !findings.has_edges
                && !findings.has_plugin_samples
        }
    };
    let may_be_unmatched = !matches!(demand, Demand::Samples { .. }) || findings.printed_nothing;

    let mut warnings = of_losses(trace, findings);
    // Only the first reason for an empty result is of use.
    let why_empty = if let Some(why) = no_trace {
        Some(emptiness::no_trace(why))
    } else if may_be_unmatched && let Some(unmatched) = &findings.unmatched {
        Some(selection::matching_nothing(unmatched, chosen))
    } else if warnings.is_empty() && has_cause(|cause| *cause == Cause::NoSyncPoint) {
        Some(emptiness::NO_SYNC_POINT.into())
    } else if is_empty && findings.losses.is_empty() {
        let has_branches = demand == Demand::Samples { has_branches: true };
        Some(emptiness::no_samples(findings, chosen, has_branches))
    } else {
        None
    };
    if no_trace.is_none() {
        warnings.extend(selection::without_effect(findings));
    }
    warnings.extend(why_empty);
    let plugin_failed = has_cause(|cause| matches!(cause, Cause::PluginFailed(_)));
    Outcome {
        note: None,
        warnings,
        failed: plugin_failed || strict && !findings.losses.is_empty(),
    }
}

/// The warnings about what is damaged, assumed or lost.
pub fn of_losses(trace: &Trace, findings: &Findings) -> Vec<String> {
    let mut warnings = damage(trace);
    warnings.extend(findings.losses.notes.iter().map(|note| note.text.clone()));
    let setup = Setup::of(trace);
    warnings.extend(losses::summary(findings, &setup));
    for loss in &findings.losses {
        warnings.extend(losses::while_recording(loss, &setup));
    }
    warnings
}

/// What is wrong with a recording, as far as that shows without a decode.
pub fn of_description(trace: &Trace, description: &Description) -> Vec<String> {
    let mut warnings = damage(trace);
    warnings.extend(description.trace.absence.as_ref().map(emptiness::no_trace));
    warnings.extend(description.trace.error.iter().map(ToString::to_string));
    let lost = description.lost;
    if lost.records != 0 {
        warnings.push(losses::dropped_records(lost.records, &Setup::of(trace)));
    } else if lost.samples != 0 {
        warnings.push(losses::dropped_samples(lost.samples));
    }
    if lost.partial_buffers != 0 && description.trace.bytes != 0 {
        warnings.push(losses::partial_buffers(lost.partial_buffers));
    }
    warnings.extend(description.notes.iter().map(|note| note.text.clone()));
    warnings
}

/// What is wrong with the recording's file.
pub fn damage(trace: &Trace) -> Vec<String> {
    let notes = trace
        .notes()
        .iter()
        .filter(|note| note.kind == NoteKind::Damage);
    notes.map(|note| note.text.clone()).collect()
}
