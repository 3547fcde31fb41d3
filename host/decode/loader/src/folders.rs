//! The folders that hold manifests. None is relative, so what is loaded never depends on the working directory.

use std::env;
use std::fmt;
use std::path::PathBuf;

const PATH_VARIABLE: &str = "PTFRAME_PLUGIN_PATH";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderKind {
    Variable,
    User,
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
    let data =
        absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")))?;
    Some(data.join("ptframe/plugins"))
}

/// `PREFIX/lib/ptframe/plugins`, for the program `PREFIX/bin/ptframe`.
fn prefix_folder() -> Option<PathBuf> {
    Some(
        env::current_exe()
            .ok()?
            .parent()?
            .parent()?
            .join("lib/ptframe/plugins"),
    )
}

/// The folders in the order of the search, and a warning for each entry that is left out.
pub(crate) fn search_path() -> (Vec<Folder>, Vec<String>) {
    let variable = env::var_os(PATH_VARIABLE).unwrap_or_default();
    let entries = env::split_paths(&variable).filter(|entry| !entry.as_os_str().is_empty());
    let (absolute, relative): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.is_absolute());
    let listed = absolute
        .into_iter()
        .map(|path| (path, FolderKind::Variable));
    let user = user_folder().map(|path| (path, FolderKind::User));
    let prefix = prefix_folder().map(|path| (path, FolderKind::Prefix));
    let mut folders: Vec<Folder> = Vec::new();
    for (path, kind) in listed.chain(user).chain(prefix) {
        if !folders.iter().any(|folder| folder.path == path) {
            folders.push(Folder { path, kind });
        }
    }
    let warning = |entry: &PathBuf| {
        format!(
            "ignored `{}` in {PATH_VARIABLE}: it is not an absolute path",
            entry.display()
        )
    };
    (folders, relative.iter().map(warning).collect())
}
