//! Finds the real perf, and never this program again.

use anyhow::{Result, bail};
use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names the real perf, in place of a search of `PATH`.
const REAL_PERF: &str = "PTFRAME_PERF";
/// The programs that ancestors of this process took for the real perf, as a list like `PATH`.
const HANDED_TO: &str = "PTFRAME_HANDED_TO";
/// A program that is listed this often is a wrapper that leads back here. Once proves nothing: the
/// command that `perf record` runs may call perf itself.
const MAX_HANDOVERS: usize = 3;
/// Every build of ptframe holds these bytes, because it looks for them.
const SIGNATURE: &[u8] = b"\0this program is ptframe, not perf\0";

/// Returns a command that runs the real perf. It notes the handover in the environment, so that a
/// wrapper that leads back to ptframe cannot do so for ever.
pub fn perf_command() -> Result<Command> {
    let path = real_perf()?;
    let mut command = Command::new(&path);
    let mut handed_to = paths_in(HANDED_TO);
    handed_to.push(path);
    let listed = handed_to.iter().map(|path| without_colons(path));
    command.env(HANDED_TO, env::join_paths(listed)?);
    Ok(command)
}

/// Finds the perf that is not ptframe under another name.
fn real_perf() -> Result<PathBuf> {
    if let Some(named) = env::var_os(REAL_PERF)
        && !named.is_empty()
    {
        return named_perf(named.as_ref());
    }
    for path in programs_on_path(Path::new("perf")) {
        if !leads_back(&path) {
            return Ok(path);
        }
    }
    bail!("the real perf was not found on PATH: install it, or name it in {REAL_PERF}")
}

/// Finds the program that the user has named, as a shell would.
fn named_perf(named: &Path) -> Result<PathBuf> {
    let found = if named.components().count() == 1 {
        programs_on_path(named).into_iter().next()
    } else {
        is_executable(named).then(|| named.to_owned())
    };
    let named = named.display();
    match found {
        None => bail!("{REAL_PERF} names {named}, which is not a program"),
        Some(path) if leads_back(&path) => bail!("{REAL_PERF} names {named}, which runs ptframe"),
        Some(path) => Ok(path),
    }
}

/// Returns the programs of this name, in the order of `PATH`.
pub fn programs_on_path(name: &Path) -> Vec<PathBuf> {
    paths_in("PATH")
        .iter()
        .map(|folder| folder.join(name))
        .filter(|path| is_executable(path))
        .collect()
}

/// Whether the program is ptframe, or a wrapper that has kept running ptframe.
fn leads_back(path: &Path) -> bool {
    let listed = without_colons(path);
    let handed_to = paths_in(HANDED_TO);
    let handovers = handed_to.iter().filter(|earlier| **earlier == listed);
    handovers.count() >= MAX_HANDOVERS || is_ptframe(path)
}

/// Replaces the colons in a path, because they separate the paths of a list.
fn without_colons(path: &Path) -> PathBuf {
    path.to_string_lossy().replace(':', "_").into()
}

/// Returns the paths that a variable lists. An empty one is the current folder.
fn paths_in(variable: &str) -> Vec<PathBuf> {
    let Some(list) = env::var_os(variable) else {
        return Vec::new();
    };
    let mut paths: Vec<PathBuf> = env::split_paths(&list).collect();
    for path in &mut paths {
        if path.as_os_str().is_empty() {
            *path = ".".into();
        }
    }
    paths
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn is_ptframe(path: &Path) -> bool {
    let signature = std::hint::black_box(SIGNATURE);
    fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, signature).is_some())
}
