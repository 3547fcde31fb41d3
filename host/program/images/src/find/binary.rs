//! Finds the file that holds an image's code.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::finder::Finder;
use super::mapped_file::MappedFile;
use super::vdso;
use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::file::{LoadedFile, open_first};
use crate::missing::{Attempt, Missing, Reason};
use crate::paths::is_vdso;

impl Finder {
    /// Looks for the very file that was mapped, by its inode. That is needed only where no build id
    /// identifies it.
    pub(crate) fn find_by_inode(&self, mapped: &MappedFile) -> Option<LoadedFile> {
        let inode = mapped.inode?;
        if mapped.build_id().is_some() && !mapped.shares_path {
            return None;
        }
        let name = mapped.name();
        let open = |path: &Path| self.open_code(path, mapped, None).ok();
        if let Some(copy) = self.copies(&name).find(|copy| copy.inode == Some(inode)) {
            return open(&copy.path);
        }
        if !self.is_on_traced_machine() {
            return None;
        }
        // A file that the user supplies wins over this machine's, unless one file cannot serve all.
        let is_supplied = |path: &PathBuf| {
            let mut folders = self.options.extra_folders.iter();
            folders.any(|folder| path.starts_with(folder)) && path.exists()
        };
        if !mapped.shares_path && self.paths_by_name(&name).iter().any(is_supplied) {
            return None;
        }
        let has_inode = |path: &Path| path.metadata().is_ok_and(|file| file.ino() == inode);
        if let Some(inside) = self.in_container(&name)
            && has_inode(&inside)
        {
            return open(&inside);
        }
        let outside = self.rooted(&name);
        if !has_inode(&outside) {
            return None;
        }
        // A file that has been rebuilt since may have got the same inode.
        let file = open(&outside)?;
        let is_listed = |id| mapped.build_ids.contains(&id);
        (mapped.build_ids.is_empty() || file.build_id().is_some_and(is_listed)).then_some(file)
    }

    /// Looks for a program, a library or a vdso, by its name and its build ids.
    pub(crate) fn find_binary(&self, mapped: &MappedFile) -> Result<LoadedFile, Missing> {
        if mapped.build_ids.len() > 1 {
            return self.choose_build(mapped);
        }
        let file = self.find_build(mapped, mapped.build_id())?;
        let name = mapped.name();
        if mapped.shares_path {
            let cure = self.cure_for_shared_path();
            self.opener.warn(format!(
                "{name} stands for several files in the recording, as it may in containers, so \
                 some processes may be decoded with the wrong one; {cure}"
            ));
        } else if mapped.build_ids.is_empty() && self.has_other_inode(mapped, &file) {
            self.opener.warn(format!(
                "{name} may not be the file that ran: its inode differs, and the recording has no \
                 build id for it; if it ran in a container, pass that root as --symfs"
            ));
        }
        Ok(file)
    }

    /// Whether `file` is the one that the traced machine now has at the mapped path, outside or
    /// inside the container, and yet is not the inode that was mapped.
    fn has_other_inode(&self, mapped: &MappedFile, file: &LoadedFile) -> bool {
        let (Some(inode), Some(path)) = (mapped.inode, &file.path) else {
            return false;
        };
        if !self.is_on_traced_machine() {
            return false;
        }
        let name = mapped.name();
        let is_in_place = *path == self.rooted(&name) || file.path == self.in_container(&name);
        is_in_place && path.metadata().is_ok_and(|now| now.ino() != inode)
    }

