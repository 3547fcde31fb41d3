//! The export formats that are profiles for compilers.

use crate::arguments::DecodingArguments;
use crate::messages::warn;
use crate::profile_files::write_folder;
use crate::run::{self, Needs};
use crate::staging::StagedFolder;
use anyhow::{Result, ensure};
use ptframe::internal::diagnosis::Demand;
use ptframe_pgo::{Options, ProfileSet};
use std::path::Path;
use std::process::ExitCode;

/// Writes a folder with a profile for each binary, summed over all the recordings that are named.
pub fn export(arguments: &DecodingArguments, options: Options, out: &Path) -> Result<ExitCode> {
    let recordings = arguments.each();
    let inputs: Vec<_> = recordings
        .iter()
        .map(|recording| recording.source.path())
        .collect();
    let staged = StagedFolder::create(out, &inputs)?;
    let needs = Needs {
        wants: ptframe::internal::WANTS_NO_ADDRESSES,
        demand: Demand::TraceOrBranchStacks,
        ..Needs::default()
    };
    let mut set = ProfileSet::default();
    // Why each recording that gives no profile gives none.
    let mut reasons = Vec::new();
    let mut failed = false;
    for (recording, input) in recordings.iter().zip(&inputs) {
        let input = input.display();
        let (collected, mut outcome) = run::decode(recording, needs, |job| {
            let collected = job.compiler_profiles(options)?;
            if collected.profiles.is_empty() {
                let reason = job.why_no_compiler_profile();
                reasons.push(format!("{input} gives an empty profile: {reason}"));
            }
            Ok(collected)
        })?;
        for profile in collected.profiles {
            set.add(profile);
        }
        outcome.warnings.extend(collected.warnings);
        if inputs.len() > 1 {
            for warning in &mut outcome.warnings {
                *warning = format!("{input}: {warning}");
            }
        }
        failed |= outcome.failed;
        _ = crate::messages::tell_outcome(outcome);
    }
    ensure!(!set.is_empty(), "{}", reasons.join("\n"));
    for reason in &reasons {
        warn(reason);
    }
    if failed {
        return Ok(run::leave_unwritten(out));
    }
    write_folder(staged, out, &set.into_files())?;
    Ok(ExitCode::SUCCESS)
}
