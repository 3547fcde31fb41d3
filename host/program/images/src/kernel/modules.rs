//! The files of kernel modules. A module's image starts at its `.text`.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::linking::{Exports, link};
use super::map::KernelMap;
use super::options::Module;
use crate::bytes::Bytes;
use crate::contents::Contents;
use crate::elf::Elf;
use crate::elf::symbols::{self, offset_by_section};
use crate::file::{LoadedFile, open_first};
use crate::find::Finder;
use crate::image::Image;
use crate::missing::{Missing, Reason};
use crate::paths::{COMPRESSION_SUFFIXES, base_name, short_name, without_compression_suffix};
use crate::symbols::SymbolTable;
use crate::text::lines;
use crate::used_file::{Role, UsedFile};

/// A mapping for each module, in order of precedence. No file is opened yet.
pub(super) fn maps(
    finder: &Finder,
    modules: &[Module],
    kallsyms: Option<&Arc<Kallsyms>>,
    exports: &Exports,
) -> Vec<KernelMap> {
    // Where one module's size runs into the next, the next wins.
    let mut modules = modules.to_vec();
    modules.sort_by_key(|module| Reverse(module.start));
    let mut maps = Vec::new();
    for module in modules {
        let Module {
            start,
            end,
            build_id,
            ..
        } = module;
        // perf shows the path if it met the module in the table of build ids.
        let name = if build_id.is_some() {
            module.path.clone()
        } else {
            short_name(&module.path)
        };
        let open = {
            let finder = finder.clone();
            let kallsyms = kallsyms.cloned();
            let exports = exports.clone();
            move || open(&finder, module, kallsyms, &exports)
        };
        maps.push(KernelMap {
            start,
            end,
            offset: 0,
            image: Arc::new(Image::lazy(finder, &name, build_id, open)),
        });
    }
    maps
}

/// Looks for a module's file. The names come from its symbol table, or else from kallsyms.
fn open(
    finder: &Finder,
    module: Module,
    kallsyms: Option<Arc<Kallsyms>>,
    exports: &Exports,
) -> Contents {
    let mut tried = Vec::new();
    let found = open_first(possible_paths(finder, &module), &mut tried, |path| {
        LinkedModule::open(finder, path, &module, exports)
    });
    let mut contents = Contents::new(Err(Missing::after(tried)));
    contents.long_name = Some(module.path.clone());
    if let Some(LinkedModule {
        file,
        code_range,
        code,
    }) = found
    {
        contents.used_files = vec![UsedFile::new(Role::Binary, &file)];
        contents.file_offset = code_range.start;
        contents.code = Ok(LoadedFile {
            bytes: code,
            ..file.clone()
        });
        if let Some(elf) = file.elf
            && elf.symtab().is_some()
        {
            return contents.with_symbols(move || symbols_in_file(&elf, code_range));
        }
    }
    contents.with_symbols(move || match kallsyms {
        Some(kallsyms) => symbols_in_kallsyms(&kallsyms, &module),
        None => SymbolTable::default(),
    })
}

/// A module's file, and its code as it is when loaded.
struct LinkedModule {
    file: LoadedFile,
    /// Where the code is in the file.
    code_range: Range<u64>,
    code: Bytes,
}

impl LinkedModule {
    fn open(
        finder: &Finder,
        path: &Path,
        module: &Module,
        exports: &Exports,
    ) -> Result<Self, Reason> {
        let file = LoadedFile::open_decompressed(&finder.opener, path)?;
        let file = file.require_build_id(module.build_id)?.require_code()?;
        if let Some(elf) = &file.elf
            && let Some(code_range) = code_range(elf)
            && let Some(code) = link(elf, &code_range, module.start, exports)
        {
            return Ok(Self {
                file,
                code_range,
                code,
            });
        }
        Err(Reason::unusable("not a kernel module with code"))
    }
}

