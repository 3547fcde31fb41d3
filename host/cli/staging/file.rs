//! Output files and folders that appear whole or not at all.
//!
//! Output is written under a temporary name on OUT's file system, and `commit` renames it. Until then OUT is untouched,
//! and the temporary name goes away when its owner is dropped or a signal ends the program.
//!
//! An input is never replaced. Most are only found during the decode, so `commit` has the last word.

use crate::inputs::{self, KnownInputs, same_file};
use crate::standard_output;
use anyhow::{Context, Result, bail, ensure};
use ptframe::Trace;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// Linux gives up on a chain of symbolic links at this length.
const MOST_LINKS: usize = 40;

pub struct StagedFile {
    file: File,
    /// `None` if `file` is OUT itself.
    staged: Option<(Scratch, Destination)>,
    out: PathBuf,
}

enum Destination {
    Replace(PathBuf),
    /// Standard output, a FIFO or a device.
    Stream(File),
}

impl StagedFile {
    /// Standard output (`-`), a FIFO or a device is written to directly.
    pub fn create(out: &Path, inputs: &[&Path]) -> Result<StagedFile> {
        Self::open(out, inputs, false).with_context(|| cannot_write(out))
    }

    /// The file can be sought in and has a [`path`](Self::path), whatever OUT is. A stream gets a copy at the end.
    pub fn create_seekable(out: &Path, inputs: &[&Path]) -> Result<StagedFile> {
        Self::open(out, inputs, true).with_context(|| cannot_write(out))
    }

    fn open(out: &Path, inputs: &[&Path], seekable: bool) -> Result<StagedFile> {
        inputs::note(inputs);
        refuse_input(out)?;
        let (standard_output, old) = (standard_output::file()?, metadata_of(out).ok());
        if let Some(old) = &old {
            ensure!(!old.is_dir(), "it is a folder");
        }
        let is_standard_output = |old| {
            standard_output
                .metadata()
                .is_ok_and(|ours| same_file(old, &ours))
        };
        let destination = match &old {
            Some(old) if is_standard_output(old) => {
                Destination::Stream(standard_output::for_streaming()?)
            }
            Some(old) if !old.is_file() => {
                Destination::Stream(File::options().write(true).open(out)?)
            }
            _ => Destination::Replace(follow_links(out)?),
        };
        let (scratch, destination) = match destination {
            Destination::Stream(file) if !seekable => {
                return Ok(StagedFile {
                    file,
                    staged: None,
                    out: out.into(),
                });
            }
            Destination::Stream(_) => (Scratch::new(&std::env::temp_dir())?, destination),
            Destination::Replace(ref path) => (Scratch::new(parent(path))?, destination),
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
        })
    }

    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Refuses a file of the recording before the work of decoding it, and before a stream gets its first byte.
    pub fn check_against(&self, trace: &Trace) -> Result<()> {
        inputs::open_binaries_like(&self.out, trace);
        refuse_input(&self.out).with_context(|| cannot_write(&self.out))
    }

    /// For work that can also fail in other ways: its error only names OUT if a write has failed.
    pub fn fill<T>(&mut self, work: impl FnOnce(&mut WatchedFile) -> Result<T>) -> Result<T> {
        let mut file = WatchedFile {
            file: &mut self.file,
            has_failed: false,
        };
        let result = work(&mut file);
        if file.has_failed {
            result.with_context(|| cannot_write(&self.out))
        } else {
            result
        }
    }

    /// Where [`file`](Self::file) is for now.
    pub fn path(&self) -> PathBuf {
        self.staged
            .as_ref()
            .map_or_else(|| self.out.clone(), |(scratch, _)| scratch.new_output())
    }

    /// Whether OUT sees nothing before [`commit`](Self::commit).
    pub fn is_held_back(&self) -> bool {
        self.staged.is_some()
    }

    pub fn commit(self) -> Result<()> {
        let Some((scratch, destination)) = self.staged else {
            return Ok(());
        };
        refuse_input(&self.out).with_context(|| cannot_write(&self.out))?;
        let staged = scratch.new_output();
        match destination {
            // Some file systems only say that they are full when the data is flushed.
            Destination::Replace(path) => self
                .file
                .sync_data()
                .and_then(|()| fs::rename(staged, path)),
            Destination::Stream(mut stream) => {
                io::copy(&mut File::open(staged)?, &mut stream).map(drop)
            }
        }
        .with_context(|| cannot_write(&self.out))
    }
}

pub struct WatchedFile<'a> {
    file: &'a mut File,
    has_failed: bool,
}

