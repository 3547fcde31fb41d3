//! `ptframe plugins new`.

use super::print::say;
use crate::staging::{StagedFolder, cannot_write};
use anyhow::{Context, Result, ensure};
use ptframe_sdk::driver::{NAME_RULE, is_name};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

#[derive(clap::Args)]
pub struct Arguments {
    /// The plugin's name, and the folder to make; in a path, the last part is the name
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Depend on this `sdk` folder of ptframe's source [default: put a copy of the SDK in the
    /// project]
    #[arg(long, value_name = "FOLDER")]
    sdk: Option<PathBuf>,
}

/// Writes the project, and prints how to build and check it.
pub fn run(Arguments { folder, sdk }: Arguments) -> Result<ExitCode> {
    let name = folder
        .file_name()
        .unwrap_or(folder.as_os_str())
        .to_string_lossy()
        .to_lowercase()
        .replace('_', "-");
    ensure!(
        is_name(&name),
        "`{name}` cannot name a plugin: use {NAME_RULE}"
    );
    let is_taken = fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(
        !is_taken,
        "{} is there already, and is not empty",
        folder.display()
    );
    let sdk = sdk.as_deref().map(sdk_folder).transpose()?;
    let staged = StagedFolder::create(&folder, &[])?;
    for (path, text) in ptframe_scaffold::project(&name, sdk.as_deref()) {
        write_file(&staged.path().join(path), text).with_context(|| cannot_write(&folder))?;
    }
    staged.commit(|_| false)?;
    say(&format!(
        "Wrote the plugin {name} in {}. There, run:",
        folder.display()
    ))?;
    say("  cargo build --release")?;
    say("  cargo run --example record -- sample")?;
    let library = format!(
        "target/release/libptframe_plugin_{}.so",
        name.replace('-', "_")
    );
    say(&format!(
        "  ptframe plugins check {library} sample/perf.data --symfs sample"
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn write_file(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, content)
}

/// Checks the value of `--sdk`, and returns it as an absolute path.
fn sdk_folder(folder: &Path) -> Result<String> {
    let has_crates = ["abi", "rust", "testkit"]
        .iter()
        .all(|name| folder.join(name).join("Cargo.toml").is_file());
    ensure!(
        has_crates,
        "{} is not the `sdk` folder of ptframe's source",
        folder.display()
    );
    folder
        .canonicalize()?
        .into_os_string()
        .into_string()
        .ok()
        .context("the path of the SDK is not UTF-8")
}