    /// What to do about a path that stands for several files. Even when asked for build ids, the
    /// kernel gives the inode of a file in which it finds none.
    fn cure_for_shared_path(&self) -> &'static str {
        if self.options.asked_for_build_ids {
            "the kernel could read no build id from the file, so check that it is linked with one"
        } else {
            "record with `perf record --buildid-mmap`"
        }
    }

    /// Chooses among the builds that the recording lists for one path. That succeeds only if all
    /// but one are at hand and do not fit the mapping.
    fn choose_build(&self, mapped: &MappedFile) -> Result<LoadedFile, Missing> {
        let any_file = MappedFile {
            path: mapped.path.clone(),
            ..MappedFile::default()
        };
        let mut possible = Vec::new();
        for &build_id in &mapped.build_ids {
            match self.find_build(&any_file, Some(build_id)) {
                Ok(file) => possible.extend(mapped.require_fit(file).ok().map(Ok)),
                Err(missing) => possible.push(Err(missing)),
            }
        }
        if possible.len() == 1 {
            return possible.remove(0);
        }
        let ids: Vec<_> = mapped.build_ids.iter().map(BuildId::to_string).collect();
        let reason = Reason::Unusable(format!(
            "the recording has {} build ids for this path ({}), and does not say which process \
             ran which; {}",
            ids.len(),
            ids.join(", "),
            self.cure_for_shared_path()
        ));
        Err(Missing::at(mapped.name().as_ref().as_ref(), reason))
    }

    /// Looks for the file with this build id, or else for any of its name.
    fn find_build(
        &self,
        mapped: &MappedFile,
        build_id: Option<BuildId>,
    ) -> Result<LoadedFile, Missing> {
        let name = &*mapped.name();
        if let Some(content) = self.options.memory_file(name) {
            let file = LoadedFile::new(None, Bytes::new(content));
            return file
                .require_build_id(build_id)
                .map_err(|reason| Missing::at(name.as_ref(), reason));
        }
        let name_in_cache = if is_vdso(name) { "vdso" } else { "elf" };
        let mut paths = self.paths_in_caches(build_id, name_in_cache);
        paths.extend(self.paths_by_name(name));
        // A deleted file may be back, and the id will tell whether it is the same.
        if build_id.is_some()
            && let Some(name) = name.strip_suffix(" (deleted)")
        {
            paths.extend(self.paths_by_name(name));
        }

        let open = |path: &Path| self.open_code(path, mapped, build_id);
        let open_whole = |path: &Path| open(path)?.require_whole();
        let mut tried = Vec::new();
        if let Some(file) = open_first(paths, &mut tried, open_whole) {
            return Ok(file);
        }
        if is_vdso(name)
            && let Some(file) = self.own_vdso(mapped, build_id, &mut tried)
        {
            return Ok(file);
        }
        if let Some(build_id) = build_id
            && let Some(file) = self.ask_debuginfod(build_id, "executable", &mut tried, open_whole)
        {
            return Ok(file);
        }
        // The code of a file that is cut short is right as far as it goes.
        let mut refused = tried
            .iter()
            .filter(|attempt| attempt.reason != Reason::NotFound);
        let cut = refused.find_map(|attempt| open(&attempt.path).ok());
        cut.ok_or_else(|| Missing::after(tried))
    }

    /// Opens a file, if it can be the one that was mapped.
    fn open_code(
        &self,
        path: &Path,
        mapped: &MappedFile,
        build_id: Option<BuildId>,
    ) -> Result<LoadedFile, Reason> {
        let file = LoadedFile::open(&self.opener, path)?;
        if build_id.is_some() && file.build_id().is_none() {
            // The id itself may have been cut off.
            file.clone().require_whole()?;
        }
        let file = file.require_build_id(build_id)?.require_code()?;
        mapped.require_fit(file.require_machine(self.options.machine)?)
    }

    /// This process's vdso, if its build id or the kernel's release shows that it is the traced
    /// one.
    fn own_vdso(
        &self,
        mapped: &MappedFile,
        build_id: Option<BuildId>,
        tried: &mut Vec<Attempt>,
    ) -> Option<LoadedFile> {
        if !self.is_local() {
            return None;
        }
        let may_be_same =
            build_id.is_some() || (mapped.path == b"[vdso]" && self.runs_recorded_release());
        if !may_be_same {
            return None;
        }
        let open = |_: &Path| {
            let bytes = vdso::of_this_process(&self.opener).ok_or(Reason::NotFound)?;
            let file = LoadedFile::new(None, bytes).require_build_id(build_id)?;
            mapped.require_fit(file.require_machine(self.options.machine)?)
        };
        open_first(["this machine's vdso".into()], tried, open)
    }
}
