//! Fills in the targets of a module's calls and jumps, as the kernel does when it loads the module.
//!
//! In the file they are zero. A trace does not record where direct branches go, so a decoder that
//! reads them as they are, as perf does, walks into the wrong code.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use super::kallsyms::Kallsyms;
use super::module_layout::{Branches, ModuleLayout};
use super::vmlinux::Vmlinux;
use crate::contents::{Lazy, lazy};
use crate::elf::{Elf, RawSymbol, Relocation};
use crate::text::c_string;

/// Longer names are cut in messages.
const MAX_SHOWN_NAME: usize = 128;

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

/// A module's code as it is in memory, from the module's start on.
pub(super) struct LinkedCode {
    pub bytes: Vec<u8>,
    /// The offsets at which `bytes` are not what ran: padding, and branches to unknown targets.
    pub holes: Vec<Range<u64>>,
    /// The functions that are called, and whose addresses are not known.
    pub unresolved: BTreeSet<String>,
}

/// Loads a module at `start`. The result is `None` if the file is damaged.
pub(super) fn link(
    file: &Elf,
    layout: &ModuleLayout,
    branches: &[Branches<'_>],
    start: u64,
    exports: &Exports,
) -> Option<LinkedCode> {
    let mut linker = Linker {
        file,
        layout,
        start,
        exports,
        code: LinkedCode {
            bytes: vec![0; layout.size as usize],
            holes: Vec::new(),
            unresolved: BTreeSet::new(),
        },
        filled: Vec::new(),
        stub_targets: Vec::new(),
    };
    // Sections do not overlap in a sound file, and this bounds the work if they do.
    let mut budget = file.bytes.len() as u64;
    for (&index, place) in &layout.sections {
        let section = &file.sections[index];
        budget = budget.checked_sub(section.size)?;
        linker.fill(
            place.start,
            &file.bytes.slice(section.offset, section.size)?,
        );
    }
    for table in branches {
        let names = file.strings_of(table.symbols);
        for relocation in &table.relocations {
            linker.apply(table, relocation, &names);
        }
    }
    Some(linker.finish())
}

/// A module whose code is being loaded.
struct Linker<'a> {
    file: &'a Elf,
    layout: &'a ModuleLayout,
    /// The address at which the code is loaded.
    start: u64,
    exports: &'a Exports,
    code: LinkedCode,
    /// The offsets that sections and stubs have been written to.
    filled: Vec<Range<u64>>,
    /// The target of each stub so far.
    stub_targets: Vec<u64>,
}

impl Linker<'_> {
    fn fill(&mut self, offset: u64, bytes: &[u8]) {
        self.code.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        self.filled.push(offset..offset + bytes.len() as u64);
    }

    /// Applies one relocation. It does nothing if that is damaged.
    fn apply(&mut self, table: &Branches<'_>, relocation: &Relocation, names: &[u8]) -> Option<()> {
        let architecture = self.file.layout.machine.architecture();
        let patch = architecture.branch_patcher(relocation.kind)?;
        let section = self.layout.sections.get(&table.section)?;
        let offset = section.start.checked_add(relocation.address)?;
        if offset >= section.end {
            return None;
        }
        let symbol = self.file.symbol(table.symbols, relocation.symbol)?;
        let name = c_string(names, symbol.name as usize);
        let branch = architecture.branch_at(&self.code.bytes, offset as usize);

        let place = self.start.wrapping_add(offset);
        let address = self.symbol_address(&symbol, name);
        let target = address.map(|address| address.wrapping_add(relocation.addend));
        let first_stop = target.and_then(|target| self.first_stop(place, target));
        if symbol.section.is_none() && ptframe_isa::is_profiling_hook(name) {
            // ftrace turns these calls into no-ops before the module runs.
            let no_op = architecture.no_op_for_call();
            let call = self.code.bytes.get_mut(branch?)?;
            if call.len() == no_op.len() {
                call.copy_from_slice(no_op);
            }
        } else if let Some(first_stop) = first_stop {
            let distance = first_stop.wrapping_sub(place) as i64;
            patch(&mut self.code.bytes[offset as usize..], distance);
        } else {
            let branch = branch?;
            self.code.holes.push(branch.start as u64..branch.end as u64);
            if symbol.section.is_none() && address.is_none() {
                let name = String::from_utf8_lossy(&name[..name.len().min(MAX_SHOWN_NAME)]);
                self.code.unresolved.insert(name.into_owned());
            }
        }
        Some(())
    }

    fn symbol_address(&self, symbol: &RawSymbol, name: &[u8]) -> Option<u64> {
        if symbol.section.is_none() {
            return self.exports.get(name).copied();
        }
        let offset = self.layout.offset_of(self.file, symbol)?;
        Some(self.start.wrapping_add(offset))
    }

    /// Where the branch at `place` goes: to `target` if it reaches that far, and else to a stub.
    ///
    /// Stubs are given out in order, and a branch shares only the latest one
    /// (`module_emit_plt_entry`).
    fn first_stop(&mut self, place: u64, target: u64) -> Option<u64> {
        let Some(form) = self.layout.plt_form else {
            return Some(target);
        };
        let distance = target.wrapping_sub(place) as i64;
        if (-form.reach..form.reach).contains(&distance) {
            return Some(target);
        }
        let room = &self.layout.plt;
        let is_new = self.stub_targets.last() != Some(&target);
        if is_new {
            self.stub_targets.push(target);
        }
        let offset = room.start + (self.stub_targets.len() as u64 - 1) * form.stub_size;
        if offset + form.stub_size > room.end {
            return None;
        }
        let address = self.start.wrapping_add(offset);
        if is_new {
            self.fill(offset, &(form.stub)(address, target));
        }
        Some(address)
    }

    /// Adds all that was not filled to the holes, and joins those that overlap.
    fn finish(mut self) -> LinkedCode {
        let mut holes = std::mem::take(&mut self.code.holes);
        self.filled.push(self.layout.size..self.layout.size);
        self.filled.sort_by_key(|range| range.start);
        let mut end = 0;
        for range in &self.filled {
            if end < range.start {
                holes.push(end..range.start);
            }
            end = range.end.max(end);
        }
        holes.sort_by_key(|hole| hole.start);
        for hole in holes {
            match self.code.holes.last_mut() {
                Some(last) if hole.start <= last.end => last.end = hole.end.max(last.end),
                _ => self.code.holes.push(hole),
            }
        }
        self.code
    }
}
