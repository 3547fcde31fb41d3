//! An output that is one file.

use super::paths::{cannot_write, follow_links, parent};
use super::scratch::Scratch;
use crate::inputs::{self, KnownInputs, same_file};
use crate::standard_output;
use anyhow::{Context, Result, ensure};
use ptframe::Trace;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// A file to write to, whose content [`commit`](Self::commit) hands to OUT.
pub struct StagedFile {
    file: File,
    /// The folder that holds `file`, and where it goes in the end. `None` if `file` is OUT itself.
    staged: Option<(Scratch, Destination)>,
    out: PathBuf,
    /// What is appended to OUT's name for the files that belong to its content.
    side_files: &'static [&'static str],
}

/// What OUT is.
enum Destination {
    /// A regular file at this path, or nothing yet.
    Replace(PathBuf),
    /// Standard output, a FIFO or a device.
    Stream(File),
}

impl Destination {
    /// `old` describes what is at `out` now, if anything is.
    fn of(out: &Path, old: Option<&Metadata>) -> Result<Destination> {
        let standard_output = standard_output::file()?.metadata();
        let Some(old) = old else {
            return Ok(Destination::Replace(follow_links(out)?));
        };
        ensure!(!old.is_dir(), "it is a folder");
        if standard_output.is_ok_and(|ours| same_file(old, &ours)) {
            Ok(Destination::Stream(standard_output::for_streaming()?))
        } else if old.is_file() {
            Ok(Destination::Replace(follow_links(out)?))
        } else {
            Ok(Destination::Stream(File::options().write(true).open(out)?))
        }
    }
}

impl StagedFile {
    /// Prepares to write `out`, which must not be one of the `inputs`. Standard output (`-`), a
    /// FIFO or a device is written to directly.
    pub fn create(out: &Path, inputs: &[&Path]) -> Result<StagedFile> {
        Self::open(out, inputs, false).with_context(|| cannot_write(out))
    }

    /// Like [`create`](Self::create), but the file can be sought in and has a [`path`](Self::path),
    /// whatever OUT is. A stream gets a copy at the end.
    pub fn create_seekable(out: &Path, inputs: &[&Path]) -> Result<StagedFile> {
        Self::open(out, inputs, true).with_context(|| cannot_write(out))
    }

    fn open(out: &Path, inputs: &[&Path], seekable: bool) -> Result<StagedFile> {
        inputs::note(inputs);
        refuse_input(out)?;
        let old = metadata_of(out).ok();
        let destination = Destination::of(out, old.as_ref())?;
        let scratch = match destination {
            Destination::Stream(file) if !seekable => {
                return Ok(StagedFile {
                    file,
                    staged: None,
                    out: out.into(),
                    side_files: &[],
                });
            }
            Destination::Stream(_) => Scratch::new(&std::env::temp_dir())?,
            Destination::Replace(ref path) => Scratch::new(parent(path))?,
        };
        let file = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(scratch.new_output())?;
        if let (Destination::Replace(_), Some(old)) = (&destination, old) {
            // A file that was private stays so. Some file systems have no permissions to set.
            _ = file.set_permissions(old.permissions());
        }
        Ok(StagedFile {
            file,
            staged: Some((scratch, destination)),
            out: out.into(),
            side_files: &[],
        })
    }

    /// Has the files whose names are OUT's plus one of `suffixes` removed when OUT is replaced.
    /// They are parts of the old content, and would be taken for parts of the new.
    #[cfg(feature = "sqlite")]
    pub fn with_side_files(mut self, suffixes: &'static [&'static str]) -> StagedFile {
        self.side_files = suffixes;
        self
    }

    /// The start of the message for a failed write, which names the place that was written to.
    pub fn cannot_write(&self) -> String {
        let text = cannot_write(&self.out);
        if let Some((_, Destination::Stream(_))) = self.staged {
            let folder = std::env::temp_dir();
            return format!("{text}, which is made in TMPDIR ({})", folder.display());
        }
        text
    }

    /// The file to write to.
    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Fails if OUT is one of the files of `trace`. Call it before decoding, so that no work is
    /// wasted and a stream gets no byte.
    pub fn check_against(&self, trace: &Trace) -> Result<()> {
        inputs::open_binaries_like(&self.out, trace);
        refuse_input(&self.out).with_context(|| cannot_write(&self.out))
    }

    /// Lends the file to `work`, which can also fail for other reasons. Its error is blamed on OUT
    /// only if a write has failed.
    pub fn fill<T>(&mut self, work: impl FnOnce(&mut WatchedFile) -> Result<T>) -> Result<T> {
        let mut file = WatchedFile {
            file: &mut self.file,
            has_failed: false,
        };
        let result = work(&mut file);
        if file.has_failed {
            result.with_context(|| self.cannot_write())
        } else {
            result
        }
    }

    /// Where [`file`](Self::file) is for now.
    #[cfg(feature = "sqlite")]
    pub fn path(&self) -> PathBuf {
        match &self.staged {
            Some((scratch, _)) => scratch.new_output(),
            None => self.out.clone(),
        }
    }

    /// Whether OUT sees nothing before [`commit`](Self::commit).
    pub fn is_held_back(&self) -> bool {
        self.staged.is_some()
    }

    /// Replaces OUT with the file, or copies the file to it if it is a stream.
    pub fn commit(self) -> Result<()> {
        let Some((scratch, destination)) = self.staged else {
            return Ok(());
        };
        refuse_input(&self.out).with_context(|| cannot_write(&self.out))?;
        let staged = scratch.new_output();
        let handed_over = match destination {
            Destination::Replace(path) => replace(&self.file, &staged, &path, self.side_files),
            Destination::Stream(mut stream) => copy(&staged, &mut stream),
        };
        handed_over.with_context(|| cannot_write(&self.out))
    }
}

/// Puts `file`, which is at `staged`, in the place of `path` and its side files.
fn replace(file: &File, staged: &Path, path: &Path, side_files: &[&str]) -> Result<()> {
    // Some file systems only say that they are full when the data is flushed.
    file.sync_data()?;
    for suffix in side_files {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        let side_file = Path::new(&name);
        if side_file.exists() {
            let what = || format!("cannot remove {}", side_file.display());
            refuse_input(side_file).with_context(what)?;
            fs::remove_file(side_file).with_context(what)?;
        }
    }
    Ok(fs::rename(staged, path)?)
}

fn copy(staged: &Path, stream: &mut File) -> Result<()> {
    io::copy(&mut File::open(staged)?, stream)?;
    Ok(())
}

/// A file that remembers whether a write to it has failed.
pub struct WatchedFile<'a> {
    file: &'a mut File,
    has_failed: bool,
}

impl WatchedFile<'_> {
    fn watch<T>(&mut self, action: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let result = action(self.file);
        if let Err(error) = &result {
            self.has_failed |= error.kind() != ErrorKind::Interrupted;
        }
        result
    }
}

impl Write for WatchedFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.watch(|file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.watch(File::flush)
    }
}

impl Seek for WatchedFile<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.watch(|file| file.seek(position))
    }
}

fn metadata_of(out: &Path) -> io::Result<Metadata> {
    if out == Path::new("-") {
        standard_output::file()?.metadata()
    } else {
        out.metadata()
    }
}

/// Fails if writing to `out` would destroy an input. Only a regular file can be destroyed: a
/// terminal or a socket may well be both input and output.
fn refuse_input(out: &Path) -> Result<()> {
    if let Ok(old) = metadata_of(out) {
        let is_input = old.is_file() && KnownInputs::now().has(&old);
        ensure!(!is_input, "it is also an input");
    }
    Ok(())
}
