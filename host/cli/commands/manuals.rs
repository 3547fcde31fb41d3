//! `ptframe manuals`, a hidden command for packagers: man pages and shell completions, made from the options.

use crate::staging::cannot_write;
use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Gets the folders `man` and `completions`
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments) -> Result<ExitCode> {
    let write = || {
        let (pages, completions) = (folder.join("man"), folder.join("completions"));
        fs::create_dir_all(&pages)?;
        fs::create_dir_all(&completions)?;
        clap_mangen::generate_to(crate::CommandLine::command(), pages)?;
        [Shell::Bash, Shell::Fish, Shell::Zsh]
            .into_iter()
            .try_for_each(|shell| {
                clap_complete::generate_to(
                    shell,
                    &mut crate::CommandLine::command(),
                    "ptframe",
                    &completions,
                )
                .map(drop)
            })
    };
    write().with_context(|| cannot_write(&folder))?;
    Ok(ExitCode::SUCCESS)
}
