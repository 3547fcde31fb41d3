//! `ptframe plugins install`: a vendor ships one file, and its manifest is made from its table.

use super::print::say;
use crate::inputs::same_file;
use crate::staging::{StagedFile, cannot_write};
use anyhow::{Context, Result};
use ptframe_loader::Manifest;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The plugin's shared library
    library: PathBuf,
    /// The folder to put it in [default: ~/.local/share/ptframe/plugins]
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
}

/// Copies the library, and writes its manifest beside it.
pub fn run(Arguments { library, into }: Arguments) -> Result<ExitCode> {
    let _watch = crate::fatal::watch();
    let plugin = ptframe_loader::load_library(&library)?.plugin;
    let folder = into
        .or_else(ptframe_loader::user_folder)
        .context("HOME is not set, so give a folder with --into")?;
    let name = plugin.info().name.to_text();
    let file_name = format!("libptframe_plugin_{}.so", name.replace('-', "_"));
    let manifest = Manifest::of(plugin, file_name.into());
    let manifest_path = folder.join(format!("{name}.toml"));
    fs::create_dir_all(&folder).with_context(|| cannot_write(&folder))?;
    let copy = folder.join(&manifest.library);
    let original = library.metadata()?;
    // The library goes first, so that no manifest names a file that is not there yet.
    if !copy.metadata().is_ok_and(|old| same_file(&old, &original)) {
        replace(&copy, &fs::read(&library)?)?;
    }
    replace(&manifest_path, manifest.to_toml()?.as_bytes())?;
    say(&format!(
        "Installed {name} {}: {}",
        manifest.version,
        manifest_path.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// Replaces a file by renaming, because a running ptframe may have the old library mapped.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut staged = StagedFile::create(path, &[])?;
    staged
        .file()
        .write_all(bytes)
        .with_context(|| cannot_write(path))?;
    staged.commit()
}
