//! Which entries of an ELF symbol table name something, by perf's rules.

use memchr::memmem;
use object::elf;

use super::plt;
use super::reader::{Elf, RawSymbol, Section};
use crate::symbols::{Binding, Entry, SymbolTable, TableBuilder};
use crate::text::c_string;

/// The symbols of a program or library, by offset into `binary`. If there is a `debug` file, the
/// names come from that.
pub(crate) fn of_program(binary: &Elf, debug: Option<&Elf>, demangle: bool) -> SymbolTable {
    let mut builder = TableBuilder::new(demangle);
    let symbol_file = debug.unwrap_or(binary);
    let offset_of = |symbol: &RawSymbol, section: &Section| {
        if is_outside_file(binary, symbol.value) {
            return None;
        }
        // Files that `perf inject --jit` writes have no segments.
        let by_segment = binary.layout.offset_of(symbol.value);
        Some(by_segment.unwrap_or_else(|| offset_by_section(binary, symbol, section)))
    };
    let tables = [symbol_file.symtab(), symbol_file.dynsym()];
    for table in tables.into_iter().flatten() {
        add_table(&mut builder, binary, symbol_file, table, offset_of);
        builder.normalize();
    }
    if !builder.is_empty() {
        plt::add_stubs(&mut builder, binary);
    }
    builder.finish()
}

/// The symbols of a stripped program with a `.gnu_debugdata` section, whose content is `mini`. That
/// leaves out what `.dynsym` has, so the two are read together.
pub(crate) fn with_mini_debug_info(binary: &Elf, mini: &Elf, demangle: bool) -> SymbolTable {
    let mut builder = TableBuilder::new(demangle);
    let offset_of = |symbol: &RawSymbol, _: &Section| binary.layout.offset_of(symbol.value);
    if let Some(table) = mini.symtab() {
        add_table(&mut builder, mini, mini, table, offset_of);
    }
    if let Some(table) = binary.dynsym() {
        add_table(&mut builder, binary, binary, table, offset_of);
    }
    builder.normalize();
    plt::add_stubs(&mut builder, binary);
    builder.finish()
}

/// The symbols of vmlinux or of a kernel module. As in perf, they are not demangled.
///
/// `offset_of` is given each symbol with its section. It returns the symbol's offset in the image,
/// or `None` to leave it out.
pub(crate) fn of_kernel(
    file: &Elf,
    offset_of: impl Fn(&RawSymbol, &Section) -> Option<u64>,
) -> SymbolTable {
    let mut builder = TableBuilder::new(false);
    if let Some(table) = file.symtab() {
        add_table(&mut builder, file, file, table, offset_of);
    }
    builder.normalize();
    builder.finish()
}

/// A symbol's offset in the file, by its section and not by a segment.
pub(crate) fn offset_by_section(file: &Elf, symbol: &RawSymbol, section: &Section) -> u64 {
    let in_section = if file.layout.relocatable {
        symbol.value
    } else {
        symbol.value.wrapping_sub(section.address)
    };
    section.offset.wrapping_add(in_section)
}

/// Whether `address` is in a segment that is all `.bss`, and so has no place in the file. Linkers
/// give it offset 0, where its variables would hide code.
fn is_outside_file(binary: &Elf, address: u64) -> bool {
    binary.layout.segments.iter().any(|segment| {
        let is_all_bss = segment.file_size == 0 && !segment.executable && segment.offset == 0;
        is_all_bss && address.wrapping_sub(segment.address) < segment.memory_size
    })
}

/// Adds the functions, objects and labels of `table`, which is in `symbol_file`. `offset_of` is as
/// for [`of_kernel`].
fn add_table(
    builder: &mut TableBuilder,
    binary: &Elf,
    symbol_file: &Elf,
    table: &Section,
    offset_of: impl Fn(&RawSymbol, &Section) -> Option<u64>,
) {
    let strings = symbol_file.strings_of(table);
    let strings_id = builder.add_string_table(strings.clone());
    let architecture = symbol_file.layout.machine.architecture();
    let has_mapping_symbols = architecture.has_mapping_symbols();
    for mut symbol in symbol_file.symbols(table) {
        let Some(index) = symbol.section else {
            continue;
        };
        let Some(mut section) = symbol_file.sections.get(index) else {
            continue;
        };
        if symbol.name == 0 || !section.is_loaded() {
            continue;
        }
        let is_wanted = match symbol.kind {
            elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => true,
            elf::STT_NOTYPE => !symbol.hidden && holds_labels(symbol_file.name_of(section)),
            _ => false,
        };
        if !is_wanted {
            continue;
        }
        if has_mapping_symbols
            && architecture.is_mapping_symbol(c_string(&strings, symbol.name as usize))
        {
            continue;
        }
        if symbol.kind == elf::STT_FUNC {
            symbol.value = architecture.function_address(symbol.value);
        }
        // A debug file's offsets for sections without bytes mean nothing.
        if section.kind == elf::SHT_NOBITS {
            section = binary.sections.get(index).unwrap_or(section);
        }
        let Some(start) = offset_of(&symbol, section) else {
            continue;
        };
        let mut entry = Entry::new(start, symbol.size, strings_id.name(symbol.name));
        entry.binding = match symbol.binding {
            elf::STB_GLOBAL => Binding::Global,
            elf::STB_WEAK => Binding::Weak,
            _ => Binding::Local,
        };
        entry.is_resolver = symbol.kind == elf::STT_GNU_IFUNC;
        builder.add(entry);
    }
}

/// perf takes symbols without a type only from sections with "text" or "data" in their names.
fn holds_labels(section_name: &[u8]) -> bool {
    memmem::find(section_name, b"text").is_some() || memmem::find(section_name, b"data").is_some()
}
