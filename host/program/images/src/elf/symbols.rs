//! Which entries of an ELF symbol table name something, by perf's rules.

use memchr::memmem;
use object::elf;

use super::{Elf, Machine, RawSymbol, Section, plt};
use crate::SymbolTable;
use crate::symbols::{Binding, Builder, Candidate};
use crate::text::c_string;

/// The symbols of a program or library, by offset into `binary`. `debug` is the file to take names from instead.
pub(crate) fn of_program(binary: &Elf, debug: Option<&Elf>, demangle: bool) -> SymbolTable {
    let mut builder = Builder::new(demangle);
    let names = debug.unwrap_or(binary);
    let place = |symbol: &RawSymbol, _, section: &Section| {
        if is_outside_file(binary, symbol.value) {
            return None;
        }
        // Files that `perf inject --jit` writes have no segments.
        Some(
            binary
                .layout
                .offset_of(symbol.value)
                .unwrap_or_else(|| offset_by_section(binary, symbol, section)),
        )
    };
    for table in [names.symtab(), names.dynsym()].into_iter().flatten() {
        add_table(&mut builder, binary, names, table, place);
        builder.settle();
    }
    if !builder.is_empty() {
        plt::add(&mut builder, binary);
    }
    builder.finish()
}

/// A segment that is all `.bss` has no place in the file. Linkers give it offset 0, where its variables would hide code.
fn is_outside_file(binary: &Elf, address: u64) -> bool {
    let mut empty = binary
        .layout
        .segments
        .iter()
        .filter(|segment| segment.file_size == 0 && !segment.executable);
    empty.any(|segment| {
        segment.offset == 0 && address.wrapping_sub(segment.address) < segment.memory_size
    })
}

/// `.gnu_debugdata` leaves out what `.dynsym` has, so the two are read together.
pub(crate) fn with_mini_debug_info(binary: &Elf, mini: &Elf, demangle: bool) -> SymbolTable {
    let mut builder = Builder::new(demangle);
    for (names, table) in [(mini, mini.symtab()), (binary, binary.dynsym())] {
        let Some(table) = table else { continue };
        add_table(&mut builder, names, names, table, |symbol, _, _| {
            binary.layout.offset_of(symbol.value)
        });
    }
    builder.settle();
    plt::add(&mut builder, binary);
    builder.finish()
}

pub(crate) fn offset_by_section(file: &Elf, symbol: &RawSymbol, section: &Section) -> u64 {
    let base = if file.layout.relocatable {
        0
    } else {
        section.address
    };
    symbol.value.wrapping_sub(base).wrapping_add(section.offset)
}

/// Adds the functions, objects and labels of `table`. `place` is given each with the index and header of its section,
/// and returns its offset, or `None` to leave it out.
pub(crate) fn add_table(
    builder: &mut Builder,
    binary: &Elf,
    names: &Elf,
    table: &Section,
    place: impl Fn(&RawSymbol, usize, &Section) -> Option<u64>,
) {
    let strings = names.strings_of(table);
    let source = builder.add_strings(strings.clone());
    let machine = names.layout.machine;
    for mut symbol in names.symbols(table) {
        let Some(index) = symbol.section.filter(|_| symbol.name != 0) else {
            continue;
        };
        let Some(section) = names
            .sections
            .get(index)
            .filter(|section| section.is_loaded())
        else {
            continue;
        };
        let wanted = match symbol.kind {
            elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => true,
            elf::STT_NOTYPE => !symbol.hidden && holds_labels(names.name_of(section)),
            _ => false,
        };
        let is_arm = matches!(machine, Machine::Arm | Machine::Arm64);
        if !wanted || is_arm && is_mapping_symbol(c_string(&strings, symbol.name as usize)) {
            continue;
        }
        if machine == Machine::Arm && symbol.kind == elf::STT_FUNC {
            // The lowest bit says that the function is Thumb code.
            symbol.value &= !1;
        }
        // A debug file's offsets for sections without bytes mean nothing.
        let section = if section.kind == elf::SHT_NOBITS {
            binary.sections.get(index).unwrap_or(section)
        } else {
            section
        };
        let Some(start) = place(&symbol, index, section) else {
            continue;
        };
        let binding = match symbol.binding {
            elf::STB_GLOBAL => Binding::Global,
            elf::STB_WEAK => Binding::Weak,
            _ => Binding::Local,
        };
        let candidate = Candidate::new(start, symbol.size, source.name(symbol.name));
        builder.add(Candidate {
            binding,
            is_resolver: symbol.kind == elf::STT_GNU_IFUNC,
            ..candidate
        });
    }
}

fn holds_labels(section_name: &[u8]) -> bool {
    memmem::find(section_name, b"text")
        .or_else(|| memmem::find(section_name, b"data"))
        .is_some()
}

/// `$a`, `$t`, `$x` and `$d` mark where an instruction set, or data, begins.
fn is_mapping_symbol(name: &[u8]) -> bool {
    matches!(
        name,
        [b'$', b'a' | b'd' | b't' | b'x'] | [b'$', b'a' | b'd' | b't' | b'x', b'.', ..]
    )
}
