//! Standing in for perf, when this program is called through a link of that name.

mod options;
mod real_perf;

pub use options::refusal_of_perf_option;
pub use real_perf::{perf_command, programs_on_path};

use crate::arguments::PerfHabits;
use crate::{Command, CommandLine};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use ptframe_script::FieldSelection;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

/// If this is set, each handover is explained on standard error.
const EXPLAIN: &str = "PTFRAME_EXPLAIN";

/// Whether the program was started under the name `perf`.
pub fn is_called_as_perf() -> bool {
    let program = env::args_os().next().unwrap_or_default();
    Path::new(&program).file_name() == Some("perf".as_ref())
}

/// Returns the command that answers in perf's place, or else replaces this process with the real
/// perf.
pub fn answer_or_hand_over() -> Result<Command> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let why = match answer(&arguments) {
        Ok(command) => return Ok(command),
        Err(why) => format!("this call is for the real perf, because {why:#}"),
    };
    let mut perf = perf_command().context(why.clone())?;
    if env::var_os(EXPLAIN).is_some_and(|value| !value.is_empty()) {
        crate::messages::tell("note", &why);
    }
    let error = perf.args(&arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", perf.get_program().display()))
}

/// Returns the command that does what perf would, or an error that says why there is none.
fn answer(arguments: &[OsString]) -> Result<Command> {
    let matches = CommandLine::command()
        .try_get_matches_from(as_decode(arguments)?)
        .map_err(unknown_options)?;
    let (_, options) = matches.subcommand().context("there is no command")?;
    check_options(options)?;
    let mut inputs = options.get_many::<PathBuf>("input").into_iter().flatten();
    ensure!(
        inputs.clone().count() < 2,
        "it names several recordings, of which perf reads only the last"
    );
    check_recording(inputs.next())?;
    Ok(CommandLine::from_arg_matches(&matches)?.command)
}

fn unknown_options(error: clap::Error) -> anyhow::Error {
    let text = error.to_string();
    let first_line = text.lines().next().unwrap_or_default();
    let problem = first_line
        .strip_prefix("error: ")
        .unwrap_or("they ask for help");
    anyhow!("ptframe does not take its options ({problem})")
}

/// Turns `[GLOBAL OPTIONS] script ARGUMENTS` into ptframe's command line.
fn as_decode(mut arguments: &[OsString]) -> Result<Vec<OsString>> {
    let mut line: Vec<OsString> = vec!["ptframe".into(), "decode".into()];
    loop {
        arguments = match arguments {
            [command, rest @ ..] if command == "script" => return Ok([&line, rest].concat()),
            [option, rest @ ..] if option == "--no-pager" => rest,
            [option, folder, rest @ ..] if option == "--buildid-dir" => {
                line.extend([option.clone(), folder.clone()]);
                rest
            }
            [other, ..] => bail!("ptframe does not stand in for `perf {}`", other.display()),
            [] => bail!("it has no command"),
        };
    }
}

/// Looks for what ptframe would parse, but not as perf does.
fn check_options(options: &ArgMatches) -> Result<()> {
    let values = |id| options.try_get_raw(id).ok().flatten().into_iter().flatten();
    if let Some(name) = values("paths").next() {
        bail!("it runs perf's script `{}`", name.display());
    }
    // ptframe does what their users mean, but does not print what perf would.
    for id in PerfHabits::IDS.into_iter().chain(["verbose", "xed"]) {
        let is_given = options.value_source(id) == Some(ValueSource::CommandLine);
        ensure!(!is_given, "it has --{}", id.replace('_', "-"));
    }
    let mut lists = ["comms", "dsos", "symbols", "stop_bt"]
        .into_iter()
        .flat_map(values);
    ensure!(
        !lists.any(|list| list.as_bytes().starts_with(b"file://")),
        "it reads a list from a file"
    );
    let mut fields = FieldSelection::default();
    for list in values("fields") {
        fields.apply(&list.to_string_lossy())?;
    }
    Ok(())
}

fn standard_input_is_pipe() -> bool {
    let file = io::stdin().as_fd().try_clone_to_owned().map(File::from);
    file.and_then(|file| file.metadata())
        .is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// Checks that ptframe can decode the recording. What is read from a stream would be lost to perf,
/// so only files and folders are looked at.
fn check_recording(input: Option<&PathBuf>) -> Result<()> {
    let reads_standard_input = match input {
        Some(path) => path == Path::new("-"),
        None => standard_input_is_pipe(),
    };
    ensure!(!reads_standard_input, "it reads standard input");
    let path = input.map_or(Path::new("perf.data"), PathBuf::as_path);
    ensure!(
        path.is_file() || path.is_dir(),
        "{} is neither a file nor a folder",
        path.display()
    );
    ptframe::internal::check_decodable(path)
}
