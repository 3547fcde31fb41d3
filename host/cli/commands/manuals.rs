//! `ptframe manuals`, a hidden command for packagers: man pages and shell completions, made from
//! the options.

use crate::CommandLine;
use crate::staging::cannot_write;
use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

#[derive(clap::Args)]
pub struct Arguments {
    /// Gets the folders `man` and `completions`
    folder: PathBuf,
}

/// Writes the man pages and the completions.
pub fn run(Arguments { folder }: Arguments) -> Result<ExitCode> {
    write_all(&folder).with_context(|| cannot_write(&folder))?;
    Ok(ExitCode::SUCCESS)
}

fn write_all(folder: &Path) -> io::Result<()> {
    let pages = folder.join("man");
    let completions = folder.join("completions");
    fs::create_dir_all(&pages)?;
    fs::create_dir_all(&completions)?;
    clap_mangen::generate_to(CommandLine::command(), pages)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut CommandLine::command(), "ptframe", &completions)?;
    }
    Ok(())
}