fn possible_paths(finder: &Finder, module: &Module) -> Vec<PathBuf> {
    let copies = finder.copies(&module.path);
    let mut paths: Vec<_> = copies.map(|copy| copy.path.clone()).collect();
    paths.extend(finder.paths_in_caches(module.build_id, "elf"));

    let name = traced_path(finder, module);
    let mut by_name = finder.paths_by_name(&name);
    // The copy at hand may be compressed otherwise than the traced machine's, or not at all.
    for suffix in COMPRESSION_SUFFIXES.iter().chain(&[""]) {
        let other_name = format!("{}{suffix}", without_compression_suffix(&name));
        let other_paths = finder.paths_by_name(&other_name).into_iter();
        by_name.extend(other_paths.filter(|path| path.exists()));
    }
    // A bare name is not looked for in the current folder.
    by_name.retain(|path| path != Path::new(base_name(&name)));
    paths.extend(by_name);
    paths
}

/// The path of the module's file on the traced machine, or else just `NAME.ko`.
fn traced_path(finder: &Finder, module: &Module) -> String {
    if !module.path.starts_with('[') {
        return module.path.clone();
    }
    installed_path(finder, &module.path)
        .unwrap_or_else(|| format!("{}.ko", module.path.trim_matches(['[', ']'])))
}

/// Looks `[NAME]` up in the index that `depmod` writes, which has lines of `PATH: DEPENDENCIES`.
fn installed_path(finder: &Finder, name: &str) -> Option<String> {
    let folder = format!("/lib/modules/{}", kernel_release(finder)?);
    let index_path = finder.rooted(&format!("{folder}/modules.dep"));
    let index = finder.opener.read(&index_path).ok()?;
    let index = ptframe_text::decode(&index);
    let mut paths = lines(&index).filter_map(|line| line.split(':').next());
    let path = paths.find(|path| short_name(path) == name)?;
    Some(format!("{folder}/{path}"))
}

/// The traced machine's `uname -r`. A guest's is in its `/proc/version`: `Linux version RELEASE …`.
fn kernel_release(finder: &Finder) -> Option<String> {
    if finder.guest_root.is_none() {
        return finder.options.kernel_release.clone();
    }
    let version = finder.opener.read(&finder.rooted("/proc/version")).ok()?;
    let version = ptframe_text::decode(&version);
    version.split_whitespace().nth(2).map(String::from)
}

/// The file offsets of `.text`, and of the sections of code after it for as long as the file has
/// them just as the loader lays them out in memory.
fn code_range(elf: &Elf) -> Option<Range<u64>> {
    let mut sections = elf.sections.iter();
    let text = sections.find(|section| elf.name_of(section) == b".text")?;
    let mut range = text.offset..text.offset.checked_add(text.size)?;
    for section in sections.filter(|section| section.is_code()) {
        let size_so_far = range.end - range.start;
        let offset_in_memory = size_so_far.checked_next_multiple_of(section.alignment.max(1))?;
        let offset_in_file = section.offset.checked_sub(range.start);
        let name = elf.name_of(section);
        let is_loaded_elsewhere = name.starts_with(b".init") || name.starts_with(b".exit");
        if is_loaded_elsewhere || offset_in_file != Some(offset_in_memory) {
            break;
        }
        range.end = section.offset.checked_add(section.size)?;
    }
    Some(range)
}

fn symbols_in_file(elf: &Elf, code_range: Range<u64>) -> SymbolTable {
    symbols::of_kernel(elf, |symbol, section| {
        let offset = offset_by_section(elf, symbol, section);
        if !section.is_code() || !code_range.contains(&offset) {
            return None;
        }
        Some(offset - code_range.start)
    })
}

fn symbols_in_kallsyms(kallsyms: &Kallsyms, module: &Module) -> SymbolTable {
    let name = short_name(&module.path);
    kallsyms.table(|owner, address| {
        if owner != name.as_bytes() {
            return None;
        }
        address.checked_sub(module.start)
    })
}
