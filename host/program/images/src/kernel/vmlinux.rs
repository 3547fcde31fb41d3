//! The kernel's ELF file. Each loaded section is a mapping of its own.

use std::path::Path;
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::map::KernelMap;
use super::options::{KernelOptions, Trampoline};
use crate::contents::Contents;
use crate::elf::symbols::{self, offset_by_section};
use crate::elf::{Elf, Section};
use crate::file::LoadedFile;
use crate::find::Finder;
use crate::image::Image;
use crate::missing::Reason;
use crate::opener::Opener;
use crate::symbols::SymbolTable;
use crate::text::c_string;
use crate::used_file::{Role, UsedFile};

/// Real kernels have some dozens of sections.
const MAX_SECTIONS: usize = 1024;
/// Linux's own limit, which bounds the number of trampolines.
const MAX_CPUS: u32 = 8192;
/// Linux's own limit (`KSYM_NAME_LEN`), which bounds the copies of names.
const MAX_NAME_LENGTH: usize = 512;

/// A vmlinux, placed where the traced kernel ran.
#[derive(Clone)]
pub(super) struct Vmlinux {
    pub file: LoadedFile,
    elf: Arc<Elf>,
    /// The path as the user wrote it.
    shown_path: String,
    /// What KASLR added to every address.
    shift: u64,
}

impl Vmlinux {
    pub fn open(opener: &Opener, path: &Path, options: &KernelOptions) -> Result<Self, Reason> {
        let file = LoadedFile::open_decompressed(opener, path)?;
        let Some(elf) = file.elf.clone() else {
            return Err(Reason::unusable(
                "not an ELF file; vmlinuz and Image are boot images, not vmlinux",
            ));
        };
        let file = file.require_build_id(options.build_id)?.require_code()?;
        let Some(text) = elf.section(".text") else {
            return Err(Reason::unusable("has no .text section"));
        };
        let mut shift = 0;
        if let Some((name, traced)) = &options.reference
            && let Some(linked) = reference_address(&elf, text, name)
        {
            shift = traced.wrapping_sub(linked);
        }
        let shown_path = options.vmlinux.as_deref().unwrap_or(path);
        Ok(Self {
            file,
            elf,
            shown_path: shown_path.to_string_lossy().into_owned(),
            shift,
        })
    }

    pub fn has_symbols(&self) -> bool {
        self.elf.symtab().is_some()
    }

    /// The names and addresses of the symbols that a module can link to.
    pub fn globals(&self) -> Vec<(Box<[u8]>, u64)> {
        let Some(table) = self.elf.symtab() else {
            return Vec::new();
        };
        let names = self.elf.strings_of(table);
        let mut globals = Vec::new();
        for symbol in self.elf.symbols(table) {
            if symbol.binding != object::elf::STB_LOCAL && symbol.section.is_some() {
                let name = c_string(&names, symbol.name as usize);
                let name = &name[..name.len().min(MAX_NAME_LENGTH)];
                globals.push((name.into(), symbol.value.wrapping_add(self.shift)));
            }
        }
        globals
    }

    /// A mapping for each loaded section, with those of code first. If the file is stripped, the
    /// names come from `kallsyms`.
    pub fn maps(
        &self,
        finder: &Finder,
        options: &KernelOptions,
        kallsyms: Option<&Arc<Kallsyms>>,
    ) -> Vec<KernelMap> {
        let mut sections: Vec<_> = self.elf.sections.iter().enumerate().collect();
        // Per-CPU data is linked at zero, and lives elsewhere.
        sections.retain(|(_, section)| {
            section.is_loaded() && (section.address != 0 || section.is_code())
        });
        sections.sort_by_key(|(_, section)| !section.is_code());
        sections.truncate(MAX_SECTIONS);

        let kallsyms = if self.has_symbols() { None } else { kallsyms };
        let mut maps = Vec::new();
        for (index, section) in sections {
            let start = section.address.wrapping_add(self.shift);
            let mut contents = Contents::new(Ok(self.file.clone()));
            contents.used_files = vec![UsedFile::new(Role::Vmlinux, &self.file)];
            contents.long_name = Some(self.long_name(finder).into());
            let vmlinux = self.clone();
            let kallsyms = kallsyms.cloned();
            let contents =
                contents.with_symbols(move || vmlinux.section_symbols(index, kallsyms.as_deref()));
            let name = self.section_name(section, &options.name);
            maps.push(KernelMap {
                start,
                end: start.saturating_add(section.size),
                offset: section.offset,
                image: Arc::new(Image::ready(finder, &name, contents)),
            });
        }
        maps
    }

