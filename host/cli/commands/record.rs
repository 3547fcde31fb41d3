//! `ptframe record`.

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ptframe_recorder::{Request, System, Tracer};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind of trace [default: the best that this machine has]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Tracer::ALL.map(Tracer::plugin)).try_map(tracer))]
    plugin: Option<Tracer>,
    /// Give each thread a buffer, not each CPU; new threads and child processes are then not traced
    #[arg(long)]
    per_thread: bool,
    /// Trace the kernel too, and keep a copy of its code
    #[arg(long)]
    kernel: bool,
    /// Trace into virtual machines too; implies --kernel
    #[arg(long)]
    guest: bool,
    /// Keep only the latest trace, at each SIGUSR2 and at the end
    #[arg(long)]
    snapshot: bool,
    /// Trace a running process, until COMMAND ends or Ctrl-C
    #[arg(short, long, value_name = "PID")]
    pid: Option<u32>,
    /// Where perf writes the recording
    #[arg(short, long, value_name = "PATH", default_value = "perf.data")]
    output: PathBuf,
    /// Print perf's command, and do not run it
    #[arg(long)]
    dry_run: bool,
    /// Check the sys and proc in FOLDER in place of this machine's
    #[arg(long, value_name = "FOLDER", default_value = "/")]
    system_root: PathBuf,
    /// The program to trace, and its arguments
    #[arg(
        value_name = "COMMAND",
        trailing_var_arg = true,
        required_unless_present = "pid"
    )]
    command: Vec<OsString>,
}

fn tracer(name: String) -> Result<Tracer, &'static str> {
    Tracer::ALL
        .into_iter()
        .find(|tracer| tracer.plugin() == name)
        .ok_or("no such kind of trace")
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        plugin: tracer,
        per_thread,
        kernel,
        guest,
        snapshot,
        pid,
        output,
        dry_run,
        system_root,
        command,
    } = arguments;
    system_root
        .metadata()
        .with_context(|| format!("--system-root {}", system_root.display()))?;
    let request = Request {
        tracer,
        per_thread,
        kernel,
        guest,
        snapshot,
        pid,
    };
    let mut plan = ptframe_recorder::plan(&System::new(&system_root), &request);
    let mut record = crate::stand_in::perf_command().unwrap_or_else(|error| {
        if dry_run {
            &mut plan.warnings
        } else {
            &mut plan.problems
        }
        .push(format!("{error:#}"));
        Command::new("perf")
    });
    if !plan.problems.is_empty() {
        plan.problems
            .iter()
            .for_each(|problem| crate::messages::tell("error", problem));
        return Ok(ExitCode::from(crate::UNUSABLE));
    }
    plan.warnings
        .iter()
        .for_each(|warning| crate::messages::tell("warning", warning));
    record
        .arg("record")
        .args(&plan.arguments)
        .arg("-o")
        .arg(output);
    if !command.is_empty() {
        record.arg("--").args(command);
    }
    if dry_run {
        let words: Vec<_> = [record.get_program()]
            .into_iter()
            .chain(record.get_args())
            .map(quoted)
            .collect();
        io::stdout().write_all(&[words.join(&b' '), b"\n".into()].concat())?;
        return Ok(ExitCode::SUCCESS);
    }
    // perf takes this process's place, so signals reach it and its status is ours.
    Err(record.exec()).with_context(|| format!("cannot run {}", record.get_program().display()))
}

/// As a shell reads it back.
fn quoted(word: &OsStr) -> Vec<u8> {
    let bytes = word.as_bytes();
    if !bytes.is_empty()
        && bytes
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./,=@:+%".contains(byte))
    {
        return bytes.into();
    }
    [
        b"'",
        &bytes
            .split(|&byte| byte == b'\'')
            .collect::<Vec<_>>()
            .join(&b"'\\''"[..])[..],
        b"'",
    ]
    .concat()
}
