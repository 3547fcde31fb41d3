//! `/proc/kallsyms` and copies of it: lines of `ADDRESS TYPE NAME [MODULE]`. `System.map` reads the same.

use std::ops::Range;
use std::path::Path;

use crate::bytes::Bytes;
use crate::find::File;
use crate::symbols::{Binding, Builder, Candidate, end_of_next_page};
use crate::text::{decode, first_word, hex, lines};
use crate::{Reason, SymbolTable};

pub(super) struct Kallsyms {
    pub file: File,
    text: Bytes,
    /// Whether the reference symbol is where the recording saw it.
    pub same_boot: bool,
    /// By address, which for the kernel proper is that of the traced boot.
    entries: Vec<Entry>,
}

/// Positions in the text, which is never longer than a `u32` can count.
struct Entry {
    address: u64,
    name: Range<u32>,
    module: Range<u32>,
    binding: Binding,
}

impl Kallsyms {
    pub fn read(path: &Path, reference: Option<&(String, u64)>) -> Result<Self, Reason> {
        let bytes = Bytes::read(path)?;
        let text = decode(&bytes);
        let position = |part: &[u8]| {
            let start = (part.as_ptr().addr() - text.as_ptr().addr()) as u32;
            start..start + part.len() as u32
        };
        let (mut entries, mut reference_address) = (Vec::new(), None);
        for line in lines(&text) {
            let (address, rest) = first_word(line);
            let (kind, rest) = first_word(rest);
            let (name, module) = first_word(rest);
            let (Some(address), &[kind], false) = (hex(address), kind, name.is_empty()) else {
                continue;
            };
            if module.is_empty() && reference.is_some_and(|(wanted, _)| wanted.as_bytes() == name) {
                reference_address.get_or_insert(address);
            }
            let binding = match kind {
                b'T' | b'D' | b'B' => Binding::Global,
                b'W' => Binding::Weak,
                b't' | b'd' | b'b' | b'w' => Binding::Local,
                _ => continue,
            };
            // `$x` and its kind are Arm's mapping symbols.
            if !name.starts_with(b"$") {
                entries.push(Entry {
                    address,
                    name: position(name),
                    module: position(module),
                    binding,
                });
            }
        }

        if entries.is_empty() {
            return Err(Reason::Unusable(
                "has no lines of the form \"ADDRESS TYPE NAME\"".into(),
            ));
        }
        if entries.iter().all(|entry| entry.address == 0) {
            let advice = "all its addresses are zero; copy /proc/kallsyms as root, with kernel.kptr_restrict below 2";
            return Err(Reason::Unusable(advice.into()));
        }
        let shift = match (reference, reference_address) {
            (Some((_, traced)), Some(here)) => traced.wrapping_sub(here),
            (Some((name, _)), None) => return Err(lacks_reference(name)),
            (None, _) => 0,
        };
        for entry in entries.iter_mut().filter(|entry| entry.module.is_empty()) {
            // Per-CPU variables count from zero, wherever the kernel is.
            if reference_address.is_none_or(|reference| entry.address >= reference / 2) {
                entry.address = entry.address.wrapping_add(shift);
            }
        }
        entries.sort_by_key(|entry| entry.address);
        Ok(Self {
            file: File::new(Some(path), bytes),
            text,
            same_boot: shift == 0,
            entries,
        })
    }

    fn text(&self, range: &Range<u32>) -> &[u8] {
        &self.text[range.start as usize..range.end as usize]
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.entries
            .iter()
            .find(|entry| self.text(&entry.name) == name.as_bytes())
            .map(|entry| entry.address)
    }

    /// A module's symbols count only if it is from the traced boot.
    pub fn globals(&self) -> impl Iterator<Item = (Box<[u8]>, u64)> {
        let is_placed = |entry: &Entry| self.same_boot || entry.module.is_empty();
        let globals = self
            .entries
            .iter()
            .filter(move |entry| entry.binding != Binding::Local && is_placed(entry));
        globals.map(|entry| (self.text(&entry.name).into(), entry.address))
    }

    /// A symbol lasts until the next, but not across the gap that follows the kernel or a module.
    fn end_of(&self, index: usize) -> u64 {
        let entry = &self.entries[index];
        let next = self
            .entries
            .get(index + 1)
            .filter(|next| self.text(&next.module) == self.text(&entry.module));
        next.map_or_else(|| end_of_next_page(entry.address), |next| next.address)
    }

    fn is_core(&self, entry: &Entry) -> bool {
        entry.module.is_empty() && self.text(&entry.name) != TRAMPOLINE
    }

    /// From the first symbol of the kernel proper to the end of its last.
    pub fn extent(&self) -> Option<Range<u64>> {
        let first = self.entries.iter().find(|entry| self.is_core(entry))?;
        Some(
            first.address..self.end_of(self.entries.iter().rposition(|entry| self.is_core(entry))?),
        )
    }

    /// `place` is given each symbol's module (`[ext4]`, or nothing) and address, and returns its offset, or `None` to
    /// leave it out.
    pub fn table(&self, place: impl Fn(&[u8], u64) -> Option<u64>) -> SymbolTable {
        let mut builder = Builder::new(false);
        for (index, entry) in self.entries.iter().enumerate() {
            if let Some(start) = place(self.text(&entry.module), entry.address) {
                let name = builder.own_name(self.text(&entry.name));
                let candidate = Candidate::new(start, self.end_of(index) - entry.address, name);
                builder.add(Candidate {
                    binding: entry.binding,
                    ..candidate
                });
            }
        }
        builder.settle();
        builder.finish()
    }
}

/// Each CPU's mapping of the system call entry has this name, far from the kernel's text.
const TRAMPOLINE: &[u8] = b"__entry_SYSCALL_64_trampoline";

pub(super) fn lacks_reference(name: &str) -> Reason {
    Reason::Unusable(format!(
        "has no symbol {name:?}, by which the recording places the kernel"
    ))
}
