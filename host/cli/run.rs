//! What every decoding command does around its own work.

use crate::arguments::DecodingArguments;
use crate::messages::{io_cause, tell, warn};
use crate::progress::Progress;
use crate::staging::StagedFile;
use crate::{inputs, memory_limit, several};
use anyhow::Result;
use ptframe::internal::diagnosis::{self, Demand, Outcome};
use ptframe::internal::{self, Job};
use ptframe::{Query, Trace};
use ptframe_report::{Reporter, Summand};
use std::path::Path;
use std::process::ExitCode;

/// What a command needs from the decoder, and what it does with it.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// Bits from `ptframe_sdk::wants`.
    pub wants: u32,
    /// What the result is made of.
    pub demand: Demand,
    /// Whether the command writes to standard output while it decodes.
    pub streams_to_output: bool,
}

impl Needs {
    /// Those of a command that prints nothing until the trace is decoded.
    pub fn of(wants: u32) -> Needs {
        Needs {
            wants,
            ..Needs::default()
        }
    }
}

/// Opens the recording, runs `work` on it, and finds out what was not decoded.
pub fn decode<T>(
    arguments: &DecodingArguments,
    needs: Needs,
    work: impl FnOnce(&Job) -> Result<T>,
) -> Result<(T, Outcome)> {
    let (result, outcome, trace) = decode_and_keep(arguments, needs, work)?;
    if !arguments.source.is_one_of_several() {
        // The command is about to exit, and freeing each of a JIT's functions takes long.
        std::mem::forget(trace);
    }
    Ok((result, outcome))
}

/// The same, and gives the open recording too.
pub fn decode_and_keep<T>(
    arguments: &DecodingArguments,
    needs: Needs,
    work: impl FnOnce(&Job) -> Result<T>,
) -> Result<(T, Outcome, Trace)> {
    let jobs = memory_limit::fit_jobs(arguments.jobs, arguments.source.path());
    let trace = arguments.source.open(&arguments.files, jobs)?;
    if arguments.verbose != 0 {
        crate::commands::info::tell(&trace, &arguments.source);
    }
    let sizes = inputs::Sizes::of(&trace);
    let selection = arguments.selection.resolve(&trace)?;
    let progress = Progress::new(needs.streams_to_output);
    let advance = |bytes, total| progress.advance(bytes, total);
    let view = trace.select(&selection).on_progress(&advance);
    let ran = internal::run(view, needs.wants, arguments.segment_bytes, work);
    drop(progress);
    inputs::note_trace(&trace);
    sizes.check()?;
    let (result, findings) = ran.inspect_err(|_| crate::messages::tell_damage(&trace))?;
    match result {
        Ok(result) => {
            let outcome = diagnosis::outcome(
                &trace,
                &selection,
                &findings,
                needs.demand,
                arguments.strict,
            );
            Ok((result, outcome, trace))
        }
        Err(error) if io_cause(&error).is_some() => Err(error),
        Err(error) => {
            // What was lost is often why the command has nothing to give.
            for warning in diagnosis::of_losses(&trace, &findings) {
                warn(&warning);
            }
            Err(error)
        }
    }
}

/// The same for work that answers a query. With a `summand`, it may be about several recordings.
pub fn report<T>(
    arguments: &DecodingArguments,
    query: &Query,
    needs: Needs,
    summand: Option<Summand>,
    work: impl FnOnce(&Job, &mut Reporter) -> Result<T>,
) -> Result<(T, Outcome)> {
    let recordings = arguments.each();
    if let Some(summand) = summand
        && recordings.len() > 1
    {
        return several::report(&recordings, query, needs, summand, work);
    }
    let ((answer, note), mut outcome) = decode(arguments, needs, |job| {
        let mut reporter = job.reporter(query);
        Ok((work(job, &mut reporter)?, reporter.note()))
    })?;
    outcome.note = note;
    Ok((answer, outcome))
}

/// Tells the outcome, and puts the output in place unless the decode has failed.
pub fn finish(staged: StagedFile, outcome: Outcome, out: &Path) -> Result<ExitCode> {
    let failed = outcome.failed;
    let status = crate::messages::tell_outcome(outcome);
    if failed && staged.is_held_back() {
        return Ok(leave_unwritten(out));
    }
    staged.commit()?;
    Ok(status)
}

/// Says that a failed decode has left `out` as it was, and returns the exit status for that.
pub fn leave_unwritten(out: &Path) -> ExitCode {
    let out = out.display();
    tell(
        "error",
        &format!("{out} was not written, because the decode is incomplete"),
    );
    ExitCode::FAILURE
}
