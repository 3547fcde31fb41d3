//! Reads and writes the files of compiler profiles, for `export` and `merge`.

use crate::staging::{StagedFolder, cannot_write};
use anyhow::{Context, Result, ensure};
use ptframe_pgo::Profile;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

/// How much of a file is looked at to tell a profile from a large file of another kind.
const SNIFFED_BYTES: u64 = 4096;

/// Writes each profile under its name, and puts the folder in place as `out`.
pub fn write_folder(
    staged: StagedFolder,
    out: &Path,
    files: &BTreeMap<String, Profile>,
) -> Result<()> {
    for (name, profile) in files {
        File::create_new(staged.path().join(name))
            .and_then(|mut file| write_profile(&mut file, profile))
            .with_context(|| cannot_write(&out.join(name)))?;
    }
    // A profile has its binary's name, so `-o .` must not take the binary for an old profile.
    staged.commit(|path| path.is_file() && read_profile(path).is_ok())
}

/// Writes a profile in its own format.
pub fn write_profile(file: &mut File, profile: &Profile) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(crate::standard_output::BUFFER_BYTES, file);
    profile.write(&mut out)?;
    out.flush()
}

/// Reads a profile of any format from a file, or for `-` from standard input.
pub fn read_profile(path: &Path) -> Result<Profile> {
    let mut input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
    ensure!(
        ptframe_pgo::looks_like_profile(&bytes),
        "it is not a profile for BOLT, AutoFDO or LLVM"
    );
    input.read_to_end(&mut bytes)?;
    Ok(ptframe_pgo::parse(&bytes)?)
}
