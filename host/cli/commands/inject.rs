//! `ptframe inject`.

use crate::arguments::DecodingArguments;
use crate::run::{self, Needs};
use crate::staging::StagedFile;
use anyhow::{Result, ensure};
use ptframe_inject::Options;
use ptframe_samples::Itrace;
use std::path::PathBuf;
use std::process::ExitCode;

/// What `perf inject --itrace` makes when it is given no letters.
const DEFAULT_ITRACE: &str = "iybxwpoIefmtaM";

#[derive(clap::Args)]
pub struct Arguments {
    /// Which samples to make from the trace, in perf's letters: i100usle for PT profiles, i1000il64
    /// for ETM
    #[arg(long, value_name = "LETTERS", required = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = DEFAULT_ITRACE)]
    itrace: Itrace,
    /// Leave out the recording's own samples, and context switches
    #[arg(long)]
    strip: bool,
    /// The perf.data to write, or - for standard output. It is replaced only when it is complete
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    decoding: DecodingArguments,
}

/// Writes the new perf.data.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let options = Options {
        itrace: arguments.itrace,
        strip: arguments.strip,
    };
    let out = &arguments.output;
    ensure!(
        options.itrace.log.is_none(),
        "inject keeps no decoder log: use --itrace=d with `ptframe decode`"
    );
    let mut staged = StagedFile::create_seekable(out, &[arguments.decoding.source.path()])?;
    let needs = Needs {
        wants: options.itrace.wants(),
        ..Needs::default()
    };
    let ((samples, has_kcore), mut outcome) = run::decode(&arguments.decoding, needs, |job| {
        staged.check_against(job.trace())?;
        let samples = staged.fill(|file| Ok(job.inject(&options, file)?))?;
        Ok((samples, job.has_kcore()))
    })?;
    if samples == 0 && !options.itrace.add_chains && !options.itrace.add_last_branches {
        outcome
            .warnings
            .push("no sample was made from the trace".into());
    }
    if has_kcore {
        let advice = "the input's kcore_dir is not copied: for the kernel's names, pass its \
            kallsyms with --kallsyms";
        outcome.warnings.push(advice.into());
    }
    run::finish(staged, outcome, out)
}