    /// The entry trampolines that this kernel has on a machine with so many CPUs.
    pub fn trampolines(&self, cpus: u32) -> Vec<Trampoline> {
        if cpus == 0 {
            return Vec::new();
        }
        let Some(places) = self.elf.layout.machine.architecture().entry_trampolines() else {
            return Vec::new();
        };
        let Some(linked) = address_of_any(&self.elf, places.symbols) else {
            return Vec::new();
        };
        let mut trampolines = Vec::new();
        for cpu in 0..cpus.min(MAX_CPUS) {
            let start = places.first_address + u64::from(cpu) * places.stride;
            trampolines.push(Trampoline {
                start,
                end: start + places.size,
                target: linked.wrapping_add(self.shift),
            });
        }
        trampolines
    }

    /// The path that output shows. For a copy in an archive, it is the original's.
    fn long_name<'a>(&'a self, finder: &'a Finder) -> &'a str {
        let path = self.file.path.as_deref();
        let original = path.and_then(|path| finder.name_of_copy(path));
        original.unwrap_or(&self.shown_path)
    }

    /// What perf calls a section: `[kernel.kallsyms]` for `.text`, and otherwise a name such as
    /// `[kernel.kallsyms].init.text`.
    fn section_name(&self, section: &Section, kernel_name: &str) -> String {
        let name = self.elf.name_of(section);
        if name == b".text" {
            return kernel_name.into();
        }
        let prefix = if kernel_name.contains("vmlinux") {
            "[kernel.vmlinux]"
        } else {
            kernel_name
        };
        format!("{prefix}{}", String::from_utf8_lossy(name))
    }

    /// The symbols of the section with this index, from `kallsyms` if it is given.
    fn section_symbols(&self, index: usize, kallsyms: Option<&Kallsyms>) -> SymbolTable {
        let section = &self.elf.sections[index];
        let Some(kallsyms) = kallsyms else {
            return symbols::of_kernel(&self.elf, |symbol, _| {
                if symbol.section != Some(index) {
                    return None;
                }
                Some(offset_by_section(&self.elf, symbol, section))
            });
        };
        let start = section.address.wrapping_add(self.shift);
        kallsyms.table(|_, address| {
            let in_section = address.checked_sub(start)?;
            (in_section < section.size).then(|| section.offset.wrapping_add(in_section))
        })
    }
}

/// The address that the symbol `name` is linked at. Even a stripped kernel shows where `_text` and
/// `_stext` are.
fn reference_address(elf: &Elf, text: &Section, name: &str) -> Option<u64> {
    if let Some(address) = address_of_any(elf, &[name]) {
        return Some(address);
    }
    match name {
        "_text" => {
            let code = elf.sections.iter().filter(|section| section.is_code());
            code.map(|section| section.address).min()
        }
        "_stext" => Some(text.address),
        _ => None,
    }
}

/// The address of the first symbol that has one of these names.
fn address_of_any(elf: &Elf, names: &[&str]) -> Option<u64> {
    let table = elf.symtab()?;
    let strings = elf.strings_of(table);
    let is_wanted = |name: &[u8]| names.iter().any(|wanted| wanted.as_bytes() == name);
    elf.symbols(table)
        .find(|symbol| is_wanted(c_string(&strings, symbol.name as usize)))
        .map(|symbol| symbol.value)
}
