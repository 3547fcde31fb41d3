//! Temporary folders, which are removed even if a signal ends the program.

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// How often to try to remove a folder to which another thread is still adding files.
const MAX_REMOVAL_ATTEMPTS: usize = 100;

/// A private temporary folder. What is made in it gets the usual permissions, but nobody else can
/// see it before it is moved out.
pub(super) struct Scratch(PathBuf);

impl Scratch {
    /// Makes a hidden folder in `parent`.
    pub fn new(parent: &Path) -> Result<Scratch> {
        static WATCH: Once = Once::new();
        WATCH.call_once(|| _ = clean_up_on_signals());
        parent
            .metadata()
            .with_context(|| parent.display().to_string())?;
        let mut folders = lock_folders();
        let folder = tempfile::Builder::new()
            .prefix(".ptframe-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent);
        // tempfile's error would name a path that the user has never heard of.
        let folder = folder.map_err(|error| io::Error::from(error.kind()))?;
        let path = folder.keep();
        folders.push(path.clone());
        Ok(Scratch(path))
    }

    /// The temporary folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The path in it at which the new file or folder is written.
    pub fn new_output(&self) -> PathBuf {
        self.0.join("new")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = lock_folders();
        remove(&self.0);
        folders.retain(|folder| *folder != self.0);
    }
}

/// Locks the list of temporary folders. A signal cannot end the program while the lock is held.
pub(super) fn lock_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes all temporary folders, for a program that is about to end. Keep the result to the end,
/// so that no other thread makes a new one or reports its missing files.
pub fn remove_temporary_folders() -> impl Sized {
    let folders = lock_folders();
    for folder in folders.iter() {
        remove(folder);
    }
    folders
}

fn remove(folder: &Path) {
    for _ in 0..MAX_REMOVAL_ATTEMPTS {
        match fs::remove_dir_all(folder) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
            _ => return,
        }
    }
}

/// Starts a thread that waits for a signal, removes the temporary folders and ends the program.
fn clean_up_on_signals() -> io::Result<()> {
    let mut caught = vec![SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ];
    caught.retain(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(caught)?;
    let watch = move || {
        // Once the signal of `ulimit -f` is caught, the write fails as on a full disk.
        let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) else {
            return;
        };
        let _no_new_folders = remove_temporary_folders();
        _ = signal_hook::low_level::emulate_default_handler(signal);
    };
    std::thread::Builder::new().spawn(watch)?;
    Ok(())
}

/// Whether the program was started with the signal ignored, as SIGHUP is under `nohup`.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let Some(mask) = status.lines().find_map(|line| line.strip_prefix("SigIgn:")) else {
        return false;
    };
    u64::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask >> (signal - 1) & 1 != 0)
}
