//! The path of an output: where it leads, and how messages name it.

use anyhow::{Result, bail};
use std::path::{Path, PathBuf};

/// Linux gives up on a chain of symbolic links at this length.
const MAX_LINKS: usize = 40;

/// Returns the start of the message for an output that cannot be written.
pub fn cannot_write(out: &Path) -> String {
    if out == Path::new("-") {
        "cannot write to standard output".into()
    } else {
        format!("cannot write {}", out.display())
    }
}

/// Returns the path at the end of a chain of symbolic links, which need not exist. Output goes
/// there, so that a link stays a link.
pub(super) fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match path.read_link() {
            Ok(target) => path = parent(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    bail!("its symbolic links form a loop")
}

/// Returns the folder that holds `path`, which is `.` for a bare name.
pub(super) fn parent(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}
