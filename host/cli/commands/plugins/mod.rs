//! `ptframe plugins`.

mod check;
mod install;
mod list;
mod new;
mod print;
mod supervisor;

use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
#[allow(
    clippy::large_enum_variant,
    reason = "there is one, for the life of the program"
)]
enum Command {
    /// Show where each plugin comes from, its options and what it shadows (the default)
    List,
    /// Write a working Rust project for a new plugin
    New(new::Arguments),
    /// Run the conformance checks on a plugin
    Check(check::Arguments),
    /// Copy a library, with a manifest, to where ptframe finds it
    Install(install::Arguments),
}

/// Runs the subcommand, which is `list` by default.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.command.unwrap_or(Command::List) {
        Command::List => list::run(),
        Command::New(arguments) => new::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Install(arguments) => install::run(arguments),
    }
}
