//! Fills in the targets of a module's calls and jumps, as the kernel does when it loads the module.
//!
//! In the file they are zero. A trace does not record where direct branches go, so a decoder that reads them as they
//! are, as perf does, walks into the wrong code.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use object::elf;

use super::kallsyms::Kallsyms;
use super::vmlinux::Vmlinux;
use crate::Machine;
use crate::bytes::Bytes;
use crate::elf::{Elf, Relocation};
use crate::text::c_string;

/// The kernel turns calls of these into no-ops, to which a call of the next instruction is nearer.
const TRACING_HOOKS: [&[u8]; 3] = [b"__fentry__", b"mcount", b"_mcount"];

type Addresses = HashMap<Box<[u8]>, u64>;
/// The addresses of the global symbols of the kernel and its modules, by name.
pub(super) type Exports = Arc<LazyLock<Addresses, Box<dyn FnOnce() -> Addresses + Send>>>;

pub(super) fn exports(vmlinux: Option<Vmlinux>, kallsyms: Option<Arc<Kallsyms>>) -> Exports {
    Arc::new(LazyLock::new(Box::new(move || {
        let listed = kallsyms.iter().flat_map(|kallsyms| kallsyms.globals());
        listed
            .chain(vmlinux.iter().flat_map(Vmlinux::globals))
            .collect()
    })))
}

/// The bytes of the file in `code`, as they are when loaded at `start`. Targets that are not known stay as they are.
pub(super) fn link(file: &Elf, code: &Range<u64>, start: u64, exports: &Exports) -> Option<Bytes> {
    let mut linked = file
        .bytes
        .slice(code.start, code.end - code.start)?
        .to_vec();
    let address_of = |offset: u64| {
        code.contains(&offset)
            .then(|| start.wrapping_add(offset - code.start))
    };
    // Tables do not overlap in a sound file, and this bounds the work if they do.
    let mut budget = file.bytes.len() as u64;
    for table in file
        .sections
        .iter()
        .filter(|table| table.kind == elf::SHT_RELA)
    {
        let section = file
            .sections
            .get(table.info as usize)
            .filter(|section| section.is_code());
        let Some((section, symbols)) = section.zip(file.linked(table)) else {
            continue;
        };
        budget = budget.checked_sub(table.size)?;
        let names = file.strings_of(symbols);
        let target_of = |relocation: &Relocation| {
            let symbol = file.symbol(symbols, relocation.symbol)?;
            let Some(index) = symbol.section else {
                let name = c_string(&names, symbol.name as usize);
                return if TRACING_HOOKS.contains(&name) {
                    None
                } else {
                    exports.get(name).copied()
                };
            };
            let home = file.sections.get(index).filter(|home| home.is_code())?;
            Some(address_of(home.offset)?.wrapping_add(symbol.value))
        };
        let apply = |relocation: Relocation| {
            let place = address_of(section.offset.checked_add(relocation.address)?)?;
            let field = linked
                .get_mut(place.wrapping_sub(start) as usize..)?
                .first_chunk_mut::<4>()?;
            let distance = || {
                Some(
                    target_of(&relocation)?
                        .wrapping_add(relocation.addend)
                        .wrapping_sub(place) as i64,
                )
            };
            *field = match (file.layout.machine, relocation.kind) {
                (Machine::X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => {
                    i32::try_from(distance()?).ok()?.to_le_bytes()
                }
                (Machine::Arm64, elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26) => {
                    // A farther target is reached through a stub that the loader makes.
                    let words =
                        distance().filter(|distance| (-1 << 27..1 << 27).contains(distance))? >> 2;
                    (u32::from_le_bytes(*field) & 0xfc00_0000 | words as u32 & 0x03ff_ffff)
                        .to_le_bytes()
                }
                _ => return None,
            };
            Some(())
        };
        file.relocations(table)
            .into_iter()
            .map(apply)
            .for_each(drop);
    }
    Some(Bytes::new(linked))
}
