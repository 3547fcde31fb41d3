//! The source file of code without DWARF, as far as the symbol table tells. binutils'
//! `addr2line`, which perf runs, falls back on this.

use std::cmp::Reverse;

use object::elf;

use super::reader::Elf;
use crate::bytes::Bytes;
use crate::text::c_string;

/// The source file of each symbol of code. In a symbol table, each object file's local symbols
/// follow a symbol with the name of its source.
#[derive(Default)]
pub(crate) struct SourceFiles {
    /// The symbols in the order of their addresses, with one for each address.
    symbols: Vec<CodeSymbol>,
    strings: Bytes,
}

struct CodeSymbol {
    address: u64,
    size: u64,
    section_end: u64,
    /// The name of the source file, as an offset into the strings.
    file: Option<u32>,
}

impl SourceFiles {
    pub fn new(file: &Elf) -> Self {
        let Some(table) = file.symtab() else {
            return Self::default();
        };
        let mut symbols = Vec::new();
        let mut current_file = None;
        for symbol in file.symbols(table) {
            if symbol.kind == elf::STT_FILE {
                current_file = Some(symbol.name);
                continue;
            }
            let may_be_code = matches!(
                symbol.kind,
                elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE
            );
            if may_be_code
                && let Some(index) = symbol.section
                && let Some(section) = file.sections.get(index)
                && section.is_code()
            {
                let is_local = symbol.binding == elf::STB_LOCAL;
                symbols.push(CodeSymbol {
                    address: symbol.value,
                    size: symbol.size,
                    section_end: section.address.saturating_add(section.size),
                    file: if is_local { current_file } else { None },
                });
            }
        }
        symbols.sort_by_key(|symbol| (symbol.address, Reverse(symbol.size)));
        symbols.dedup_by_key(|symbol| symbol.address);
        Self {
            symbols,
            strings: file.strings_of(table),
        }
    }

    /// The file of the nearest symbol before `address` in its section, or `??` if that symbol has
    /// none.
    pub fn file_at(&self, address: u64) -> Option<String> {
        let after = self
            .symbols
            .partition_point(|symbol| symbol.address <= address);
        let symbol = self.symbols[..after].last()?;
        if address >= symbol.section_end {
            return None;
        }
        let Some(name) = symbol.file else {
            return Some("??".into());
        };
        let name = c_string(&self.strings, name as usize);
        Some(String::from_utf8_lossy(name).into())
    }
}
