//! Finds the separate file that holds a binary's symbols or DWARF.

use std::path::{Path, PathBuf};

use super::finder::{Finder, entries_by_build_id};
use crate::build_id::BuildId;
use crate::elf::Elf;
use crate::file::{LoadedFile, open_first};
use crate::missing::Reason;
use crate::paths::{base_name, join_under};
use crate::text::c_string;

impl Finder {
    /// The first debug file of `binary` for which `is_useful` holds.
    pub(crate) fn find_debug_file(
        &self,
        name: &str,
        binary: &Elf,
        is_useful: impl Fn(&Elf) -> bool,
    ) -> Option<LoadedFile> {
        if self.options.memory_file(name).is_some() {
            return None;
        }
        let build_id = binary.build_id;
        let link = binary.debug_link();
        let open = |path: &Path| {
            let file = LoadedFile::open(&self.opener, path)?.require_build_id(build_id)?;
            file.warn_if_truncated(&self.opener);
            // Without a build id, only the checksum tells whether the file belongs to the binary.
            if build_id.is_none()
                && let Some(link) = &link
                && crc32fast::hash(&file.bytes) != link.checksum
            {
                return Err(Reason::NotFound);
            }
            if !file.elf.as_deref().is_some_and(&is_useful) {
                return Err(Reason::NotFound);
            }
            Ok(file)
        };

        let is_needed = !is_useful(binary);
        let link_name = link.as_ref().map(|link| link.name.as_str());
        let paths = self.debug_file_paths(name, build_id, link_name, is_needed);
        let mut tried = Vec::new();
        if let Some(file) = open_first(paths, &mut tried, open) {
            return Some(file);
        }
        if !is_needed {
            return None;
        }
        self.ask_debuginfod(build_id?, "debuginfo", &mut tried, open)
    }

    /// The places for the debug file of the binary `name`. They are perf's, and so is their order.
    /// The last ones count only if the file `is_needed`, because the binary lacks what is wanted.
    fn debug_file_paths(
        &self,
        name: &str,
        build_id: Option<BuildId>,
        link_name: Option<&str>,
        is_needed: bool,
    ) -> Vec<PathBuf> {
        let folder = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let mut paths = Vec::new();
        for copy in self.copies(name) {
            paths.extend_from_slice(&copy.debug_files);
        }
        if let Some(link) = link_name {
            paths.extend(self.in_every_root(&format!("{folder}/{link}")));
            paths.extend(self.in_every_root(&format!("{folder}/.debug/{link}")));
            paths.extend(self.in_every_root(&format!("/usr/lib/debug{folder}/{link}")));
        }
        paths.extend(self.paths_in_caches(build_id, "elf"));
        paths.extend(self.paths_in_caches(build_id, "debug"));
        paths.extend(self.in_every_root(&format!("/usr/lib/debug{name}.debug")));
        paths.extend(self.in_every_root(&format!("/usr/lib/debug{name}")));
        paths.extend(self.debug_files_by_build_id(build_id));
        if is_needed {
            paths.extend(self.in_every_root(&format!("{folder}/.debug/{}", base_name(name))));
            // A library in `/usr/lib` may have been packaged as one in `/lib`.
            let without_usr = name.strip_prefix("/usr").unwrap_or(name);
            paths.extend(self.in_every_root(&format!("/usr/lib/debug{without_usr}")));
        }
        paths
    }

    /// The file named by `.gnu_debugaltlink`, where `dwz` puts the DWARF that several debug files
    /// share.
    pub(crate) fn find_shared_debug_file(&self, debug: &LoadedFile) -> Option<LoadedFile> {
        let elf = debug.elf.as_ref()?;
        // The section holds a zero-terminated path, and then a build id.
        let link = elf.content(elf.section(".gnu_debugaltlink")?);
        let name = c_string(&link, 0);
        let build_id = BuildId::new(link.get(name.len() + 1..)?)?;
        let name = String::from_utf8_lossy(name);

        let mut paths = if !name.starts_with('/')
            && let Some(path) = &debug.path
            && let Ok(real_path) = path.canonicalize()
        {
            vec![real_path.with_file_name(&*name)]
        } else {
            self.in_every_root(&name)
        };
        if let Some(path) = &debug.path
            && let Some(copy) = self.copies_using(path).next()
        {
            paths.extend_from_slice(&copy.debug_files);
        }
        paths.extend(self.paths_in_caches(Some(build_id), "debug"));
        paths.extend(self.debug_files_by_build_id(Some(build_id)));

        let open =
            |path: &Path| LoadedFile::open(&self.opener, path)?.require_build_id(Some(build_id));
        let mut tried = Vec::new();
        open_first(paths, &mut tried, open)
            .or_else(|| self.ask_debuginfod(build_id, "debuginfo", &mut tried, open))
    }

    /// The path `.build-id/ab/cdef….debug` in the extra folders and in `/usr/lib/debug`.
    fn debug_files_by_build_id(&self, build_id: Option<BuildId>) -> Vec<PathBuf> {
        let mut folders = self.options.extra_folders.clone();
        folders.extend(self.in_every_root("/usr/lib/debug"));
        folders
            .iter()
            .flat_map(|folder| entries_by_build_id(folder, build_id))
            .map(|entry| entry.with_extension("debug"))
            .collect()
    }

    /// A path of the traced machine under each extra folder, in the container, and then under its
    /// own root.
    fn in_every_root(&self, path: &str) -> Vec<PathBuf> {
        let folders = self.options.extra_folders.iter();
        let mut paths: Vec<_> = folders
            .map(|folder| join_under(folder, self.exact(path)))
            .collect();
        paths.extend(self.in_container(path));
        paths.push(self.rooted(path));
        paths
    }
}
