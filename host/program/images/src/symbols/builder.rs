//! Turns raw symbols into a table. It gives ends to those without a size, and picks one of several
//! aliases.

use std::cmp::Reverse;

use super::entry::Entry;
use super::names::{Name, Names, StringTableId};
use super::overlap::{Change, History};
use super::table::SymbolTable;
use crate::bytes::Bytes;

const PAGE_SIZE: u64 = 4096;

/// Where a symbol ends when nothing follows it.
pub(crate) fn end_of_next_page(start: u64) -> u64 {
    start
        .checked_next_multiple_of(PAGE_SIZE)
        .map_or(u64::MAX, |page| page.saturating_add(PAGE_SIZE))
}

/// Collects symbols. The order in which they are added and removed matters: see `overlap`.
pub(crate) struct TableBuilder {
    entries: Vec<Entry>,
    /// The start and the name of each symbol that lost to another with the same start.
    aliases: Vec<(u64, Name)>,
    names: Names,
    history: History,
    added: u32,
}

impl TableBuilder {
    pub fn new(demangle: bool) -> Self {
        Self {
            entries: Vec::new(),
            aliases: Vec::new(),
            names: Names::new(demangle),
            history: History::default(),
            added: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Keeps the string table of a file, so that names can point into it.
    pub fn add_string_table(&mut self, table: Bytes) -> StringTableId {
        self.names.add_string_table(table)
    }

    /// Copies a name that is in no string table.
    pub fn copy_name(&mut self, text: &[u8]) -> Name {
        self.names.copy(text)
    }

    /// Adds a symbol, and returns the serial number by which it can be removed.
    pub fn add(&mut self, entry: Entry) -> u32 {
        let serial = self.added;
        self.added += 1;
        self.history.push(Change::Add { start: entry.start });
        self.entries.push(Entry { serial, ..entry });
        serial
    }

    pub fn remove(&mut self, serial: u32) {
        self.history.push(Change::Remove { serial });
        self.entries.retain(|entry| entry.serial != serial);
    }

    /// Sorts the symbols, extends each one without a size up to the next, and then keeps one symbol
    /// for each start.
    pub fn normalize(&mut self) {
        self.sort();
        let mut next_start = None;
        for entry in self.entries.iter_mut().rev() {
            if entry.end == entry.start {
                entry.end = next_start.unwrap_or_else(|| end_of_next_page(entry.start));
            }
            next_start = Some(entry.start);
        }
        self.drop_aliases();
    }

    fn drop_aliases(&mut self) {
        self.entries.dedup_by(|later, kept| {
            if later.start != kept.start {
                return false;
            }
            if is_better(&self.names, later, kept) {
                std::mem::swap(later, kept);
            }
            kept.is_resolver |= later.is_resolver;
            self.aliases.push((later.start, later.name));
            self.history.push(Change::Remove {
                serial: later.serial,
            });
            true
        });
    }

    /// Ends the symbol that runs across `offset`. The table must be normalized.
    pub fn cut_at(&mut self, offset: u64) {
        let after = self.entries.partition_point(|entry| entry.start <= offset);
        if let Some(entry) = self.entries[..after].last_mut()
            && entry.start < offset
        {
            entry.end = entry.end.min(offset);
        }
    }

    /// The name of the IFUNC resolver that starts at `offset`. The table must be normalized.
    pub fn resolver_at(&self, offset: u64) -> Option<Name> {
        let index = self
            .entries
            .binary_search_by_key(&offset, |entry| entry.start)
            .ok()?;
        let entry = &self.entries[index];
        entry.is_resolver.then_some(entry.name)
    }

    pub fn finish(mut self) -> SymbolTable {
        // The entries are nearly sorted by now, which the stable sort exploits.
        self.entries.sort_by_key(|entry| entry.start);
        self.aliases.sort_by_key(|&(start, _)| start);
        SymbolTable::new(self.entries, self.aliases, self.names, self.history)
    }

    fn sort(&mut self) {
        // Sorting small keys is quicker than moving whole entries. Among equal starts, the earlier
        // stays first.
        let mut order: Vec<(u64, u32)> = self
            .entries
            .iter()
            .zip(0..)
            .map(|(entry, at)| (entry.start, at))
            .collect();
        order.sort_unstable_by_key(|&(start, at)| u128::from(start) << 32 | u128::from(at));
        self.entries = order
            .iter()
            .map(|&(_, at)| self.entries[at as usize])
            .collect();
    }
}

/// Whether perf prefers `later` to its alias `earlier`. In this order, it prefers a size, a strong
/// binding, few leading underscores, a long name, and not being a `SyS` wrapper.
fn is_better(names: &Names, later: &Entry, earlier: &Entry) -> bool {
    let entry_rank = |entry: &Entry| (entry.end > entry.start, entry.binding);
    if entry_rank(later) != entry_rank(earlier) {
        return entry_rank(later) > entry_rank(earlier);
    }
    if surely_demangle_alike(names.raw(later.name), names.raw(earlier.name)) {
        return false;
    }
    let name_rank = |name: &str| {
        let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
        (Reverse(underscores), name.len())
    };
    let later = names.shown(later.name);
    let earlier = names.shown(earlier.name);
    if name_rank(&later) != name_rank(&earlier) {
        return name_rank(&later) > name_rank(&earlier);
    }
    earlier.starts_with("SyS") || earlier.starts_with("compat_SyS")
}

/// Recognizes the commonest aliases without demangling them: a symbol that is in both tables, and
/// the variants of a C++ constructor (`C1`, `C2`) or destructor (`D1`, `D2`).
fn surely_demangle_alike(one: &[u8], other: &[u8]) -> bool {
    if one == other {
        return true;
    }
    let common = one
        .iter()
        .zip(other)
        .take_while(|(left, right)| left == right)
        .count();
    one.starts_with(b"_ZN")
        && one.len() == other.len()
        && matches!(one[..common].last(), Some(b'C' | b'D'))
        && one[common].is_ascii_digit()
        && one[common + 1..] == other[common + 1..]
}
