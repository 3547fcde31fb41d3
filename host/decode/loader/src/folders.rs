//! The folders that hold manifests. No folder is a relative path, so what is loaded never depends
//! on the working directory.

use std::env;
use std::fmt;
use std::path::PathBuf;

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

/// `PREFIX/lib/ptframe/plugins`, for the program `PREFIX/bin/ptframe`.
fn prefix_folder() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let prefix = program.parent()?.parent()?;
    Some(prefix.join("lib/ptframe/plugins"))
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
    if let Some(path) = prefix_folder() {
        add(path, FolderKind::Prefix);
    }
    (folders, warnings)
}
