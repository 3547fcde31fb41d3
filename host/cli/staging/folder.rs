//! An output that is a folder.

use super::paths::{cannot_write, follow_links, parent};
use super::scratch::{self, Scratch};
use crate::inputs::{self, KnownInputs};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A temporary folder whose entries [`commit`](Self::commit) moves to OUT.
pub struct StagedFolder {
    scratch: Scratch,
    out: PathBuf,
}

/// What becomes of earlier output whose names the new output does not need.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leftovers {
    Keep,
    Remove,
}

impl StagedFolder {
    /// Prepares to write the folder `out`, which must not be one of the `inputs`.
    pub fn create(out: &Path, inputs: &[&Path]) -> Result<StagedFolder> {
        inputs::note(inputs);
        Self::open(out).with_context(|| cannot_write(out))
    }

    fn open(out: &Path) -> Result<StagedFolder> {
        ensure!(
            out != Path::new("-"),
            "the output is a folder, which cannot go to standard output"
        );
        let out = follow_links(out)?;
        let scratch = match out.metadata() {
            Ok(old) if !old.is_dir() => bail!("the output is a folder, and this is not one"),
            Ok(old) if KnownInputs::now().has(&old) => bail!("it is also an input"),
            // The folder itself stays: it may be a mount point, or where the user's shell is.
            Ok(_) => Scratch::new(&out)?,
            Err(_) => Scratch::new(parent(&out))?,
        };
        fs::create_dir(scratch.new_output())?;
        Ok(StagedFolder { scratch, out })
    }

    /// The empty folder to fill.
    pub fn path(&self) -> PathBuf {
        self.scratch.new_output()
    }

    /// Moves the new entries to OUT, where they replace only entries of the same names.
    ///
    /// `is_ours` tells whether such an entry is earlier output of this command. It is an error if
    /// it is not.
    pub fn commit(self, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
        self.move_to_output(is_ours, Leftovers::Keep)
            .with_context(|| cannot_write(&self.out))
    }

    /// Like [`commit`](Self::commit), for an output whose entries make one whole. The rest of the
    /// earlier output would be of no use, so it is removed.
    pub fn commit_whole(self, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
        self.move_to_output(is_ours, Leftovers::Remove)
            .with_context(|| cannot_write(&self.out))
    }

    fn move_to_output(&self, is_ours: impl Fn(&Path) -> bool, leftovers: Leftovers) -> Result<()> {
        if !self.out.exists() {
            fs::rename(self.path(), &self.out)?;
            return Ok(());
        }
        let out = self.out.canonicalize()?;
        let new_names = names_in(&self.path())?;
        let mut old_names = names_in(&out)?;
        old_names.retain(|name| Some(name.as_os_str()) != self.scratch.path().file_name());
        let inputs = KnownInputs::now();
        let may_remove = |name: &OsString| {
            let path = out.join(name);
            is_ours(&path) && !inputs.has_any_in(&path)
        };
        let mut needed_names = old_names.intersection(&new_names);
        if let Some(name) = needed_names.find(|name| !may_remove(name)) {
            let why = if out.join(name).is_dir() {
                "holds an input or a file that this command did not write"
            } else {
                "is an input or not this command's output"
            };
            bail!("{} is in the way, and {why}", name.display());
        }
        old_names.retain(|name| {
            new_names.contains(name) || leftovers == Leftovers::Remove && may_remove(name)
        });
        let discarded = self.scratch.path().join("old");
        fs::create_dir(&discarded)?;
        let mut moves = Vec::new();
        for name in &old_names {
            moves.push((out.join(name), discarded.join(name)));
        }
        for name in &new_names {
            moves.push((self.path().join(name), out.join(name)));
        }
        rename_all(&moves)?;
        Ok(())
    }
}

/// Makes all the moves or none. Each is from the first path to the second.
fn rename_all(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    let _signals_wait = scratch::lock_folders();
    for (done, (from, to)) in moves.iter().enumerate() {
        if let Err(error) = fs::rename(from, to) {
            for (from, to) in moves[..done].iter().rev() {
                _ = fs::rename(to, from);
            }
            return Err(error);
        }
    }
    Ok(())
}

fn names_in(folder: &Path) -> io::Result<BTreeSet<OsString>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name()))
        .collect()
}
