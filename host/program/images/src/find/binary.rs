//! Finds the file that holds an image's code.

use std::path::Path;

use super::finder::Finder;
use super::vdso;
use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::file::{LoadedFile, open_first};
use crate::missing::{Attempt, Missing, Reason};
use crate::paths::is_vdso;

impl Finder {
    /// Looks for a program, a library or a vdso, by its name in the recording.
    pub(crate) fn find_binary(
        &self,
        name: &str,
        build_id: Option<BuildId>,
    ) -> Result<LoadedFile, Missing> {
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

        let open = |path: &Path| {
            let file = LoadedFile::open(&self.opener, path)?;
            file.require_build_id(build_id)?.require_code()
        };
        let mut tried = Vec::new();
        if let Some(file) = open_first(paths, &mut tried, open) {
            return Ok(file);
        }
        if is_vdso(name)
            && let Some(file) = self.own_vdso(name, build_id, &mut tried)
        {
            return Ok(file);
        }
        if let Some(build_id) = build_id
            && let Some(file) = self.ask_debuginfod(build_id, "executable", &mut tried, open)
        {
            return Ok(file);
        }
        Err(Missing::after(tried))
    }

    /// This process's vdso, if its build id or the kernel's release shows that it is the traced
    /// one.
    fn own_vdso(
        &self,
        name: &str,
        build_id: Option<BuildId>,
        tried: &mut Vec<Attempt>,
    ) -> Option<LoadedFile> {
        if !self.is_local() {
            return None;
        }
        let may_be_same = build_id.is_some() || (name == "[vdso]" && self.runs_recorded_release());
        if !may_be_same {
            return None;
        }
        let open = |_: &Path| {
            let bytes = vdso::of_this_process(&self.opener).ok_or(Reason::NotFound)?;
            LoadedFile::new(None, bytes).require_build_id(build_id)
        };
        open_first(["this machine's vdso".into()], tried, open)
    }
}
