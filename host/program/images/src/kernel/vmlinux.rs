//! The kernel's ELF file. Each loaded section is a mapping of its own.

use std::path::Path;
use std::sync::Arc;

use ptframe_isa::Machine;

use super::kallsyms::Kallsyms;
use super::map::KernelMap;
use super::options::{KernelOptions, Trampoline};
use super::patches::is_patched_when_loaded;
use crate::contents::Contents;
use crate::elf::symbols::{self, offset_by_section};
use crate::elf::{Elf, Section};
use crate::file::LoadedFile;
use crate::find::Finder;
use crate::image::Image;
use crate::missing::Reason;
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
    /// Whether anything told that shift. If not, it is taken to be zero.
    pub shift_is_known: bool,
}

impl Vmlinux {
    /// `kallsyms` tells where the kernel ran if the recording does not, as for a guest.
    pub fn open(
        finder: &Finder,
        path: &Path,
        options: &KernelOptions,
        kallsyms: Option<&Kallsyms>,
    ) -> Result<Self, Reason> {
        let file = LoadedFile::open_decompressed(&finder.opener, path)?.require_whole()?;
        let Some(elf) = file.elf.clone() else {
            return Err(Reason::unusable(
                "not an ELF file; vmlinuz and Image are boot images, not vmlinux",
            ));
        };
        let file = file.require_build_id(options.build_id)?.require_code()?;
        let file = file.require_machine(finder.options.machine)?;
        let Some(text) = elf.section(".text") else {
            return Err(Reason::unusable("has no .text section"));
        };
        let reference = options.reference.clone().or_else(|| kallsyms?.reference());
        let mut shift = None;
        if let Some((name, traced)) = &reference
            && let Some(linked) = reference_address(&elf, text, name)
        {
            shift = Some(traced.wrapping_sub(linked));
        }
        let shown_path = options.vmlinux.as_deref().unwrap_or(path);
        Ok(Self {
            file,
            elf,
            shown_path: shown_path.to_string_lossy().into_owned(),
            shift: shift.unwrap_or(0),
            shift_is_known: shift.is_some(),
        })
    }

    pub fn machine(&self) -> Machine {
        self.elf.layout.machine
    }

    /// The address that a symbol had in the traced boot.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        Some(address_of_any(&self.elf, &[name])?.wrapping_add(self.shift))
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
        let caveat = self.caveat(finder, options);
        let mut maps = Vec::new();
        for (index, section) in sections {
            let start = section.address.wrapping_add(self.shift);
            let mut contents = Contents::new(Ok(self.file.clone()));
            contents.used_files = vec![UsedFile::new(Role::Vmlinux, &self.file)];
            contents.long_name = Some(self.long_name(finder).into());
            contents.caveat.clone_from(&caveat);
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

    /// A mapping for each section of code, all of one image, which is called `name`.
    pub fn maps_of_one_image(&self, finder: &Finder, name: &str) -> Vec<KernelMap> {
        let contents = Contents::new(Ok(self.file.clone()));
        let image = Arc::new(Image::ready(finder, name, contents));
        let sections = self.elf.sections.iter();
        let code = sections.filter(|section| section.is_loaded() && section.is_code());
        let map_of = |section: &Section| {
            let start = section.address.wrapping_add(self.shift);
            KernelMap {
                start,
                end: start.saturating_add(section.size),
                offset: section.offset,
                image: image.clone(),
            }
        };
        code.take(MAX_SECTIONS).map(map_of).collect()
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

    /// The warning for a kernel that patches itself. A decoder that meets a branch where a no-op
    /// ran goes astray without an error, so the count of errors says little about the damage.
    fn caveat(&self, finder: &Finder, options: &KernelOptions) -> Option<String> {
        if !is_patched_when_loaded(&self.elf) {
            return None;
        }
        let whose = if options.guest { "the guest" } else { "the" };
        let cure = way_to_kcore(finder, options);
        let path = self.long_name(finder);
        Some(format!(
            "{whose} kernel's branches and counts cannot be trusted: it patched its code at boot, \
             so {path} is not what ran. Many branches are missed or invented without an error, \
             however small the share of undecoded trace; {cure}"
        ))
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

/// How to get a kcore in place of vmlinux. It names no step that the user has already taken.
fn way_to_kcore(finder: &Finder, options: &KernelOptions) -> String {
    if options.kcore_dir.is_some() {
        let prefix = if options.guest { "--guest" } else { "--" };
        let named = match (&options.vmlinux, &options.kallsyms) {
            (Some(_), Some(_)) => format!("{prefix}vmlinux and {prefix}kallsyms"),
            (Some(_), None) => format!("{prefix}vmlinux"),
            (None, Some(_)) => format!("{prefix}kallsyms"),
            (None, None) => return "the recording's own kcore could not be used".into(),
        };
        return format!("leave out {named}, to use the recording's own kcore");
    }
    let step = if !options.guest {
        "the code that ran is in a kcore of that boot, which `perf record --kcore` saves"
    } else if options.kallsyms.is_some() || finder.guest_root.is_some() {
        "put a copy of the guest's kcore beside its kallsyms"
    } else {
        "pass --guestkallsyms with a copy of the guest's kcore beside it"
    };
    step.into()
}
