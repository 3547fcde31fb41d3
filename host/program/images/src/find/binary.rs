//! Finds the file that holds an image's code.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Finder, under, vdso};
use crate::bytes::Bytes;
use crate::elf::Elf;
use crate::text::base_name;
use crate::{Attempt, BuildId, Missing, Reason};

/// An open file, or bytes that stand for one.
#[derive(Clone)]
pub(crate) struct File {
    pub path: Option<PathBuf>,
    pub bytes: Bytes,
    pub elf: Option<Arc<Elf>>,
}

impl File {
    pub fn new(path: Option<&Path>, bytes: Bytes) -> Self {
        Self {
            path: path.map(PathBuf::from),
            elf: Elf::parse(&bytes).map(Arc::new),
            bytes,
        }
    }

    pub fn open(path: &Path) -> Result<Self, Reason> {
        Ok(Self::new(Some(path), Bytes::map(path)?))
    }

    pub fn build_id(&self) -> Option<BuildId> {
        self.elf.as_ref()?.build_id
    }

    pub fn with_build_id(self, expected: Option<BuildId>) -> Result<Self, Reason> {
        let found = self.build_id();
        if expected.is_none() || expected == found {
            Ok(self)
        } else {
            Err(Reason::WrongBuildId { found })
        }
    }

    pub fn with_code(self) -> Result<Self, Reason> {
        if self.bytes.is_empty() {
            Err(Reason::Unusable("an empty file".into()))
        } else if self.elf.as_ref().is_some_and(|elf| elf.is_debug_only()) {
            Err(Reason::Unusable("a debug file, without code".into()))
        } else {
            Ok(self)
        }
    }

    /// The first of `paths` that `open` accepts. The others are added to `tried`.
    pub fn first<T>(
        paths: impl IntoIterator<Item = PathBuf>,
        tried: &mut Vec<Attempt>,
        open: impl Fn(&Path) -> Result<T, Reason>,
    ) -> Option<T> {
        for path in paths {
            if tried.iter().all(|attempt| attempt.path != path) {
                match open(&path) {
                    Ok(file) => return Some(file),
                    Err(reason) => tried.push(Attempt { path, reason }),
                }
            }
        }
        None
    }
}

impl Finder {
    pub(crate) fn find_binary(
        &self,
        name: &str,
        build_id: Option<BuildId>,
    ) -> Result<File, Missing> {
        if let Some((_, bytes)) = self
            .options
            .memory_files
            .iter()
            .find(|(known, _)| known == name)
        {
            let file = File::new(None, Bytes::new(*bytes));
            return file
                .with_build_id(build_id)
                .map_err(|reason| Missing::at(name.as_ref(), reason));
        }
        let is_vdso = name.starts_with("[vdso");
        let mut paths = self.cached(build_id, if is_vdso { "vdso" } else { "elf" });
        paths.extend(self.by_path(name));
        if build_id.is_some() {
            // The file may be back, and the id will tell whether it is the same.
            paths.extend(
                name.strip_suffix(" (deleted)")
                    .into_iter()
                    .flat_map(|name| self.by_path(name)),
            );
        }
        let mut tried = Vec::new();
        let open = |path: &Path| File::open(path)?.with_build_id(build_id)?.with_code();
        File::first(paths, &mut tried, open)
            .or_else(|| is_vdso.then(|| self.own_vdso(name, build_id, &mut tried))?)
            .or_else(|| self.ask_debuginfod(build_id?, "executable", &mut tried, open))
            .ok_or_else(|| Missing::after(tried))
    }

    /// The places for a file of this name: its copies, in the extra folders, then where the name says.
    pub(crate) fn by_path(&self, name: &str) -> Vec<PathBuf> {
        let extra = self
            .options
            .extra_folders
            .iter()
            .flat_map(|folder| [name, base_name(name)].map(|at| under(folder, at)));
        let extra = self.copies(name).map(|copy| copy.path.clone()).chain(extra);
        // A name in brackets is not a path on this machine.
        extra
            .chain((!name.starts_with('[') || !self.is_local()).then(|| self.rooted(name)))
            .collect()
    }

    fn own_vdso(
        &self,
        name: &str,
        build_id: Option<BuildId>,
        tried: &mut Vec<Attempt>,
    ) -> Option<File> {
        if !self.is_local()
            || build_id.is_none() && !(name == "[vdso]" && self.runs_recorded_release())
        {
            return None;
        }
        let open = |_: &Path| {
            File::new(None, vdso::of_this_process().ok_or(Reason::NotFound)?)
                .with_build_id(build_id)
        };
        File::first(["this machine's vdso".into()], tried, open)
    }
}
