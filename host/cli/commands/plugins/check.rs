//! `ptframe plugins check`. The checks run in a child process, so that a crash or a hang is a result too.

use super::say;
use crate::arguments::{FileArguments, SourceArguments};
use anyhow::{Context as _, Result, ensure};
use clap::{CommandFactory, builder::Resettable};
use ptframe_loader::Loader;
use ptframe_testkit::conformance::{self, Observer, Verdict};
use std::io::{self, BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Starts the lines with which the child says what it is about to do.
const TRYING: &str = "trying  ";
/// The last try. A plugin that calls `exit(0)` before it has not passed.
const DONE: &str = "exiting";

#[derive(clap::Args)]
#[command(mut_arg("plugin", |plugin| plugin.hide(true).conflicts_with("library")))]
#[command(mut_arg("raw", |raw| raw.requires(Resettable::Reset).help("A file of trace without perf's records")))]
pub struct Arguments {
    /// The plugin: a shared library, a manifest or a name. Give a recording after it for the checks of decoding
    library: String,
    /// How long the plugin may take over one try
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
    /// Run the checks in this process and show each try, as a debugger needs
    #[arg(long)]
    in_process: bool,
    #[command(flatten)]
    source: SourceArguments,
    #[command(flatten)]
    files: FileArguments,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    if arguments.in_process {
        check(arguments)
    } else {
        supervise(arguments.timeout)
    }
}

fn supervise(timeout: u32) -> Result<ExitCode> {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    words.insert(
        words
            .iter()
            .position(|word| word == "--")
            .unwrap_or(words.len()),
        "--in-process".into(),
    );
    let mut child = Command::new(std::env::current_exe()?)
        .args(words)
        .stdout(Stdio::piped())
        .spawn()?;
    let output = BufReader::new(child.stdout.take().context("the checks have no output")?);
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        output
            .split(b'\n')
            .map_while(io::Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    let mut trying = String::new();
    let hung = loop {
        let line = match lines.recv_timeout(Duration::from_secs(timeout.into())) {
            Ok(line) => String::from_utf8_lossy(&line).into_owned(),
            Err(end) => break end == RecvTimeoutError::Timeout,
        };
        match line.strip_prefix(TRYING) {
            Some(what) => trying = what.into(),
            // The status still matters to someone who has stopped reading.
            None => _ = say(&line),
        }
    };
    if hung {
        child.kill()?;
    }
    let status = child.wait()?;
    let fault = match status.code() {
        _ if hung => format!("the plugin did not finish in {timeout} s (see --timeout)"),
        Some(code) if code != 0 && code <= crate::UNUSABLE.into() => {
            return Ok(ExitCode::from(code as u8));
        }
        Some(0) if trying == DONE => return Ok(ExitCode::SUCCESS),
        _ => format!("the plugin ended the process ({status})"),
    };
    _ = say(&format!("FAILED  {trying}: {fault}"));
    Ok(ExitCode::FAILURE)
}

fn check(
    Arguments {
        library,
        mut source,
        files,
        ..
    }: Arguments,
) -> Result<ExitCode> {
    // Other commands take perf.data when no recording is given, so only the parser knows whether one was.
    let matches = crate::CommandLine::command().get_matches();
    let own = matches
        .subcommand()
        .and_then(|(_, plugins)| plugins.subcommand());
    let has_recording = own.is_some_and(|(_, check)| check.contains_id("what"));
    let mut printer = Printer { failed: false };
    printer.trying("loading");
    let loaded = Loader::default().load(&library)?;
    let layout = match (loaded.has_layout, &loaded.library) {
        (true, _) => "every type matches the host's",
        (false, Some(_)) => {
            "the table's size matches; the library exports no layout to compare, as is usual in C"
        }
        (false, None) => "it is built in",
    };
    printer.finished("layout", Ok(layout.into()));
    conformance::check_tables(loaded.plugin, &mut printer);
    if has_recording {
        printer.trying("opening the recording");
        source.plugin = Some(library);
        let trace = source.open(&files, None)?;
        crate::diagnosis::tell_damage(&trace);
        ensure!(
            trace.plugin().is_some(),
            "{} holds no trace",
            source.path().display()
        );
        ptframe::internal::check_plugin(&trace, &mut printer);
    } else {
        _ = say("Give a recording too, to check decoding, splits and damaged input.");
    }
    printer.trying(DONE);
    Ok(ExitCode::from(u8::from(printer.failed)))
}

struct Printer {
    failed: bool,
}

impl Observer for Printer {
    fn trying(&mut self, what: &str) {
        _ = say(&format!("{TRYING}{what}"));
    }

    fn finished(&mut self, check: &str, verdict: Verdict) {
        self.failed |= verdict.is_err();
        _ = say(&match verdict {
            Ok(seen) => format!("ok      {check}: {seen}"),
            Err(fault) => format!("FAILED  {check}: {fault}"),
        });
    }
}
