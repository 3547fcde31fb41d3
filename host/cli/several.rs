//! Decodes several recordings in turn. One that is bad is named and skipped.

use crate::arguments::DecodingArguments;
use crate::messages::{io_cause, tell_outcome};
use crate::run::{self, Needs};
use anyhow::{Result, bail};
use ptframe::internal::diagnosis::Outcome;
use ptframe::internal::{self, Job};
use ptframe::{Query, Trace};
use ptframe_report::{Error, NameError, Reporter, Sum, Summand};
use serde::Serialize;
use std::collections::HashMap;

/// A warning that several recordings share names this many of them.
const MAX_NAMED: usize = 3;

/// A recording that has given nothing.
#[derive(Serialize)]
pub struct Skipped {
    pub recording: String,
    pub error: String,
}

/// How the decodes went.
pub struct Decoded {
    pub outcome: Outcome,
    pub skipped: Vec<Skipped>,
    /// One recording of each plugin, in the order of their numbers.
    examples: Vec<Trace>,
}

/// Runs `work` on each recording, with a number for its plugin. It fails if all are bad.
pub fn decode(
    recordings: &[DecodingArguments],
    needs: Needs,
    mut work: impl FnMut(&Job, u32) -> Result<()>,
) -> Result<Decoded> {
    let mut warnings = Warnings::default();
    let mut skipped = Vec::new();
    let mut examples: Vec<Trace> = Vec::new();
    let mut is_incomplete = false;
    for recording in recordings {
        let name = recording.source.path().display().to_string();
        let number_of = |trace: &Trace, examples: &[Trace]| {
            let same = examples.iter().position(|it| it.plugin() == trace.plugin());
            same.unwrap_or(examples.len())
        };
        let numbered = |job: &Job| work(job, number_of(job.trace(), &examples) as u32);
        match run::decode_and_keep(recording, needs, numbered) {
            Ok(((), outcome, trace)) => {
                if number_of(&trace, &examples) == examples.len() {
                    examples.push(trace);
                }
                is_incomplete |= outcome.failed;
                for warning in outcome.warnings {
                    warnings.add(&name, warning);
                }
            }
            Err(error) if concerns_all(&error) => return Err(error.context(name)),
            Err(error) => {
                let text = format!("{error:#}");
                let text = text.strip_prefix(&format!("{name}: ")).unwrap_or(&text);
                skipped.push(Skipped {
                    error: text.into(),
                    recording: name,
                });
            }
        }
    }
    let mut warnings = warnings.finish();
    warnings.extend(
        skipped
            .iter()
            .map(|it| format!("skipped {}: {}", it.recording, it.error)),
    );
    let is_strict = recordings.iter().any(|recording| recording.strict);
    let outcome = Outcome {
        note: None,
        warnings,
        failed: is_strict && (is_incomplete || !skipped.is_empty()),
    };
    if examples.is_empty() {
        _ = tell_outcome(outcome);
        bail!("none of the {} recordings can be used", recordings.len());
    }
    Ok(Decoded {
        outcome,
        skipped,
        examples,
    })
}

/// Whether an error is not the recording's fault.
fn concerns_all(error: &anyhow::Error) -> bool {
    let is_ambiguous = matches!(
        error.downcast_ref(),
        Some(Error::Name(NameError::Ambiguous { .. }))
    );
    let is_of_options = error
        .downcast_ref::<ptframe::Error>()
        .is_some_and(|error| error.kind() == ptframe::ErrorKind::Options);
    is_ambiguous || is_of_options || io_cause(error).is_some()
}

/// Adds up the recordings, and lends `work` a reporter that answers from the sum.
pub fn report<T>(
    recordings: &[DecodingArguments],
    query: &Query,
    needs: Needs,
    summand: Summand,
    work: impl FnOnce(&Job, &mut Reporter) -> Result<T>,
) -> Result<(T, Outcome)> {
    if query.call.is_some() {
        bail!("--call takes one recording; `report --function` names that of each slow call");
    }
    let mut sum = Sum::default();
    let mut decoded = decode(recordings, needs, |job, decoder| {
        let name = job.trace().name();
        Ok(job
            .reporter(query)
            .add_to(&mut sum, summand, name, decoder)?)
    })?;
    let answered = internal::report_sum(&decoded.examples, query, sum, |job, reporter| {
        anyhow::Ok((work(job, reporter)?, reporter.note()))
    });
    match answered
        .map_err(anyhow::Error::from)
        .and_then(|result| result)
    {
        Ok((answer, note)) => {
            decoded.outcome.note = note;
            Ok((answer, decoded.outcome))
        }
        Err(error) => {
            _ = tell_outcome(decoded.outcome);
            Err(error)
        }
    }
}

/// Each warning once, with the recordings that have given it.
#[derive(Default)]
struct Warnings {
    in_order: Vec<String>,
    recordings: HashMap<String, Vec<String>>,
}

impl Warnings {
    fn add(&mut self, recording: &str, warning: String) {
        let known = self
            .recordings
            .entry(warning)
            .or_insert_with_key(|warning| {
                self.in_order.push(warning.clone());
                Vec::new()
            });
        known.push(recording.into());
    }

    fn finish(self) -> Vec<String> {
        let named = |warning: &String| {
            let all = &self.recordings[warning];
            let first = all[..all.len().min(MAX_NAMED)].join(", ");
            match all.len().saturating_sub(MAX_NAMED) {
                0 => format!("{first}: {warning}"),
                others => format!("{first} and {others} more: {warning}"),
            }
        };
        self.in_order.iter().map(named).collect()
    }
}
