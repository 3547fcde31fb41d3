//! Names for the stubs that lead to other libraries (`puts@plt`), which no symbol table has.
//!
//! Each stub of the procedure linkage table (PLT) jumps through a slot of the global offset table.
//! The relocation that fills the slot names the function.

use std::collections::HashMap;

use object::elf;
use ptframe_isa::PltSizes;

use super::reader::{Elf, Relocation, Section};
use crate::symbols::{Entry, Name, StringTableId, TableBuilder};

/// A section that claims shorter stubs is ignored.
const MIN_EAGER_STUB_SIZE: u64 = 8;

/// Adds the stubs of `binary`, and `.plt` itself. The table must be normalized.
pub(super) fn add_stubs(builder: &mut TableBuilder, binary: &Elf) {
    let Some(plt) = binary.section(".plt") else {
        return;
    };
    // `_init` has no size, and has been extended over the stubs.
    builder.cut_at(plt.offset);
    let Some(sizes) = sizes_in(binary, plt) else {
        return;
    };
    let form = binary.layout.machine.architecture().plt_form();
    let callees = callees(builder, binary, form.in_slot_order);
    let second = form.second_section.and_then(|name| binary.section(name));

    // If the program calls the stubs of a second section, all of `.plt` counts as the header.
    let header_size = if second.is_some() {
        plt.size
    } else {
        sizes.header
    };
    let name = builder.copy_name(b".plt");
    let header = builder.add(Entry::new(plt.offset, header_size, name));
    if let Some(stubs) = form.eager_section.and_then(|name| binary.section(name)) {
        add_eager_stubs(builder, binary, stubs);
    }

    let Some(callees) = callees else {
        return;
    };
    let mut offset = plt.offset.wrapping_add(sizes.header);
    let mut stub_size = sizes.stub;
    if let Some(second) = second {
        offset = second.offset;
        stub_size = sizes_in(binary, second).unwrap_or(sizes).stub;
    } else if (callees.len() as u64).checked_mul(stub_size) == Some(plt.size) {
        // The stubs fill the section, so it has no header.
        builder.remove(header);
        offset = plt.offset;
    }
    for callee in callees {
        add_stub(builder, offset, stub_size, callee);
        offset = offset.wrapping_add(stub_size);
    }
}

fn sizes_in(binary: &Elf, plt: &Section) -> Option<PltSizes> {
    let architecture = binary.layout.machine.architecture();
    architecture.plt_sizes(plt.entry_size, plt.alignment)
}

/// The function that each stub leads to, where that is known, in the order of the stubs. The result
/// is `None` if the file has no relocations for the PLT.
fn callees(
    builder: &mut TableBuilder,
    binary: &Elf,
    in_slot_order: bool,
) -> Option<Vec<Option<Name>>> {
    let table = binary
        .section(".rela.plt")
        .or_else(|| binary.section(".rel.plt"))?;
    let imports = Imports::new(builder, binary, table)?;
    let mut relocations = binary.relocations(table);
    if in_slot_order {
        relocations.sort_by_key(|relocation| relocation.address);
    }
    let callee = |relocation| {
        let imported = imports.name(relocation);
        imported.or_else(|| resolver_name(builder, binary, relocation))
    };
    Some(relocations.iter().map(callee).collect())
}

/// A stub for a function that is chosen at load time (an IFUNC) has the name of its resolver.
fn resolver_name(builder: &TableBuilder, binary: &Elf, relocation: &Relocation) -> Option<Name> {
    let architecture = binary.layout.machine.architecture();
    if !architecture.is_ifunc_relocation(relocation.kind) {
        return None;
    }
    builder.resolver_at(binary.layout.offset_of(relocation.addend)?)
}

fn add_stub(builder: &mut TableBuilder, offset: u64, size: u64, callee: Option<Name>) {
    let name = match callee {
        Some(name) => name,
        None => builder.copy_name(format!("offset_{offset:#x}").as_bytes()),
    };
    builder.add(Entry::new(offset, size, name.of_stub()));
}

/// Adds the stubs whose slots are filled at load time. Only their code tells which slot each one
/// uses.
fn add_eager_stubs(builder: &mut TableBuilder, binary: &Elf, stubs: &Section) {
    let stub_size = stubs.entry_size;
    if stub_size < MIN_EAGER_STUB_SIZE {
        return;
    }
    let mut callee_by_slot = HashMap::new();
    if let Some(table) = binary.section(".rela.dyn")
        && let Some(imports) = Imports::new(builder, binary, table)
    {
        for relocation in binary.relocations(table) {
            if let Some(name) = imports.name(&relocation) {
                callee_by_slot.insert(relocation.address, name);
            }
        }
    }
    let architecture = binary.layout.machine.architecture();
    let mut offset = stubs.offset;
    for code in binary.content(stubs).chunks(stub_size as usize) {
        // perf adds the distance to the stub's offset, not to its address, so it leaves the stubs
        // of fixed-address programs unnamed. That is kept, for the same text.
        let distance = architecture.distance_to_got_slot(code);
        let slot = distance.map(|distance| offset.wrapping_add_signed(distance));
        let callee = slot.and_then(|slot| callee_by_slot.get(&slot).copied());
        add_stub(builder, offset, stub_size, callee);
        offset = offset.wrapping_add(stub_size);
    }
}

/// The symbol table that a table of relocations refers to.
struct Imports<'a> {
    binary: &'a Elf,
    symbols: &'a Section,
    strings: StringTableId,
}

impl<'a> Imports<'a> {
    fn new(builder: &mut TableBuilder, binary: &'a Elf, relocations: &Section) -> Option<Self> {
        let symbols = binary.linked(relocations)?;
        if !matches!(symbols.kind, elf::SHT_DYNSYM | elf::SHT_SYMTAB) {
            return None;
        }
        Some(Self {
            binary,
            symbols,
            strings: builder.add_string_table(binary.strings_of(symbols)),
        })
    }

    /// The name of the relocation's symbol, if it has one.
    fn name(&self, relocation: &Relocation) -> Option<Name> {
        if relocation.symbol == 0 {
            return None;
        }
        let symbol = self.binary.symbol(self.symbols, relocation.symbol)?;
        (symbol.name != 0).then(|| self.strings.name(symbol.name))
    }
}
