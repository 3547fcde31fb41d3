//! `ptframe export`.

mod stacks;

use crate::arguments::DecodingArguments;
use crate::run::{self, Needs};
use crate::staging::StagedFile;
use anyhow::Result;
use ptframe_engine::Decoding;
use stacks::{StackArguments, StackFormat};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
    /// The file or folder to write, or - for standard output. It is replaced only when the export is complete
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    stacks: StackArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One page with a flame graph and a call tree
    Html,
    /// Folded stacks, for flame graph tools
    Folded,
    /// A timeline of calls for Perfetto
    Perfetto,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.format {
        Format::Html => export_stacks(&arguments, StackFormat::Html),
        Format::Folded => export_stacks(&arguments, StackFormat::Folded),
        Format::Perfetto => export_stacks(&arguments, StackFormat::Perfetto),
    }
}

fn export_stacks(arguments: &Arguments, format: StackFormat) -> Result<ExitCode> {
    let write = |decoding: &Decoding, out: &mut (dyn Write + Send)| arguments.stacks.write(format, decoding, out);
    export_stream(arguments, arguments.stacks.wants(format), write)
}

/// Exports a format that is written from start to end.
fn export_stream(
    arguments: &Arguments,
    wants: u32,
    write: impl FnOnce(&Decoding, &mut (dyn Write + Send)) -> Result<()>,
) -> Result<ExitCode> {
    let mut staged = StagedFile::create(&arguments.output, &[arguments.decoding.source.path()])?;
    let needs = Needs { wants, streams_to_output: arguments.output == Path::new("-") };
    let ((), outcome) = run::decode(&arguments.decoding, needs, |decoding| {
        let mut out = BufWriter::with_capacity(1 << 16, staged.file());
        write(decoding, &mut out)?;
        Ok(out.flush()?)
    })?;
    if !outcome.failed {
        staged.commit()?;
    }
    Ok(outcome.tell())
}
