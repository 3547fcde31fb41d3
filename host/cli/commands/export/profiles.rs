//! The export formats that are profiles for compilers.

use crate::arguments::DecodingArguments;
use crate::diagnosis::Demand;
use crate::run::{self, Needs};
use crate::staging::{StagedFolder, cannot_write};
use anyhow::{Context, Result, ensure};
use ptframe_pgo::{Options, Profile, ProfileSet};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process::ExitCode;

pub fn export(arguments: &DecodingArguments, options: Options, out: &Path) -> Result<ExitCode> {
    let recordings = arguments.each();
    let inputs: Vec<_> = recordings
        .iter()
        .map(|recording| recording.source.path())
        .collect();
    let staged = StagedFolder::create(out, &inputs)?;
    let (mut set, mut reasons, mut failed) = (ProfileSet::default(), Vec::new(), false);
    let needs = Needs {
        demand: Demand::TraceOrBranchStacks,
        ..Needs::default()
    };
    for (recording, input) in recordings.iter().zip(&inputs) {
        let ((collected, reason), mut outcome) = run::decode(recording, needs, |job| {
            let collected = job.compiler_profiles(options)?;
            let reason = collected
                .profiles
                .is_empty()
                .then(|| job.why_no_compiler_profile());
            Ok((collected, reason))
        })?;
        collected
            .profiles
            .into_iter()
            .for_each(|profile| set.add(profile));
        reasons.extend(
            reason.map(|reason| format!("{} gives an empty profile: {reason}", input.display())),
        );
        outcome.warnings.extend(collected.warnings);
        if inputs.len() > 1 {
            outcome
                .warnings
                .iter_mut()
                .for_each(|warning| *warning = format!("{}: {warning}", input.display()));
        }
        failed |= outcome.failed;
        _ = outcome.tell();
    }
    ensure!(!set.is_empty(), "{}", reasons.join("\n"));
    reasons
        .iter()
        .for_each(|reason| crate::messages::tell("warning", reason));
    if failed {
        return Ok(super::leave_unwritten(out));
    }
    write_folder(staged, out, &set.into_files())?;
    Ok(ExitCode::SUCCESS)
}

pub fn write_folder(
    staged: StagedFolder,
    out: &Path,
    files: &BTreeMap<String, Profile>,
) -> Result<()> {
    for (name, profile) in files {
        let write = || write_profile(&mut File::create_new(staged.path().join(name))?, profile);
        write().with_context(|| cannot_write(&out.join(name)))?;
    }
    // A profile has its binary's name, so `-o .` must not take the binary for an old profile.
    staged.commit(|path| path.is_file() && read_profile(path).is_ok())
}

pub fn write_profile(file: &mut File, profile: &Profile) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    profile.write(&mut out)?;
    out.flush()
}

pub fn read_profile(path: &Path) -> Result<Profile> {
    let mut input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    input.by_ref().take(4096).read_to_end(&mut bytes)?;
    ensure!(
        ptframe_pgo::looks_like_profile(&bytes),
        "it is not a profile for BOLT, AutoFDO or LLVM"
    );
    input.read_to_end(&mut bytes)?;
    Ok(ptframe_pgo::parse(&bytes)?)
}
