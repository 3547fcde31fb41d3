//! `ptframe plugins`.

mod check;
mod install;
mod list;
mod new;

use anyhow::Result;
use std::io::{self, Write};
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

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.command.unwrap_or(Command::List) {
        Command::List => list::run(),
        Command::New(arguments) => new::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Install(arguments) => install::run(arguments),
    }
}

/// Prints a line. It may quote a plugin or a manifest, so it is escaped.
fn say(line: &str) -> io::Result<()> {
    let mut text = Vec::new();
    ptframe_text::escape(&mut text, line.as_bytes());
    text.push(b'\n');
    io::stdout().write_all(&text)
}
