//! `ptframe inject`.

use crate::arguments::DecodingArguments;
use crate::run::{self, Needs};
use crate::staging::StagedFile;
use anyhow::{Result, ensure};
use ptframe_inject::Options;
use ptframe_samples::Itrace;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Which samples to make from the trace, in perf's letters: i100usle for PT profiles, i1000il64 for ETM
    // Without letters, what `perf inject --itrace` makes.
    #[arg(long, value_name = "LETTERS", num_args = 0..=1, require_equals = true, default_missing_value = "iybxwpoIe")]
    #[arg(required = true)]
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

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (options, out) = (
        Options {
            itrace: arguments.itrace,
            strip: arguments.strip,
        },
        &arguments.output,
    );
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
        let advice = "the input's kcore_dir is not copied: for the kernel's names, pass its kallsyms with --kallsyms";
        outcome.warnings.push(advice.into());
    }
    super::export::finish(staged, outcome, out)
}
