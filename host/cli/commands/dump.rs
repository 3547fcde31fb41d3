//! `ptframe dump`.

use crate::arguments::{FileArguments, SourceArguments};
use crate::standard_output;
use anyhow::Result;
use ptframe::Trace;
use std::io::{BufWriter, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// Accepted as in the other commands; a dump uses one thread
    #[arg(short, long, value_name = "N", hide = true)]
    jobs: Option<usize>,
    #[command(flatten)]
    files: FileArguments,
}

/// Prints the dump on standard output.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let trace = arguments.source.open(&arguments.files, None)?;
    print(&trace, &arguments.source)?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the dump of a trace that was opened from `source`.
pub fn print(trace: &Trace, source: &SourceArguments) -> Result<()> {
    crate::messages::tell_damage(trace);
    let file = standard_output::for_streaming()?;
    let mut out = BufWriter::with_capacity(standard_output::BUFFER_BYTES, file);
    ptframe::internal::dump(trace, &source.path().to_string_lossy(), &mut out)?;
    Ok(out.flush()?)
}
