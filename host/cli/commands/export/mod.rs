//! `ptframe export`.

#[cfg(feature = "parquet")]
mod parquet;
mod profiles;
mod reports;
#[cfg(feature = "sqlite")]
mod sqlite;
mod table;
mod timeline;

use crate::arguments::DecodingArguments;
use crate::run::{self, Needs};
use crate::staging::StagedFile;
use crate::standard_output::BUFFER_BYTES;
use anyhow::{Result, ensure};
use ptframe::ExportFormat;
use ptframe::internal::Job;
use ptframe_report::{Reporter, Summand};
use reports::ReportArguments;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
    /// The file or folder to write, or - for standard output. It is replaced only when the export
    /// is complete
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// For autofdo: count addresses from the first loadable segment, as old versions of AutoFDO do
    #[arg(long)]
    from_first_segment: bool,
    #[command(flatten)]
    decoding: DecodingArguments,
    #[command(flatten)]
    reports: ReportArguments,
    #[command(flatten)]
    table: table::TableArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One page with a flame graph, tables and annotated source
    Html,
    /// Folded stacks, for flame graph tools
    Folded,
    /// A timeline of calls for Perfetto
    Perfetto,
    /// Coverage of lines, functions and branches, for `genhtml`
    Lcov,
    /// Costs by line and by call, for KCachegrind
    Callgrind,
    /// Stacks with lines, for pprof
    Pprof,
    /// A table for DuckDB, pandas or Spark
    Parquet,
    /// Branches and calls in perf's database schema
    Sqlite,
    /// The same, as a script for `psql`
    #[value(alias = "postgresql")]
    Postgres,
    /// A folder of profiles for `perf2bolt --pa`
    Bolt,
    /// A folder of profiles for AutoFDO's `--profiler=text`
    Autofdo,
    /// A folder of profiles for `llvm-profgen --unsymbolized-profile`
    Llvm,
}

/// Writes the format that was chosen.
pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.decoding.source.trusts_timestamps = arguments.table.only_trusts_timestamps();
    if !matches!(arguments.format, Format::Parquet) {
        arguments.table.refuse()?;
    }
    arguments.decoding.files.prefers_kcore = matches!(
        arguments.format,
        Format::Bolt | Format::Autofdo | Format::Llvm
    );
    let from_first_segment = arguments.from_first_segment;
    ensure!(
        !from_first_segment || matches!(arguments.format, Format::Autofdo),
        "--from-first-segment applies only to --format autofdo"
    );
    if matches!(
        arguments.format,
        Format::Sqlite | Format::Postgres | Format::Bolt | Format::Autofdo | Format::Llvm
    ) {
        arguments.reports.check(None)?;
    }
    let options = |format| ptframe_pgo::Options {
        format,
        from_first_segment,
    };
    let export_profiles =
        |format| profiles::export(&arguments.decoding, options(format), &arguments.output);
    match arguments.format {
        #[cfg(feature = "parquet")]
        Format::Parquet => parquet::export(&arguments),
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => left_out("parquet"),
        #[cfg(feature = "sqlite")]
        Format::Sqlite => sqlite::export(&arguments),
        #[cfg(not(feature = "sqlite"))]
        Format::Sqlite => left_out("sqlite"),
        Format::Postgres => export_stream(
            &arguments,
            Needs::of(ptframe_database::wants()),
            |job, out| Ok(job.write_postgres(out)?),
        ),
        Format::Bolt => export_profiles(ptframe_pgo::Format::Bolt),
        Format::Autofdo => export_profiles(ptframe_pgo::Format::AutoFdo),
        Format::Llvm => export_profiles(ptframe_pgo::Format::Llvm),
        Format::Html => export_report(&arguments, ExportFormat::Html),
        Format::Folded => export_report(&arguments, ExportFormat::Folded),
        Format::Perfetto => export_report(&arguments, ExportFormat::Perfetto),
        Format::Lcov => export_report(&arguments, ExportFormat::Lcov),
        Format::Callgrind => export_report(&arguments, ExportFormat::Callgrind),
        Format::Pprof => export_report(&arguments, ExportFormat::Pprof),
    }
}

fn export_report(arguments: &Arguments, format: ExportFormat) -> Result<ExitCode> {
    let reports = &arguments.reports;
    reports.check(Some(format))?;
    let query = reports.to_query(format);
    let summand = match format {
        ExportFormat::Html => Some(Summand::Page),
        ExportFormat::Folded => Some(Summand::Profile),
        ExportFormat::Lcov => Some(Summand::Flow),
        _ => None,
    };
    let (mut staged, needs) = stage(arguments, Needs::of(format.wants(&query)))?;
    let write = |job: &Job, reporter: &mut Reporter| {
        fill(&mut staged, job, |out| reports.write(format, reporter, out))
    };
    let ((), mut outcome) = run::report(&arguments.decoding, &query, needs, summand, write)?;
    if !reports.needs_lines(format) {
        outcome.note = None;
    }
    run::finish(staged, outcome, &arguments.output)
}

/// Refuses a format whose cargo feature, of the same name, was left out.
#[cfg(not(all(feature = "parquet", feature = "sqlite")))]
fn left_out(format: &str) -> Result<ExitCode> {
    anyhow::bail!(
        "this ptframe cannot write --format {format}: it was built without the cargo feature \
         {format}\n  build it again with --features {format}"
    )
}

/// Exports a format that is written from start to end.
fn export_stream(
    arguments: &Arguments,
    needs: Needs,
    write: impl FnOnce(&Job, &mut (dyn Write + Send)) -> Result<()>,
) -> Result<ExitCode> {
    let (mut staged, needs) = stage(arguments, needs)?;
    let ((), outcome) = run::decode(&arguments.decoding, needs, |job| {
        fill(&mut staged, job, |out| write(job, out))
    })?;
    run::finish(staged, outcome, &arguments.output)
}

fn stage(arguments: &Arguments, mut needs: Needs) -> Result<(StagedFile, Needs)> {
    needs.streams_to_output = arguments.output == Path::new("-");
    let recordings = arguments.decoding.each();
    let inputs: Vec<&Path> = recordings.iter().map(|it| it.source.path()).collect();
    Ok((StagedFile::create(&arguments.output, &inputs)?, needs))
}

fn fill(
    staged: &mut StagedFile,
    job: &Job,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    staged.check_against(job.trace())?;
    staged.fill(|file| {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
        write(&mut out)?;
        Ok(out.flush()?)
    })
}
