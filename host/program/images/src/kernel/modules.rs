//! The files of kernel modules. A module's image is its code as the kernel lays it out.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::linking::{Exports, LinkedCode, link};
use super::map::KernelMap;
use super::module_layout::{self, ModuleLayout};
use super::options::Module;
use super::patches::is_patched_when_loaded;
use crate::bytes::Bytes;
use crate::contents::Contents;
use crate::elf::symbols;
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
        LinkedModule::open(finder, path, &module, kallsyms.as_deref(), exports)
    });
    let mut contents = Contents::new(Err(Missing::after(tried)));
    contents.long_name = Some(module.path.clone());
    if let Some(LinkedModule { file, layout, code }) = found {
        contents.used_files = vec![UsedFile::new(Role::Binary, &file)];
        contents.holes = code.holes;
        contents.code = Ok(LoadedFile {
            bytes: Bytes::new(code.bytes),
            ..file.clone()
        });
        let name = short_name(&module.path);
        contents.why_holes = unresolved_calls(&name, &code.unresolved, kallsyms.as_deref());
        if let Some(elf) = file.elf {
            contents.file_offset = layout.distance_to_file(&elf);
            for (&index, place) in &layout.sections {
                let in_file = elf.sections[index].offset;
                contents.sections.push((place.clone(), in_file));
            }
            if is_patched_when_loaded(&elf) {
                contents.caveat = Some(format!(
                    "modules such as {name} are read from their files, which lack the kernel's \
                     patches, so some of their branches may be missed or invented"
                ));
            }
            if elf.symtab().is_some() {
                return contents.with_symbols(move || {
                    symbols::of_kernel(&elf, |symbol, _| layout.offset_of(&elf, symbol))
                });
            }
        }
    }
    contents.with_symbols(move || match kallsyms {
        Some(kallsyms) => symbols_in_kallsyms(&kallsyms, &module),
        None => SymbolTable::default(),
    })
}

/// The warning for a module that calls functions whose addresses are not known.
fn unresolved_calls(
    module: &str,
    functions: &BTreeSet<String>,
    kallsyms: Option<&Kallsyms>,
) -> Option<String> {
    let example = functions.first()?;
    let mut text = format!(
        "{module} calls functions whose addresses are not known ({} in all, such as {example}), \
         so decoding stops at those calls",
        functions.len()
    );
    if !kallsyms.is_some_and(|kallsyms| kallsyms.same_boot) {
        text += "; pass a copy of that boot's kallsyms";
    }
    Some(text)
}

/// A module's file, and its code as it is when loaded.
struct LinkedModule {
    file: LoadedFile,
    layout: ModuleLayout,
    code: LinkedCode,
}

impl LinkedModule {
    fn open(
        finder: &Finder,
        path: &Path,
        module: &Module,
        kallsyms: Option<&Kallsyms>,
        exports: &Exports,
    ) -> Result<Self, Reason> {
        let file = LoadedFile::open_decompressed(&finder.opener, path)?.require_whole()?;
        let file = file.require_build_id(module.build_id)?.require_code()?;
        let file = file.require_machine(finder.options.machine)?;
        let mut functions = HashMap::new();
        if let Some(kallsyms) = kallsyms
            && kallsyms.same_boot
        {
            functions = kallsyms.functions_of(module);
            for address in functions.values_mut() {
                *address -= module.start;
            }
        }
        if let Some(elf) = file.elf.clone()
            && let Some(branches) = module_layout::branches(&elf)
            && let Some(layout) = ModuleLayout::new(&elf, &branches, &functions)
            && let Some(code) = link(&elf, &layout, &branches, module.start, exports)
        {
            return Ok(Self { file, layout, code });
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

fn symbols_in_kallsyms(kallsyms: &Kallsyms, module: &Module) -> SymbolTable {
    let name = short_name(&module.path);
    kallsyms.table(|owner, address| {
        if owner != name.as_bytes() {
            return None;
        }
        address.checked_sub(module.start)
    })
}
