//! `ptframe info`.

mod facts;
mod text;

use crate::arguments::{FileArguments, SourceArguments};
use anyhow::Result;
use facts::Facts;
use ptframe::Trace;
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Accepted as in the other commands; nothing is decoded
    #[arg(short, long, value_name = "N", hide = true)]
    jobs: Option<usize>,
    #[command(flatten)]
    source: SourceArguments,
    #[command(flatten)]
    files: FileArguments,
}

/// Prints the description, as text or JSON.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let trace = arguments.source.open(&arguments.files, None)?;
    let facts = Facts::of(&trace, &arguments.source);
    let text = if arguments.json {
        (serde_json::to_string_pretty(&facts)? + "\n").into_bytes()
    } else {
        text::of(&facts)
    };
    io::stdout().write_all(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the description on standard error, for `--verbose`.
pub fn tell(trace: &Trace, source: &SourceArguments) {
    // There is nowhere left to report a failure to.
    _ = io::stderr().write_all(&text::of(&Facts::of(trace, source)));
}
