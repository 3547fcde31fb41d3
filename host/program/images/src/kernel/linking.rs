//! Fills in the targets of a module's calls and jumps, as the kernel does when it loads the module.
//!
//! In the file they are zero. A trace does not record where direct branches go, so a decoder that
//! reads them as they are, as perf does, walks into the wrong code.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use object::elf;

use super::kallsyms::Kallsyms;
use super::vmlinux::Vmlinux;
use crate::bytes::Bytes;
use crate::contents::{Lazy, lazy};
use crate::elf::{Elf, RawSymbol, Relocation, Section};
use crate::text::c_string;

/// The addresses of the global symbols of the kernel and its modules, by name.
pub(super) type Exports = Arc<Lazy<HashMap<Box<[u8]>, u64>>>;

/// Where both files have a name, the address in vmlinux wins.
pub(super) fn kernel_exports(vmlinux: Option<Vmlinux>, kallsyms: Option<Arc<Kallsyms>>) -> Exports {
    Arc::new(lazy(move || {
        let of_kallsyms = kallsyms.iter().flat_map(|kallsyms| kallsyms.globals());
        let of_vmlinux = vmlinux.iter().flat_map(Vmlinux::globals);
        of_kallsyms.chain(of_vmlinux).collect()
    }))
}

/// The bytes of the file in `code_range`, as they are when loaded at `start`. Branches whose
/// targets are not known stay as they are. The result is `None` if the file is damaged.
pub(super) fn link(
    file: &Elf,
    code_range: &Range<u64>,
    start: u64,
    exports: &Exports,
) -> Option<Bytes> {
    let size = code_range.end - code_range.start;
    let mut linker = Linker {
        file,
        code_range,
        start,
        exports,
        code: file.bytes.slice(code_range.start, size)?.to_vec(),
    };
    // Tables do not overlap in a sound file, and this bounds the work if they do.
    let mut budget = file.bytes.len() as u64;
    for table in &file.sections {
        if table.kind == elf::SHT_RELA
            && let Some(section) = file.sections.get(table.info as usize)
            && section.is_code()
            && let Some(symbols) = file.linked(table)
        {
            budget = budget.checked_sub(table.size)?;
            let names = file.strings_of(symbols);
            for relocation in file.relocations(table) {
                linker.apply(&relocation, section, symbols, &names);
            }
        }
    }
    Some(Bytes::new(linker.code))
}

/// A module whose code is being patched.
struct Linker<'a> {
    file: &'a Elf,
    /// Where `code` is in the file.
    code_range: &'a Range<u64>,
    /// The address at which `code` is loaded.
    start: u64,
    exports: &'a Exports,
    code: Vec<u8>,
}

impl Linker<'_> {
    /// Applies a relocation of `section`, if it is a branch's and its target is known.
    fn apply(
        &mut self,
        relocation: &Relocation,
        section: &Section,
        symbols: &Section,
        names: &[u8],
    ) {
        let architecture = self.file.layout.machine.architecture();
        if let Some(patch) = architecture.branch_patcher(relocation.kind)
            && let Some(offset) = section.offset.checked_add(relocation.address)
            && let Some(place) = self.address_of(offset)
            && let Some(symbol) = self.file.symbol(symbols, relocation.symbol)
            && let Some(target) = self.symbol_address(&symbol, names)
        {
            let distance = target.wrapping_add(relocation.addend).wrapping_sub(place);
            let index = (offset - self.code_range.start) as usize;
            patch(&mut self.code[index..], distance as i64);
        }
    }

    /// The address at which a byte of the file is loaded, if it is part of the code.
    fn address_of(&self, offset: u64) -> Option<u64> {
        if !self.code_range.contains(&offset) {
            return None;
        }
        Some(self.start.wrapping_add(offset - self.code_range.start))
    }

    fn symbol_address(&self, symbol: &RawSymbol, names: &[u8]) -> Option<u64> {
        let Some(index) = symbol.section else {
            let name = c_string(names, symbol.name as usize);
            // The kernel turns calls of these hooks into no-ops. An unpatched call, which goes to
            // the next instruction, is closer to that.
            if ptframe_isa::is_profiling_hook(name) {
                return None;
            }
            return self.exports.get(name).copied();
        };
        let section = self.file.sections.get(index)?;
        if !section.is_code() {
            return None;
        }
        Some(self.address_of(section.offset)?.wrapping_add(symbol.value))
    }
}
