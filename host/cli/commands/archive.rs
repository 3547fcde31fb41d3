//! `ptframe archive`.

use crate::arguments::{FileArguments, SourceArguments};
use crate::messages::{shrank, tell};
use crate::staging::{StagedFolder, cannot_write};
use crate::{fatal, inputs};
use anyhow::{Result, anyhow};
use ptframe::internal::diagnosis::{self, Outcome, words};
use ptframe::internal::{self, ArchiveContents};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to make [default: the recording's name with .ptframe added]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Make no archive, and exit with status 1, if a binary is missing
    #[arg(long)]
    strict: bool,
    /// Also copy the source files that the debug information names, for `annotate`
    #[arg(long, alias = "source")]
    sources: bool,
    #[command(flatten)]
    source: SourceArguments,
    #[command(flatten)]
    files: FileArguments,
}

/// Writes the archive, and warns of what it lacks.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        output,
        strict,
        sources,
        source,
        files,
    } = arguments;
    let trace = source.open(&files, None)?;
    crate::messages::tell_damage(&trace);
    let sizes = inputs::Sizes::of(&trace);
    let out = output.unwrap_or_else(|| default_output(source.path()));
    let staged = StagedFolder::create(&out, &[source.path()])?;
    let contents = internal::gather_archive(&trace, sources, &staged.path()).map_err(|error| {
        if let Some(path) = fatal::shrunk_file() {
            return anyhow!(shrank(&path));
        }
        match error.downcast_ref::<ptframe_archive::Error>() {
            Some(cause) if !cause.is_about_reading() => error.context(cannot_write(&out)),
            _ => error,
        }
    })?;
    inputs::note_trace(&trace);
    sizes.check()?;

    let mut warnings = warnings_about(&contents);
    // The notes say what is wrong with damaged files.
    let failed = strict && !(warnings.is_empty() && contents.damaged.is_empty());
    warnings.extend(contents.notes);
    if sources && contents.sources == 0 {
        warnings
            .push("no source file was found; build with -g, or pass --source-map OLD=NEW".into());
    }
    if !failed {
        staged.commit_whole(ptframe_archive::is_part_of_archive)?;
        let out = out.display();
        tell(
            "note",
            &format!("wrote {out}; read it with `ptframe decode {out}`"),
        );
    }
    Ok(crate::messages::tell_outcome(Outcome {
        warnings,
        failed,
        ..Outcome::default()
    }))
}

fn default_output(recording: &Path) -> PathBuf {
    let mut name = match recording.file_name() {
        Some(name) if name != "-" => name.to_owned(),
        _ => "perf.data".into(),
    };
    name.push(".ptframe");
    name.into()
}

/// What the archive lacks.
fn warnings_about(contents: &ArchiveContents) -> Vec<String> {
    let mut warnings = Vec::new();
    let missing: Vec<_> = contents
        .missing
        .iter()
        .map(diagnosis::missing_file)
        .collect();
    if !missing.is_empty() {
        let files = words::count(missing.len() as u64, "file");
        let heading = format!("the archive lacks {files}, whose trace will not decode");
        warnings.push(words::list(
            &heading,
            &missing,
            "`ptframe info` lists them all",
        ));
    }
    if let Some(name) = contents.left_behind.first() {
        warnings.push(format!(
            "the code of {} is in no file, so the archive lacks it\n  \
             for a running kernel, record with --kcore",
            words::one_line(name)
        ));
    }
    warnings
}
