//! Turns raw symbols into a table: gives ends to those without a size, and picks one of several aliases.

use std::cmp::Reverse;
use std::ops::Range;

use super::overlap::{Change, History};
use super::{Name, Names, Strings, SymbolTable};
use crate::bytes::Bytes;

const PAGE_SIZE: u64 = 4096;

/// In rising order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    Weak,
    Local,
    Global,
}

#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub start: u64,
    pub end: u64,
    pub name: Name,
    pub binding: Binding,
    /// It, or an alias of it, chooses an implementation at load time (`STT_GNU_IFUNC`).
    pub is_resolver: bool,
    /// How many were added before it.
    pub serial: u32,
}

impl Candidate {
    pub fn new(start: u64, size: u64, name: Name) -> Self {
        Self {
            start,
            end: start.saturating_add(size),
            name,
            binding: Binding::Global,
            is_resolver: false,
            serial: 0,
        }
    }

    /// A symbol without a size still names its first byte.
    pub fn covered(&self) -> Range<u64> {
        self.start..self.end.max(self.start.saturating_add(1))
    }
}

/// Where a symbol ends when nothing follows it.
pub(crate) fn end_of_next_page(start: u64) -> u64 {
    start
        .checked_next_multiple_of(PAGE_SIZE)
        .map_or(u64::MAX, |page| page.saturating_add(PAGE_SIZE))
}

pub(crate) struct Builder {
    entries: Vec<Candidate>,
    names: Names,
    history: History,
    added: u32,
}

impl Builder {
    pub fn new(demangle: bool) -> Self {
        let mut names = Names::default();
        names.demangle = demangle;
        Self {
            entries: Vec::new(),
            names,
            history: History::default(),
            added: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add_strings(&mut self, table: Bytes) -> Strings {
        self.names.add_strings(table)
    }

    pub fn own_name(&mut self, text: &[u8]) -> Name {
        self.names.own(text)
    }

    /// Returns the serial number.
    pub fn add(&mut self, candidate: Candidate) -> u32 {
        let serial = self.added;
        self.added += 1;
        self.history.push(Change::Add {
            start: candidate.start,
        });
        self.entries.push(Candidate {
            serial,
            ..candidate
        });
        serial
    }

    pub fn remove(&mut self, serial: u32) {
        self.history.push(Change::Remove { serial });
        self.entries.retain(|entry| entry.serial != serial);
    }

    /// Stretches each symbol without a size up to the next one, then keeps one symbol for each start.
    pub fn settle(&mut self) {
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
        let (names, history) = (&self.names, &mut self.history);
        self.entries.dedup_by(|later, kept| {
            if later.start != kept.start {
                return false;
            }
            if is_better(names, later, kept) {
                std::mem::swap(later, kept);
            }
            kept.is_resolver |= later.is_resolver;
            history.push(Change::Remove {
                serial: later.serial,
            });
            true
        });
    }

    /// Ends the symbol that runs across `offset`. The table must be settled.
    pub fn cut_at(&mut self, offset: u64) {
        let after = self.entries.partition_point(|entry| entry.start <= offset);
        if let Some(entry) = self.entries[..after]
            .last_mut()
            .filter(|entry| entry.start < offset)
        {
            entry.end = entry.end.min(offset);
        }
    }

    /// The table must be settled.
    pub fn resolver_at(&self, offset: u64) -> Option<Name> {
        let entry = &self.entries[self
            .entries
            .binary_search_by_key(&offset, |entry| entry.start)
            .ok()?];
        entry.is_resolver.then_some(entry.name)
    }

    pub fn finish(mut self) -> SymbolTable {
        // Nearly sorted by now, which the stable sort exploits.
        self.entries.sort_by_key(|entry| entry.start);
        SymbolTable::new(self.entries, self.names, self.history)
    }

    fn sort(&mut self) {
        // Sorting small keys is quicker than moving whole entries. Among equal starts, the earlier stays first.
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

/// perf's preference: a size, a strong binding, few leading underscores, a long name, and not a `SyS` wrapper.
fn is_better(names: &Names, later: &Candidate, earlier: &Candidate) -> bool {
    let standing = |entry: &Candidate| (entry.end > entry.start, entry.binding);
    if standing(later) != standing(earlier) {
        return standing(later) > standing(earlier);
    }
    if read_the_same(names.raw(later.name), names.raw(earlier.name)) {
        return false;
    }
    let looks = |name: &str| {
        (
            Reverse(name.bytes().take_while(|&byte| byte == b'_').count()),
            name.len(),
        )
    };
    let (later, earlier) = (names.shown(later.name), names.shown(earlier.name));
    let is_wrapper = earlier.starts_with("SyS") || earlier.starts_with("compat_SyS");
    looks(&later) > looks(&earlier) || looks(&later) == looks(&earlier) && is_wrapper
}

/// Spares the demangling of the commonest aliases: a symbol in both tables, and the variants of a C++ constructor
/// (`C1`, `C2`) or destructor (`D1`, `D2`).
fn read_the_same(one: &[u8], other: &[u8]) -> bool {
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
