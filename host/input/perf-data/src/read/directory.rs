//! The folder that `perf record --threads` or `--kcore` makes in place of one file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{Error, Result};

/// The copies of `/proc` files that `perf record --kcore` keeps beside a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KcoreDir {
    /// The guest's process on the host, or `None` for the host itself.
    pub machine_pid: Option<i32>,
    /// The folder with `kcore`, `kallsyms` and `modules`.
    pub path: PathBuf,
}

/// What a recording's folder holds apart from its main file, `data`.
#[derive(Default)]
pub struct Directory {
    /// The files `data.N` that the recorder's threads wrote, in the order of N.
    pub thread_files: Vec<PathBuf>,
    pub kcore_dirs: Vec<KcoreDir>,
}

impl Directory {
    pub fn list(folder: &Path) -> Result<Self> {
        let entries = fs::read_dir(folder)
            .and_then(Iterator::collect::<io::Result<Vec<_>>>)
            .map_err(Error::io("cannot list the folder"))?;
        let mut numbered_files = Vec::new();
        let mut kcore_dirs = Vec::new();
        for entry in entries {
            let path = entry.path();
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if let Some(number) = name.strip_prefix("data.")
                && let Ok(number) = number.parse::<u32>()
            {
                numbered_files.push((number, path));
            } else if name == "kcore_dir" {
                kcore_dirs.push(KcoreDir {
                    machine_pid: None,
                    path,
                });
            } else if let Some(pid) = name.strip_prefix("kcore_dir__")
                && let Ok(pid) = pid.parse()
            {
                kcore_dirs.push(KcoreDir {
                    machine_pid: Some(pid),
                    path,
                });
            }
        }
        numbered_files.sort();
        kcore_dirs.sort_by_key(|dir| dir.machine_pid);
        Ok(Self {
            thread_files: numbered_files.into_iter().map(|(_, path)| path).collect(),
            kcore_dirs,
        })
    }
}
