//! Names for the stubs that lead to other libraries (`puts@plt`), which no symbol table has.

use std::collections::HashMap;

use object::elf;

use super::{Elf, Machine, Relocation, Section};
use crate::symbols::{Builder, Candidate, Name, Strings};

pub(super) fn add(builder: &mut Builder, binary: &Elf) {
    let Some(plt) = binary.section(".plt") else {
        return;
    };
    // `_init` has no size, and has been stretched over the stubs.
    builder.cut_at(plt.offset);
    let Some((header_size, entry_size)) = sizes(binary, plt) else {
        return;
    };
    let is_x86 = matches!(binary.layout.machine, Machine::X86 | Machine::X86_64);

    let table = binary
        .section(".rela.plt")
        .or_else(|| binary.section(".rel.plt"));
    let imports = table.and_then(|table| Imports::new(builder, binary, table));
    let mut relocations = table
        .filter(|_| imports.is_some())
        .map(|table| binary.relocations(table))
        .unwrap_or_default();
    if is_x86 {
        // Relocations for resolvers come last in the table, but their stubs are in the order of their slots.
        relocations.sort_by_key(|relocation| relocation.address);
    }
    let callees: Vec<Option<Name>> = (relocations.iter())
        .map(|relocation| {
            imports
                .as_ref()?
                .name(relocation)
                .or_else(|| resolver(builder, binary, relocation))
        })
        .collect();

    // With branch tracking, the program calls stubs in `.plt.sec`, and `.plt` only serves the first call of each.
    let second = binary.section(".plt.sec").filter(|_| is_x86);
    let name = builder.own_name(b".plt");
    let header = builder.add(Candidate::new(
        plt.offset,
        if second.is_some() {
            plt.size
        } else {
            header_size
        },
        name,
    ));
    if is_x86 {
        add_eager_stubs(builder, binary);
    }
    let (mut offset, entry_size) = match second {
        Some(second) => (second.offset, x86_entry_size(second)),
        None if imports.is_some()
            && (callees.len() as u64).checked_mul(entry_size) == Some(plt.size) =>
        {
            builder.remove(header);
            (plt.offset, entry_size)
        }
        None => (plt.offset.wrapping_add(header_size), entry_size),
    };
    for callee in callees {
        add_stub(builder, offset, entry_size, callee);
        offset = offset.wrapping_add(entry_size);
    }
}

/// The sizes of the header and of each stub.
fn sizes(binary: &Elf, plt: &Section) -> Option<(u64, u64)> {
    match binary.layout.machine {
        Machine::Arm => Some((20, 12)),
        Machine::Arm64 => Some((32, 16)),
        Machine::X86 | Machine::X86_64 => Some((x86_entry_size(plt), x86_entry_size(plt))),
        Machine::Other(_) => (plt.entry_size != 0).then_some((plt.entry_size, plt.entry_size)),
    }
}

fn x86_entry_size(section: &Section) -> u64 {
    match (section.entry_size, section.alignment) {
        (size @ (8 | 16), _) => size,
        (_, 8) => 8,
        _ => 16,
    }
}

fn add_stub(builder: &mut Builder, offset: u64, size: u64, callee: Option<Name>) {
    let name = callee.unwrap_or_else(|| builder.own_name(format!("offset_{offset:#x}").as_bytes()));
    builder.add(Candidate::new(offset, size, name.of_stub()));
}

/// A stub for a function that is chosen at load time has the name of its resolver.
fn resolver(builder: &Builder, binary: &Elf, relocation: &Relocation) -> Option<Name> {
    let applies =
        binary.layout.machine == Machine::X86_64 && relocation.kind == elf::R_X86_64_IRELATIVE;
    builder.resolver_at(
        binary
            .layout
            .offset_of(relocation.addend)
            .filter(|_| applies)?,
    )
}

/// `.plt.got` has the stubs whose slots are filled at load time. Only their code tells which slot each one uses.
fn add_eager_stubs(builder: &mut Builder, binary: &Elf) {
    let Some(stubs) = binary
        .section(".plt.got")
        .filter(|stubs| stubs.entry_size >= 8)
    else {
        return;
    };
    let table = binary
        .section(".rela.dyn")
        .filter(|_| binary.layout.machine == Machine::X86_64);
    let mut callees = HashMap::new();
    if let Some(table) = table
        && let Some(imports) = Imports::new(builder, binary, table)
    {
        callees.extend(
            binary
                .relocations(table)
                .iter()
                .filter_map(|entry| Some((entry.address, imports.name(entry)?))),
        );
    }
    for (index, code) in binary
        .content(stubs)
        .chunks(stubs.entry_size as usize)
        .enumerate()
    {
        let position = index as u64 * stubs.entry_size;
        // perf adds the distance to the stub's offset, not to its address, so it leaves the stubs of fixed-address
        // programs unnamed. That is kept, for the same text.
        let offset = stubs.offset.wrapping_add(position);
        let slot = distance_to_slot(code).map(|distance| offset.wrapping_add_signed(distance));
        add_stub(
            builder,
            offset,
            stubs.entry_size,
            slot.and_then(|slot| callees.get(&slot).copied()),
        );
    }
}

/// Reads `[endbr64] [bnd] jmp *slot(%rip)`.
fn distance_to_slot(stub: &[u8]) -> Option<i64> {
    let code = stub.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(stub);
    let code = code.strip_prefix(b"\xf2").unwrap_or(code);
    let (displacement, rest) = code.strip_prefix(b"\xff\x25")?.split_first_chunk()?;
    Some((stub.len() - rest.len()) as i64 + i64::from(i32::from_le_bytes(*displacement)))
}

/// The symbol table that a table of relocations refers to.
struct Imports<'a> {
    binary: &'a Elf,
    symbols: &'a Section,
    strings: Strings,
}

impl<'a> Imports<'a> {
    fn new(builder: &mut Builder, binary: &'a Elf, relocations: &Section) -> Option<Self> {
        let symbols = binary
            .linked(relocations)
            .filter(|table| matches!(table.kind, elf::SHT_DYNSYM | elf::SHT_SYMTAB))?;
        Some(Self {
            binary,
            symbols,
            strings: builder.add_strings(binary.strings_of(symbols)),
        })
    }

    fn name(&self, relocation: &Relocation) -> Option<Name> {
        let symbol = self.binary.symbol(
            self.symbols,
            Some(relocation.symbol).filter(|&index| index != 0)?,
        )?;
        (symbol.name != 0).then(|| self.strings.name(symbol.name))
    }
}