impl WatchedFile<'_> {
    fn watch<T>(&mut self, action: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        action(self.file)
            .inspect_err(|error| self.has_failed |= error.kind() != ErrorKind::Interrupted)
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

pub struct StagedFolder {
    scratch: Scratch,
    out: PathBuf,
}

impl StagedFolder {
    pub fn create(out: &Path, inputs: &[&Path]) -> Result<StagedFolder> {
        inputs::note(inputs);
        let create = || {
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
        };
        create().with_context(|| cannot_write(out))
    }

    /// The empty folder to fill.
    pub fn path(&self) -> PathBuf {
        self.scratch.new_output()
    }

    /// `is_ours` tells whether an entry of an existing OUT is earlier output of this command. If all are, they all go.
    /// Otherwise only those go whose names are needed, and it is an error if one of them is not ours.
    pub fn commit(self, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
        let commit = || {
            if !self.out.exists() {
                return Ok(fs::rename(self.path(), &self.out)?);
            }
            let (out, new) = (self.out.canonicalize()?, names_in(&self.path())?);
            let mut old = names_in(&out)?;
            old.retain(|name| Some(name.as_os_str()) != self.scratch.0.file_name());
            let inputs = KnownInputs::now();
            let may_go = |name: &OsString| {
                let path = out.join(name);
                is_ours(&path) && !inputs.has_any_in(&path)
            };
            if !old.iter().all(may_go) {
                old.retain(|name| new.contains(name));
                if let Some(name) = old.iter().find(|name| !may_go(name)) {
                    bail!(
                        "{} is in the way, and is an input or not this command's output",
                        name.display()
                    );
                }
            }
            let discarded = self.scratch.0.join("old");
            fs::create_dir(&discarded)?;
            let leaving = old
                .iter()
                .map(|name| (out.join(name), discarded.join(name)));
            let arriving = new
                .iter()
                .map(|name| (self.path().join(name), out.join(name)));
            Ok(rename_all(&leaving.chain(arriving).collect::<Vec<_>>())?)
        };
        commit().with_context(|| cannot_write(&self.out))
    }
}

pub fn cannot_write(out: &Path) -> String {
    format!(
        "cannot write {}",
        if out == Path::new("-") {
            Path::new("to standard output")
        } else {
            out
        }
        .display()
    )
}

/// Makes all the moves or none.
fn rename_all(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    let _signals_wait = scratch_folders();
    for (done, (from, to)) in moves.iter().enumerate() {
        if let Err(error) = fs::rename(from, to) {
            moves[..done]
                .iter()
                .rev()
                .for_each(|(from, to)| _ = fs::rename(to, from));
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

fn metadata_of(out: &Path) -> io::Result<Metadata> {
    if out == Path::new("-") {
        standard_output::file()?.metadata()
    } else {
        out.metadata()
    }
}

/// Only a regular file can be lost: a terminal or a socket may well be both input and output.
fn refuse_input(out: &Path) -> Result<()> {
    ensure!(
        !metadata_of(out).is_ok_and(|old| old.is_file() && KnownInputs::now().has(&old)),
        "it is also an input"
    );
    Ok(())
}

/// A link stays a link, and what it names is replaced or made.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match path.read_link() {
            Ok(target) => path = parent(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    bail!("its symbolic links form a loop")
}

fn parent(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// A temporary folder. What is made in it gets the usual permissions, and nobody sees it before it is moved out.
struct Scratch(PathBuf);

impl Scratch {
    fn new(parent: &Path) -> Result<Scratch> {
        static WATCH: Once = Once::new();
        WATCH.call_once(|| _ = clean_up_on_signals());
        parent
            .metadata()
            .with_context(|| parent.display().to_string())?;
        let mut folders = scratch_folders();
        // The library's error would name a path that the user has never heard of.
        let folder = tempfile::Builder::new()
            .prefix(".ptframe-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent);
        let path = folder
            .map_err(|error| io::Error::from(error.kind()))?
            .keep();
        folders.push(path.clone());
        Ok(Scratch(path))
    }

    fn new_output(&self) -> PathBuf {
        self.0.join("new")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = scratch_folders();
        remove(&self.0);
        folders.retain(|folder| *folder != self.0);
    }
}

fn scratch_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Another thread may still be adding files.
fn remove(folder: &Path) {
    let is_refilled = |error: io::Error| error.kind() == ErrorKind::DirectoryNotEmpty;
    _ = (0..100).find(|_| !fs::remove_dir_all(folder).is_err_and(is_refilled));
}

fn clean_up_on_signals() -> io::Result<()> {
    let mut signals = Signals::new(
        [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ]
            .into_iter()
            .filter(|&s| !is_ignored(s)),
    )?;
    let watch = move || {
        // Once the signal of `ulimit -f` is caught, the write fails as on a full disk.
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            // The lock is held to the end, so that the main thread reports nothing about its lost files.
            let folders = scratch_folders();
            folders.iter().for_each(|folder| remove(folder));
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
}
