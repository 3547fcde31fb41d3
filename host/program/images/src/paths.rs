//! What the name of a file says about it.

use std::path::{Component, Path, PathBuf};

/// The suffixes that a compressed kernel module has after `.ko`.
pub(crate) const COMPRESSION_SUFFIXES: [&str; 3] = [".xz", ".zst", ".gz"];

/// Whether a mapping's name says that no file is behind it. perf calls executable ones
/// `/tmp/perf-PID.map`.
pub fn is_anonymous(name: &str) -> bool {
    const PREFIXES: [&str; 4] = ["/dev/zero", "/anon_hugepage", "[stack", "/SYSV"];
    matches!(name, "//anon" | "[heap]") || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a mapping's name is `[vdso]`, or that of the vdso of 32-bit processes.
pub(crate) fn is_vdso(name: &str) -> bool {
    name.starts_with("[vdso")
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn without_compression_suffix(path: &str) -> &str {
    COMPRESSION_SUFFIXES
        .iter()
        .find_map(|suffix| path.strip_suffix(suffix))
        .unwrap_or(path)
}

/// perf's short name for a file. For `…/snd-pcm.ko.xz` it is `[snd_pcm]`, as in kallsyms. For a
/// file that is no kernel module it is the base name.
pub(crate) fn short_name(path: &str) -> String {
    match without_compression_suffix(base_name(path)).strip_suffix(".ko") {
        Some(name) => format!("[{}]", name.replace('-', "_")),
        None => base_name(path).into(),
    }
}

/// Joins as if `root` were the root of the file system: `..` does not lead out of it.
pub(crate) fn join_under(root: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.as_ref().components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => {
                inside.pop();
            }
            _ => {}
        }
    }
    root.join(inside)
}
