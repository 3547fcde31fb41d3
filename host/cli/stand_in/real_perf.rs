//! Finds the real perf, and never this program again.

use anyhow::{Result, bail};
use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names the real perf, in place of a search of `PATH`.
const REAL_PERF: &str = "PTFRAME_PERF";
/// The programs that ancestors of this process took for the real perf, as a list like `PATH`.
const HANDED_TO: &str = "PTFRAME_HANDED_TO";
/// One that is listed this often is a wrapper that leads back here. Once proves nothing: the
/// command that `perf record` runs may call perf itself.
const MOST_HANDOVERS: usize = 3;
/// Every build of ptframe holds these bytes, because it looks for them.
const SIGNATURE: &[u8] = b"\0this program is ptframe, not perf\0";

/// The perf that is not ptframe under another name.
fn real_perf() -> Result<PathBuf> {
    let handed_to = paths_in(HANDED_TO);
    let leads_back = |path: &PathBuf| {
        let listed = without_colons(path.clone());
        handed_to
            .iter()
            .filter(|earlier| **earlier == listed)
            .count()
            >= MOST_HANDOVERS
            || is_ptframe(path)
    };
    if let Some(named) = env::var_os(REAL_PERF)
        .filter(|name| !name.is_empty())
        .map(PathBuf::from)
    {
        let mut places = vec![named.clone()];
        if named.components().count() == 1 {
            places = paths_in("PATH")
                .iter()
                .map(|folder| folder.join(&named))
                .collect();
        }
        return match places.into_iter().find(|path| is_executable(path)) {
            None => bail!(
                "{REAL_PERF} names {}, which is not a program",
                named.display()
            ),
            Some(path) if leads_back(&path) => {
                bail!("{REAL_PERF} names {}, which runs ptframe", named.display())
            }
            Some(path) => Ok(path),
        };
    }
    let mut places = paths_in("PATH")
        .into_iter()
        .map(|folder| folder.join("perf"));
    match places.find(|path| is_executable(path) && !leads_back(path)) {
        Some(path) => Ok(path),
        None => bail!("the real perf was not found on PATH: install it, or name it in {REAL_PERF}"),
    }
}

/// Runs the real perf, marked so that a wrapper that leads back to ptframe cannot do so for ever.
pub fn perf_command() -> Result<Command> {
    let path = real_perf()?;
    let mut command = Command::new(&path);
    command.env(
        HANDED_TO,
        env::join_paths(
            paths_in(HANDED_TO)
                .into_iter()
                .chain([path])
                .map(without_colons),
        )?,
    );
    Ok(command)
}

/// A list of paths cannot hold them.
fn without_colons(path: PathBuf) -> PathBuf {
    path.to_string_lossy().replace(':', "_").into()
}

/// The paths that a variable lists. An empty one is the current folder.
fn paths_in(variable: &str) -> Vec<PathBuf> {
    let or_here = |path: PathBuf| {
        if path == OsString::new() {
            PathBuf::from(".")
        } else {
            path
        }
    };
    env::var_os(variable).map_or_else(Vec::new, |list| {
        env::split_paths(&list).map(or_here).collect()
    })
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn is_ptframe(path: &Path) -> bool {
    let signature = std::hint::black_box(SIGNATURE);
    fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, signature).is_some())
}
