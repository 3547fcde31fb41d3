//! Finds the separate file that holds a binary's symbols or DWARF.

use std::path::{Path, PathBuf};

use super::{File, Finder, by_build_id, under};
use crate::elf::Elf;
use crate::text::{base_name, c_string};
use crate::{BuildId, Reason};

impl Finder {
    /// The first debug file of `binary` that `is_useful`. The places are perf's, and so is their order.
    pub(crate) fn find_debug_file(
        &self,
        name: &str,
        binary: &Elf,
        is_useful: impl Fn(&Elf) -> bool,
    ) -> Option<File> {
        if self
            .options
            .memory_files
            .iter()
            .any(|(known, _)| known == name)
        {
            return None;
        }
        let (build_id, link) = (binary.build_id, binary.debug_link());
        let folder = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let mut names = Vec::new();
        if let Some((link, _)) = &link {
            names.extend([
                format!("{folder}/{link}"),
                format!("{folder}/.debug/{link}"),
            ]);
            names.push(format!("/usr/lib/debug{folder}/{link}"));
        }
        let mut paths: Vec<_> = self
            .copies(name)
            .flat_map(|copy| copy.debug_files.clone())
            .collect();
        paths.extend(self.in_every_root(&names));
        paths.extend(
            ["elf", "debug"]
                .iter()
                .flat_map(|leaf| self.cached(build_id, leaf)),
        );
        paths.extend(self.in_every_root(&[
            format!("/usr/lib/debug{name}.debug"),
            format!("/usr/lib/debug{name}"),
        ]));
        paths.extend(self.debug_files_by_id(build_id));
        if !is_useful(binary) {
            let unmerged = name.strip_prefix("/usr").unwrap_or(name);
            names = vec![
                format!("{folder}/.debug/{}", base_name(name)),
                format!("/usr/lib/debug{unmerged}"),
            ];
            paths.extend(self.in_every_root(&names));
        }

        let open = |path: &Path| {
            let file = File::open(path)?.with_build_id(build_id)?;
            let belongs = build_id.is_some()
                || link
                    .as_ref()
                    .is_none_or(|(_, sum)| crc32fast::hash(&file.bytes) == *sum);
            if belongs && file.elf.as_deref().is_some_and(&is_useful) {
                Ok(file)
            } else {
                Err(Reason::NotFound)
            }
        };
        let mut tried = Vec::new();
        File::first(paths, &mut tried, open).or_else(|| {
            self.ask_debuginfod(
                build_id.filter(|_| !is_useful(binary))?,
                "debuginfo",
                &mut tried,
                open,
            )
        })
    }

    /// The file named by `.gnu_debugaltlink`, where `dwz` puts the DWARF that several debug files share.
    pub(crate) fn find_shared_debug_file(&self, debug: &File) -> Option<File> {
        let elf = debug.elf.as_ref()?;
        let link = elf.content(elf.section(".gnu_debugaltlink")?);
        let name = c_string(&link, 0);
        let build_id = BuildId::new(link.get(name.len() + 1..)?)?;
        let name = String::from_utf8_lossy(name).into_owned();
        let mut paths = match debug
            .path
            .as_ref()
            .and_then(|path| path.canonicalize().ok())
        {
            Some(path) if !name.starts_with('/') => vec![path.with_file_name(name)],
            _ => self.in_every_root(&[name]),
        };
        let own = self.copies_using(debug.path.as_deref()).next();
        paths.extend(own.into_iter().flat_map(|copy| copy.debug_files.clone()));
        paths.extend(self.cached(Some(build_id), "debug"));
        paths.extend(self.debug_files_by_id(Some(build_id)));
        let open = |path: &Path| File::open(path)?.with_build_id(Some(build_id));
        let mut tried = Vec::new();
        File::first(paths, &mut tried, open)
            .or_else(|| self.ask_debuginfod(build_id, "debuginfo", &mut tried, open))
    }

    fn debug_files_by_id(&self, build_id: Option<BuildId>) -> Vec<PathBuf> {
        let folders = self
            .options
            .extra_folders
            .iter()
            .cloned()
            .chain(self.in_every_root(&["/usr/lib/debug".into()]));
        folders
            .flat_map(|folder| by_build_id(&folder, build_id))
            .map(|entry| entry.with_extension("debug"))
            .collect()
    }

    fn in_every_root(&self, names: &[String]) -> Vec<PathBuf> {
        let places = |name| {
            self.options
                .extra_folders
                .iter()
                .map(move |folder| under(folder, name))
                .chain([self.rooted(name)])
        };
        names.iter().map(String::as_str).flat_map(places).collect()
    }
}
