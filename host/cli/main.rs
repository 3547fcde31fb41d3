//! The `ptframe` command: options, messages and exit status, on top of the library.
//!
//! - `commands` has a module for each command, and `arguments` the options that they share.
//! - `run` wraps a decode, and `diagnosis` puts into words what it has lost.
//! - `staging` writes outputs whole or not at all, and `inputs` keeps them off files being read.
//! - `fatal` has the last word after a crash.
//! - `stand_in` answers for perf.
//!
//! `CommandLine` is made of the commands' options, and a few commands need it in turn, to parse or
//! to describe the whole command line.

mod arguments;
mod commands;
mod fatal;
mod inputs;
mod memory_limit;
mod messages;
mod profile_files;
mod progress;
mod run;
mod several;
mod staging;
mod stand_in;
mod standard_output;

use clap::{Parser, Subcommand};
use std::io;
use std::process::ExitCode;

/// Decodes hardware traces: Intel PT and BTS, Arm CoreSight and SPE, and RISC-V.
#[derive(Parser)]
#[command(name = "ptframe", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(
    clippy::large_enum_variant,
    reason = "there is one, for the life of the program"
)]
enum Command {
    /// Print a recording's samples, as `perf script` does
    #[command(visible_alias = "script")]
    Decode(commands::decode::Arguments),
    /// Count instructions, branches and errors, in all and for each binary and thread
    Stats(commands::stats::Arguments),
    /// Show where instructions and time went, who called what, and what ran last
    Report(commands::report::Arguments),
    /// Show source or assembly, with how often each line and each branch ran
    Annotate(commands::annotate::Arguments),
    /// Compare two recordings or builds, by function or by line
    Diff(commands::diff::Arguments),
    /// Write a flame graph, a timeline, coverage, a database or a compiler's profile
    Export(commands::export::Arguments),
    /// Sum compiler profiles that were exported on different machines
    Merge(commands::merge::Arguments),
    /// Write a perf.data with samples synthesized from the trace
    Inject(commands::inject::Arguments),
    /// Describe a recording without decoding it
    Info(commands::info::Arguments),
    /// Gather a recording and the files that it needs in one folder
    Archive(commands::archive::Arguments),
    /// Check this machine, and trace a command with `perf record`
    Record(commands::record::Arguments),
    /// Print records and packets, as `perf report -D` does
    Dump(commands::dump::Arguments),
    /// List, write, check and install decoder plugins
    Plugins(commands::plugins::Arguments),
    /// Write man pages and shell completions
    #[command(hide = true)]
    Manuals(commands::manuals::Arguments),
}

/// Reads the command line. For `--help`, a wrong option or a call to the real perf, it does not
/// return.
fn parse_command() -> anyhow::Result<Command> {
    if stand_in::is_called_as_perf() {
        return stand_in::answer_or_hand_over();
    }
    match CommandLine::try_parse() {
        Ok(line) => Ok(line.command),
        Err(error) => match stand_in::refusal_of_perf_option(&error) {
            Some(refusal) => Err(refusal),
            None => error.exit(),
        },
    }
}

fn run_command(command: Command) -> anyhow::Result<ExitCode> {
    // `record` becomes perf, and `plugins check` watches a child process in its own way.
    let is_watched = !matches!(command, Command::Record(_) | Command::Plugins(_));
    let _watch = is_watched.then(fatal::watch);
    match command {
        Command::Decode(arguments) => commands::decode::run(arguments),
        Command::Stats(arguments) => commands::stats::run(arguments),
        Command::Report(arguments) => commands::report::run(arguments),
        Command::Annotate(arguments) => commands::annotate::run(arguments),
        Command::Diff(arguments) => commands::diff::run(arguments),
        Command::Export(arguments) => commands::export::run(arguments),
        Command::Merge(arguments) => commands::merge::run(arguments),
        Command::Inject(arguments) => commands::inject::run(arguments),
        Command::Info(arguments) => commands::info::run(arguments),
        Command::Archive(arguments) => commands::archive::run(arguments),
        Command::Record(arguments) => commands::record::run(arguments),
        Command::Dump(arguments) => commands::dump::run(arguments),
        Command::Plugins(arguments) => commands::plugins::run(arguments),
        Command::Manuals(arguments) => commands::manuals::run(arguments),
    }
}

/// Whether the reader of the output has stopped reading, as `head` does. That is not a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    messages::io_cause(error).is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    match parse_command().and_then(run_command) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            messages::tell("error", &format!("{error:#}"));
            ExitCode::from(messages::UNUSABLE)
        }
    }
}
