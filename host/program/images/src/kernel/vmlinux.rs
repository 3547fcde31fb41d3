//! The kernel's ELF file. Each loaded section is a mapping of its own.

use std::path::Path;
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::{KernelMap, KernelOptions, Trampoline};
use crate::bytes::Bytes;
use crate::elf::symbols::{add_table, offset_by_section};
use crate::elf::{Elf, Section};
use crate::find::File;
use crate::image::Contents;
use crate::symbols::Builder;
use crate::text::c_string;
use crate::{Finder, Image, Machine, Reason, Role, SymbolTable, UsedFile, compression};

/// Kernels have some dozens.
const SECTION_LIMIT: usize = 1024;

#[derive(Clone)]
pub(super) struct Vmlinux {
    pub file: File,
    elf: Arc<Elf>,
    /// The path as the user wrote it.
    shown_path: String,
    /// What KASLR added to every address.
    shift: u64,
}

impl Vmlinux {
    pub fn open(path: &Path, options: &KernelOptions) -> Result<Self, Reason> {
        let file = File::new(Some(path), compression::unpack(Bytes::map(path)?)?);
        let not_elf = || {
            Reason::Unusable(
                "not an ELF file; vmlinuz and Image are boot images, not vmlinux".into(),
            )
        };
        let elf = file.elf.clone().ok_or_else(not_elf)?;
        let file = file.with_build_id(options.build_id)?.with_code()?;
        let text = elf
            .section(".text")
            .ok_or_else(|| Reason::Unusable("has no .text section".into()))?;
        let shift = options.reference.as_ref().and_then(|(name, traced)| {
            // Even a stripped kernel shows where these two are.
            let first_code = || {
                elf.sections
                    .iter()
                    .filter(|section| section.is_code())
                    .map(|code| code.address)
                    .min()
            };
            let linked = address_of(&elf, &[name]).or_else(|| match name.as_str() {
                "_text" => first_code(),
                "_stext" => Some(text.address),
                _ => None,
            });
            Some(traced.wrapping_sub(linked?))
        });
        let shown_path = options
            .vmlinux
            .as_deref()
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned();
        Ok(Self {
            file,
            shown_path,
            shift: shift.unwrap_or(0),
            elf,
        })
    }

    pub fn has_symbols(&self) -> bool {
        self.elf.symtab().is_some()
    }

    pub fn globals(&self) -> impl Iterator<Item = (Box<[u8]>, u64)> {
        self.elf.symtab().into_iter().flat_map(move |table| {
            let names = self.elf.strings_of(table);
            let globals = self.elf.symbols(table).filter(|symbol| {
                symbol.binding != object::elf::STB_LOCAL && symbol.section.is_some()
            });
            globals.map(move |symbol| {
                (
                    short(c_string(&names, symbol.name as usize)),
                    symbol.value.wrapping_add(self.shift),
                )
            })
        })
    }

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
        let short_name = if options.name.contains("vmlinux") {
            "[kernel.vmlinux]"
        } else {
            &options.name
        };
        let map = |&(index, section): &(usize, &Section)| {
            let (start, offset, size) = (
                section.address.wrapping_add(self.shift),
                section.offset,
                section.size,
            );
            let mut contents = Contents::of(Ok(self.file.clone()));
            contents
                .sources
                .push(UsedFile::new(Role::Vmlinux, &self.file));
            contents.long_name = Some(
                finder
                    .copied_name(self.file.path.as_deref())
                    .unwrap_or(&self.shown_path)
                    .into(),
            );
            let (elf, kallsyms) = (
                self.elf.clone(),
                kallsyms.filter(|_| !self.has_symbols()).cloned(),
            );
            let contents = contents.with_symbols(move || match kallsyms {
                Some(kallsyms) => kallsyms.table(|_, address| {
                    address
                        .checked_sub(start)
                        .filter(|&at| at < size)
                        .map(|at| at.wrapping_add(offset))
                }),
                None => symbols_of_section(&elf, index),
            });
            let name = match self.elf.name_of(section) {
                b".text" => options.name.clone(),
                other => format!("{short_name}{}", String::from_utf8_lossy(other)),
            };
            let image = Arc::new(Image::ready(finder, &name, contents));
            KernelMap {
                start,
                end: start.saturating_add(size),
                offset,
                image,
            }
        };
        sections.iter().take(SECTION_LIMIT).map(map).collect()
    }

    /// The trampolines are at fixed places in each CPU's entry area (`arch/x86/include/asm/cpu_entry_area.h` in 4.19).
    pub fn trampolines(&self, cpus: u32) -> Vec<Trampoline> {
        const FIRST: u64 = 0xffff_fe00_0000_6000;
        const AREA_SIZE: u64 = 0x2_c000;
        const CPU_LIMIT: u32 = 8192;
        if cpus == 0 || self.elf.layout.machine != Machine::X86_64 {
            return Vec::new();
        }
        let names = [
            "_entry_trampoline",
            "__entry_trampoline_start",
            "entry_SYSCALL_64_trampoline",
        ];
        let Some(linked) = address_of(&self.elf, &names) else {
            return Vec::new();
        };
        let starts = (0..u64::from(cpus.min(CPU_LIMIT))).map(|cpu| FIRST + cpu * AREA_SIZE);
        starts
            .map(|start| Trampoline {
                start,
                end: start + 4096,
                target: linked.wrapping_add(self.shift),
            })
            .collect()
    }
}

/// The kernel's own limit on names (`KSYM_NAME_LEN`), which bounds the copies.
fn short(name: &[u8]) -> Box<[u8]> {
    name[..name.len().min(512)].into()
}

fn address_of(elf: &Elf, names: &[&str]) -> Option<u64> {
    let table = elf.symtab()?;
    let strings = elf.strings_of(table);
    let is_wanted = |name: &[u8]| names.iter().any(|wanted| wanted.as_bytes() == name);
    elf.symbols(table)
        .find(|symbol| is_wanted(c_string(&strings, symbol.name as usize)))
        .map(|symbol| symbol.value)
}

fn symbols_of_section(elf: &Elf, wanted: usize) -> SymbolTable {
    // As in perf, the kernel's names are not demangled.
    let mut builder = Builder::new(false);
    if let Some(table) = elf.symtab() {
        add_table(&mut builder, elf, elf, table, |symbol, index, section| {
            (index == wanted).then(|| offset_by_section(elf, symbol, section))
        });
    }
    builder.settle();
    builder.finish()
}
