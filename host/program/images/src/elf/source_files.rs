//! The source file of code without DWARF, as far as the symbol table tells. binutils' `addr2line`, which perf runs,
//! falls back on this.

use std::cmp::Reverse;

use object::elf;

use super::Elf;
use crate::bytes::Bytes;
use crate::text::c_string;

#[derive(Default)]
pub(crate) struct SourceFiles {
    /// By address, one for each.
    symbols: Vec<CodeSymbol>,
    strings: Bytes,
}

struct CodeSymbol {
    address: u64,
    size: u64,
    section_end: u64,
    /// Each object file's local symbols follow a symbol with the name of its source.
    file: Option<u32>,
}

impl SourceFiles {
    pub fn new(file: &Elf) -> Self {
        let Some(table) = file.symtab() else {
            return Self::default();
        };
        let (mut symbols, mut current_file) = (Vec::new(), None);
        for symbol in file.symbols(table) {
            if symbol.kind == elf::STT_FILE {
                current_file = Some(symbol.name);
            } else if matches!(
                symbol.kind,
                elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE
            ) && let Some(section) =
                symbol.section.and_then(|index| file.sections.get(index))
                && section.is_code()
            {
                symbols.push(CodeSymbol {
                    address: symbol.value,
                    size: symbol.size,
                    section_end: section.address.saturating_add(section.size),
                    file: current_file.filter(|_| symbol.binding == elf::STB_LOCAL),
                });
            }
        }
        symbols.sort_by_key(|origin| (origin.address, Reverse(origin.size)));
        symbols.dedup_by_key(|origin| origin.address);
        Self {
            symbols,
            strings: file.strings_of(table),
        }
    }

    /// The file of the nearest symbol before `address` in its section, or `??` if that symbol has none.
    pub fn file_at(&self, address: u64) -> Option<String> {
        let before = &self.symbols[..self
            .symbols
            .partition_point(|origin| origin.address <= address)];
        let origin = before
            .last()
            .filter(|origin| address < origin.section_end)?;
        Some(origin.file.map_or("??".into(), |name| {
            String::from_utf8_lossy(c_string(&self.strings, name as usize)).into()
        }))
    }
}
