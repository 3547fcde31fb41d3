//! `ptframe record`.

use crate::messages::{UNUSABLE, tell, warn};
use crate::stand_in::{perf_command, programs_on_path};
use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ptframe_recorder::{Function, Request, System, Tracer};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind of trace [default: the best that this machine has]
    #[arg(long, value_name = "NAME", value_parser = tracer_parser())]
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
    /// Trace only this function of the program, of FILE, or with @kernel of the kernel; not what it
    /// calls. Give it once for each function
    #[arg(long = "function", value_name = "NAME[@FILE]")]
    functions: Vec<String>,
    /// Count cycles, to time short calls; this makes much more trace
    #[arg(long)]
    cycles: bool,
    /// Run perf even if a check of this machine fails
    #[arg(long)]
    force: bool,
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

fn tracer_parser() -> impl TypedValueParser<Value = Tracer> {
    let names = PossibleValuesParser::new(Tracer::ALL.map(Tracer::plugin));
    names.try_map(|name| {
        Tracer::ALL
            .into_iter()
            .find(|tracer| tracer.plugin() == name)
            .ok_or("no such kind of trace")
    })
}

/// Checks the machine, and replaces this process with `perf record`.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        plugin: tracer,
        per_thread,
        kernel,
        guest,
        snapshot,
        functions,
        cycles,
        force,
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
        cycles,
        functions: functions
            .iter()
            .map(|text| function(text, pid, &command).with_context(|| format!("--function {text}")))
            .collect::<Result<_>>()?,
    };
    let perf = perf_command();
    let mut system = System::new(&system_root);
    if let Ok(perf) = &perf {
        system = system.with_perf(perf.get_program().as_ref());
    }
    let mut plan = ptframe_recorder::plan(&system, &request);
    if force {
        plan.warnings.append(&mut plan.problems);
    } else if let Some(last) = plan.problems.last_mut() {
        *last += "\n  if a check is wrong, pass --force";
    }
    let mut record = match perf {
        Ok(command) => command,
        Err(error) => {
            if dry_run {
                plan.warnings.push(format!("{error:#}"));
            } else {
                plan.problems.push(format!("{error:#}"));
            }
            Command::new("perf")
        }
    };
    if !plan.problems.is_empty() {
        for problem in &plan.problems {
            tell("error", problem);
        }
        return Ok(ExitCode::from(UNUSABLE));
    }
    for warning in &plan.warnings {
        warn(warning);
    }
    record
        .arg("record")
        .args(&plan.arguments)
        .arg("-o")
        .arg(output);
    if !command.is_empty() {
        record.arg("--").args(command);
    }
    if dry_run {
        io::stdout().write_all(&shell_line(&record))?;
        return Ok(ExitCode::SUCCESS);
    }
    // perf takes this process's place, so signals reach it and its status is ours.
    Err(record.exec()).with_context(|| format!("cannot run {}", record.get_program().display()))
}

/// Parses `NAME[@FILE]`. Without a file, the function is in the program that is traced.
fn function(text: &str, pid: Option<u32>, command: &[OsString]) -> Result<Function> {
    let (name, file) = text.split_once('@').unwrap_or((text, ""));
    let name = name.trim().to_owned();
    ensure!(!name.is_empty(), "it has no name");
    let path = match (file.trim(), pid) {
        ("kernel", _) => return Ok(Function { name, file: None }),
        ("", Some(pid)) => format!("/proc/{pid}/exe").into(),
        ("", None) => find_program(command.first().context("there is no COMMAND")?.as_ref())?,
        (file, _) => PathBuf::from(file),
    };
    let real_path = path
        .canonicalize()
        .with_context(|| path.display().to_string())?;
    let file = real_path.to_str().context("its file's path is not UTF-8")?;
    Ok(Function {
        name,
        file: Some(file.into()),
    })
}

/// Finds a program as a shell would.
fn find_program(name: &Path) -> Result<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let first = programs_on_path(name).into_iter().next();
    first.with_context(|| format!("{} is not on PATH", name.display()))
}

/// Returns the line that runs `command` in a shell.
fn shell_line(command: &Command) -> Vec<u8> {
    let mut line = quoted(command.get_program());
    for argument in command.get_args() {
        line.push(b' ');
        line.extend(quoted(argument));
    }
    line.push(b'\n');
    line
}

/// Puts a word in single quotes, unless a shell would read it as it is.
fn quoted(word: &OsStr) -> Vec<u8> {
    let bytes = word.as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./,=@:+%".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return bytes.into();
    }
    let mut quoted = vec![b'\''];
    for &byte in bytes {
        if byte == b'\'' {
            quoted.extend(b"'\\''");
        } else {
            quoted.push(byte);
        }
    }
    quoted.push(b'\'');
    quoted
}
