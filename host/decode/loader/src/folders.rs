//! The folders that hold manifests. No folder is a relative path, so what is loaded never depends
//! on the working directory.

use std::env;
use std::fmt;
use std::path::{Path, PathBuf};

const PATH_VARIABLE: &str = "PTFRAME_PLUGIN_PATH";

/// Why a folder is searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderKind {
    /// It is listed in `PTFRAME_PLUGIN_PATH`.
    Variable,
    /// It is under the user's home.
    User,
    /// It is under the prefix at which ptframe is installed.
    Prefix,
}

impl fmt::Display for FolderKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            FolderKind::Variable => PATH_VARIABLE,
            FolderKind::User => "the user's folder",
            FolderKind::Prefix => "the installation's folder",
        })
    }
}

/// A folder that is searched for manifests.
#[derive(Clone, Debug)]
pub struct Folder {
    pub path: PathBuf,
    pub kind: FolderKind,
}

/// `ptframe/plugins` in the user's folder for data.
pub fn user_folder() -> Option<PathBuf> {
    let absolute = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let data = match absolute("XDG_DATA_HOME") {
        Some(folder) => folder,
        None => absolute("HOME")?.join(".local/share"),
    };
    Some(data.join("ptframe/plugins"))
}

/// `PREFIX/LIBDIR/ptframe/plugins`, for the program `PREFIX/bin/ptframe`. `LIBDIR` is Debian's
/// multiarch folder, then Fedora's `lib64`, and then `lib`.
fn prefix_folders() -> Vec<PathBuf> {
    let program = env::current_exe().unwrap_or_default();
    let Some(prefix) = program.parent().and_then(Path::parent) else {
        return Vec::new();
    };
    let plain = prefix.join("lib/ptframe/plugins");
    let mut folders = Vec::new();
    for libraries in [&multiarch_folder(), "lib64"] {
        let folder = prefix.join(libraries).join("ptframe/plugins");
        // Most systems lack these, and on some `lib64` is a link to `lib`.
        if folder.is_dir() && folder.canonicalize().ok() != plain.canonicalize().ok() {
            folders.push(folder);
        }
    }
    folders.push(plain);
    folders
}

/// Debian's folder for this machine's libraries, such as `lib/aarch64-linux-gnu`.
fn multiarch_folder() -> String {
    let machine = match env::consts::ARCH {
        "powerpc64" if cfg!(target_endian = "little") => "powerpc64le",
        machine => machine,
    };
    format!("lib/{machine}-linux-gnu")
}

/// The folders in the order of the search, and a warning for each entry that is left out.
pub(crate) fn search_path() -> (Vec<Folder>, Vec<String>) {
    let mut folders: Vec<Folder> = Vec::new();
    let mut add = |path: PathBuf, kind: FolderKind| {
        if !folders.iter().any(|folder| folder.path == path) {
            folders.push(Folder { path, kind });
        }
    };
    let mut warnings = Vec::new();
    let variable = env::var_os(PATH_VARIABLE).unwrap_or_default();
    for entry in env::split_paths(&variable) {
        if entry.is_absolute() {
            add(entry, FolderKind::Variable);
        } else if !entry.as_os_str().is_empty() {
            warnings.push(format!(
                "ignored `{}` in {PATH_VARIABLE}: it is not an absolute path",
                entry.display()
            ));
        }
    }
    if let Some(path) = user_folder() {
        add(path, FolderKind::User);
    }
    for path in prefix_folders() {
        add(path, FolderKind::Prefix);
    }
    (folders, warnings)
}
