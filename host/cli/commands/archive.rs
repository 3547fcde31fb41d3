//! `ptframe archive`.

use crate::arguments::{FileArguments, Opened, SourceArguments};
use crate::diagnosis::{self, words};
use crate::run::Outcome;
use crate::staging::{StagedFolder, cannot_write};
use anyhow::{Context, Result};
use ptframe_archive::Kind;
use ptframe_engine::Source;
use ptframe_session::{Binary, BinaryKind, MachineId};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to make [default: the recording's name with .ptframe added]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Make no archive, and exit with status 1, if a binary is missing
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    source: SourceArguments,
    #[command(flatten)]
    files: FileArguments,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        output,
        strict,
        source,
        files,
    } = arguments;
    let opened = source.open_leniently(&files)?;
    opened.tell_damage();
    let Opened {
        recording,
        plugin,
        mut inputs,
    } = opened;
    let out = output.unwrap_or_else(|| {
        let name = source
            .path()
            .file_name()
            .filter(|name| *name != "-")
            .unwrap_or("perf.data".as_ref());
        [name, ".ptframe".as_ref()]
            .into_iter()
            .collect::<std::ffi::OsString>()
            .into()
    });
    // A perf.data file says by itself which plugin it needs.
    let named = plugin.filter(|_| inputs.kind != Kind::Perf || source.plugin.is_some());
    inputs.plugin_name = named
        .map(|plugin| plugin.info().name.to_text().into())
        .or(inputs.plugin_name);
    let content = match &recording.source {
        Source::Perf(data) => data.file_bytes(),
        Source::Raw(raw) => raw.buffers().first().copied().unwrap_or_default(),
    };
    let staged = StagedFolder::create(&out, &[source.path()])?;
    ptframe_archive::gather(&inputs, content, &recording.session, &staged.path()).map_err(
        |error| {
            if error.is_about_reading() {
                error.into()
            } else {
                anyhow::Error::new(error).context(cannot_write(&out))
            }
        },
    )?;

    let archived = Opened::of_archive(&staged.path()).context("the archive would not open")?;
    let left_behind = ptframe_archive::left_behind(&recording.session, &archived.recording.session);
    let is_file = |binary: &&Binary| matches!(binary.kind, BinaryKind::File | BinaryKind::Raw);
    let traces_kernel = diagnosis::traces_kernel(&recording);
    // Where guests are known by their pids, the one that stands for all others is not needed.
    let knows_guests = recording
        .session
        .kernel_files()
        .any(|(machine, _)| machine.is_guest());
    let is_kernel = |binary: &Binary| {
        traces_kernel
            && binary.kind == BinaryKind::Kernel
            && !(knows_guests && binary.machine == MachineId::DEFAULT_GUEST)
    };
    let needed = recording
        .session
        .images()
        .filter(|binary| is_file(binary) || is_kernel(binary));
    let missing: Vec<_> = needed
        .filter_map(|binary| Some(diagnosis::missing_file(binary, binary.bytes().err()?)))
        .collect();
    let mut warnings = Vec::new();
    if !missing.is_empty() {
        let heading = format!(
            "the archive lacks {}, whose trace will not decode",
            words::count(missing.len() as u64, "file")
        );
        warnings.push(words::list(
            &heading,
            &missing,
            "`ptframe info` lists them all",
        ));
    }
    if let Some(binary) = left_behind.first() {
        let name = words::one_line(binary.name());
        warnings.push(format!(
            "the code of {name} is in no file, so the archive lacks it\n  for a running kernel, record with --kcore"
        ));
    }
    let failed = strict && !warnings.is_empty();
    warnings.extend(recording.session.notes());
    if !failed {
        staged.commit(ptframe_archive::is_part_of_archive)?;
        crate::tell(
            "note",
            &format!(
                "wrote {0}; read it with `ptframe decode {0}`",
                out.display()
            ),
        );
    }
    Ok(Outcome { warnings, failed }.tell())
}
