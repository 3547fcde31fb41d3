//! Where the kernel's loader puts a module's sections of code.
//!
//! It puts them one after the other, in the order of their headers and each at its alignment, apart
//! from those that it frees after the module's start (`layout_sections` in `kernel/module/main.c`).
//! On arm64 it first enlarges two placeholders, which may come before `.text`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use memchr::memmem;
use object::elf;
use ptframe_isa::ModulePlt;

use crate::elf::symbols::offset_by_section;
use crate::elf::{Elf, RawSymbol, Relocation, Section};
use crate::text::c_string;

/// The largest modules have about 20 MiB of code.
const MAX_SIZE: u64 = 128 << 20;
const PLT: &[u8] = b".plt";
/// The section with the stubs that lead to ftrace.
const FTRACE_STUB: &[u8] = b".text.ftrace_trampoline";

/// The places of a module's code, as offsets from the module's start.
pub(super) struct ModuleLayout {
    /// The sections whose bytes are in the file, by their indexes.
    pub sections: BTreeMap<usize, Range<u64>>,
    /// The form of the stubs, on a machine that has them.
    pub plt_form: Option<ModulePlt>,
    /// The room for them.
    pub plt: Range<u64>,
    /// The offset after the last section.
    pub size: u64,
}

/// The relocations of the direct calls and jumps in one section of code.
pub(super) struct Branches<'a> {
    /// The index of the section.
    pub section: usize,
    /// The table of the symbols that the relocations name.
    pub symbols: &'a Section,
    /// They are in the order in which the loader gives them stubs.
    pub relocations: Vec<Relocation>,
}

impl ModuleLayout {
    /// `functions` has the offsets at which kallsyms saw the module's functions. They overrule the
    /// computed places, which depend on the kernel's version and on the CPU's errata.
    ///
    /// The result is `None` if the file has no code, or is damaged.
    pub fn new(
        file: &Elf,
        branches: &[Branches<'_>],
        functions: &HashMap<&[u8], u64>,
    ) -> Option<Self> {
        let architecture = file.layout.machine.architecture();
        let plt_form = architecture.module_plt(linux_version(file));
        let seen = seen_sections(file, functions);
        let mut layout = Self {
            sections: BTreeMap::new(),
            plt_form,
            plt: 0..0,
            size: 0,
        };
        let mut end = 0_u64;
        for (index, section) in file.sections.iter().enumerate() {
            if !stays_loaded(file, section) {
                continue;
            }
            let name = file.name_of(section);
            let (size, alignment) = match plt_form {
                Some(form) if name == PLT => {
                    let stubs = max_stubs(file, branches) + 1;
                    (stubs * form.stub_size, form.alignment)
                }
                Some(form) if name == FTRACE_STUB => {
                    (form.ftrace_stubs * form.stub_size, size_of::<u32>() as u64)
                }
                _ => (section.size, section.alignment.max(1)),
            };
            let start = match seen.get(&index) {
                Some(&start) => start,
                None => end.checked_next_multiple_of(alignment)?,
            };
            end = start.checked_add(size).filter(|&end| end <= MAX_SIZE)?;
            layout.size = layout.size.max(end);
            match plt_form {
                Some(_) if name == PLT => layout.plt = start..end,
                Some(_) if name == FTRACE_STUB => {}
                _ if section.kind == elf::SHT_NOBITS => {}
                _ => _ = layout.sections.insert(index, start..end),
            }
        }
        (!layout.sections.is_empty()).then_some(layout)
    }

    /// The offset of a symbol, if it is in a section that has a place.
    pub fn offset_of(&self, file: &Elf, symbol: &RawSymbol) -> Option<u64> {
        let place = self.sections.get(&symbol.section?)?;
        Some(place.start.wrapping_add(offset_in_section(file, symbol)?))
    }

    /// What is added to an offset in `.text` to get the same byte's offset in the file.
    pub fn distance_to_file(&self, file: &Elf) -> u64 {
        for (&index, place) in &self.sections {
            let section = &file.sections[index];
            if file.name_of(section) == b".text" {
                return section.offset.wrapping_sub(place.start);
            }
        }
        0
    }
}

/// The branches of the sections that stay loaded. The result is `None` if the file is damaged.
pub(super) fn branches(file: &Elf) -> Option<Vec<Branches<'_>>> {
    let architecture = file.layout.machine.architecture();
    let mut branches = Vec::new();
    // Tables do not overlap in a sound file, and this bounds the work if they do.
    let mut budget = file.bytes.len() as u64;
    for table in &file.sections {
        let index = table.info as usize;
        if table.kind == elf::SHT_RELA
            && let Some(section) = file.sections.get(index)
            && stays_loaded(file, section)
            && let Some(symbols) = file.linked(table)
        {
            budget = budget.checked_sub(table.size)?;
            let mut relocations = file.relocations(table);
            relocations.retain(|entry| architecture.branch_patcher(entry.kind).is_some());
            // This is the order of `cmp_rela` in `arch/arm64/kernel/module-plts.c`.
            relocations.sort_by_key(|entry| (entry.kind, entry.symbol, entry.addend as i64));
            branches.push(Branches {
                section: index,
                symbols,
                relocations,
            });
        }
    }
    Some(branches)
}

fn stays_loaded(file: &Elf, section: &Section) -> bool {
    section.is_code() && !file.name_of(section).starts_with(b".init")
}

fn offset_in_section(file: &Elf, symbol: &RawSymbol) -> Option<u64> {
    let section = file.sections.get(symbol.section?)?;
    Some(offset_by_section(file, symbol, section).wrapping_sub(section.offset))
}

/// The number of stubs that the loader makes room for: one for each target outside a branch's own
/// section (`count_plts`).
fn max_stubs(file: &Elf, branches: &[Branches<'_>]) -> u64 {
    let mut count = 0;
    for table in branches {
        let mut counted = HashSet::new();
        for entry in &table.relocations {
            let symbol = file.symbol(table.symbols, entry.symbol);
            let leaves = symbol.is_some_and(|symbol| symbol.section != Some(table.section));
            if leaves && (entry.addend != 0 || counted.insert((entry.kind, entry.symbol))) {
                count += 1;
            }
        }
    }
    count
}

/// The offset of each section that has one of `functions`, by its index.
fn seen_sections(file: &Elf, functions: &HashMap<&[u8], u64>) -> HashMap<usize, u64> {
    let mut starts = HashMap::new();
    let Some(table) = file.symtab() else {
        return starts;
    };
    let names = file.strings_of(table);
    for symbol in file.symbols(table) {
        if let Some(index) = symbol.section
            && !starts.contains_key(&index)
            && let Some(seen) = functions.get(c_string(&names, symbol.name as usize))
            && let Some(in_section) = offset_in_section(file, &symbol)
            && let Some(start) = seen.checked_sub(in_section)
        {
            starts.insert(index, start);
        }
    }
    starts
}

/// The first two numbers of `vermagic=6.12.0 SMP …` in `.modinfo`. Without them, the kernel is
/// taken to be a recent one.
fn linux_version(file: &Elf) -> (u32, u32) {
    const KEY: &[u8] = b"vermagic=";
    let read = || -> Option<(u32, u32)> {
        let info = file.content(file.section(".modinfo")?);
        let value = c_string(&info, memmem::find(&info, KEY)? + KEY.len());
        let mut numbers = str::from_utf8(value).ok()?.split('.');
        let major = numbers.next()?.parse().ok()?;
        let minor = numbers.next()?.parse().ok()?;
        Some((major, minor))
    };
    read().unwrap_or((u32::MAX, 0))
}
