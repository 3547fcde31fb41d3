//! The finished table, and look-ups in it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::entry::{Binding, Entry};
use super::names::{Name, Names};
use super::overlap::{History, Tree};

/// An image's symbols, in the order of their starts.
#[derive(Default)]
pub struct SymbolTable {
    entries: Vec<Entry>,
    /// For each entry, the highest end among the entries before it.
    earlier_end: Vec<u64>,
    /// The other names of the entries, each after its start, and sorted by that.
    aliases: Vec<(u64, Name)>,
    names: Names,
    /// The names that have been asked for. They are in pages, so that a large table costs nothing
    /// until it is used.
    shown: Vec<OnceLock<Page>>,
    history: History,
    /// The tree that decides between overlapping symbols, made from `history` when it is needed.
    tree: OnceLock<Tree>,
}

const NAMES_PER_PAGE: usize = 64;
type Page = Box<[OnceLock<Box<str>>]>;

/// A function, an object or a label in an image.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    /// The position in the table, from zero.
    pub index: u32,
    /// The offset of the first byte.
    pub start: u64,
    /// The offset after the last byte.
    pub end: u64,
    table: &'a SymbolTable,
}

impl SymbolTable {
    /// `entries` must be sorted by their starts.
    pub(super) fn new(
        entries: Vec<Entry>,
        aliases: Vec<(u64, Name)>,
        names: Names,
        history: History,
    ) -> Self {
        let mut highest = 0;
        let earlier_end = entries.iter().map(|entry| {
            let before = highest;
            highest = entry.covered().end.max(before);
            before
        });
        let shown = entries
            .chunks(NAMES_PER_PAGE)
            .map(|_| OnceLock::new())
            .collect();
        Self {
            earlier_end: earlier_end.collect(),
            entries,
            aliases,
            names,
            shown,
            history,
            tree: OnceLock::new(),
        }
    }

    /// The number of symbols.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no symbols.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The symbol with this [`Symbol::index`].
    pub fn get(&self, index: u32) -> Option<Symbol<'_>> {
        let entry = self.entries.get(index as usize)?;
        Some(Symbol {
            index,
            start: entry.start,
            end: entry.end,
            table: self,
        })
    }

    /// All symbols, in the order of their starts.
    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_>> {
        (0..).map_while(|index| self.get(index))
    }

    /// The symbol that covers `offset`.
    pub fn find(&self, offset: u64) -> Option<Symbol<'_>> {
        let (_, symbol) = self.find_span(offset);
        symbol
    }

    /// Like [`Self::find`], with a range around `offset` for which the answer is the same. Cache by
    /// this range, and not by the symbol's own: other symbols may lie inside it.
    pub fn find_span(&self, offset: u64) -> (Range<u64>, Option<Symbol<'_>>) {
        let after = self.entries.partition_point(|entry| entry.start <= offset);
        let next_start = self
            .entries
            .get(after)
            .map_or(u64::MAX, |entry| entry.start);
        let Some(index) = after.checked_sub(1) else {
            return (0..next_start, None);
        };
        let covered = self.entries[index].covered();
        let earlier_end = self.earlier_end[index];
        if offset < earlier_end {
            // An earlier symbol covers the offset, so several may.
            let tree = self
                .tree
                .get_or_init(|| Tree::replay(&self.history, &self.entries));
            let (span, found) = tree.find(offset, &self.entries);
            (span, found.and_then(|index| self.get(index)))
        } else if offset < covered.end {
            let span = covered.start.max(earlier_end)..covered.end.min(next_start);
            (span, self.get(index as u32))
        } else {
            (covered.end.max(earlier_end)..next_start, None)
        }
    }

    /// The first symbol that the linker knows by this name.
    pub fn by_linkage_name(&self, name: &str) -> Option<Symbol<'_>> {
        let is_named =
            |entry: &Entry| !entry.name.is_stub() && self.names.raw(entry.name) == name.as_bytes();
        self.get(self.entries.iter().position(is_named)? as u32)
    }

    /// The first symbol with this name, demangled or not.
    pub fn by_name(&self, name: &str) -> Option<Symbol<'_>> {
        self.by_linkage_name(name).or_else(|| {
            self.iter()
                .find(|symbol| self.names.shown(symbol.entry().name) == name)
        })
    }
}

impl<'a> Symbol<'a> {
    fn entry(&self) -> &'a Entry {
        &self.table.entries[self.index as usize]
    }

    /// The name as perf prints it. It is demangled on the first call.
    pub fn name(&self) -> &'a str {
        let index = self.index as usize;
        // Each function of a JIT has a table with one name.
        let page_size = NAMES_PER_PAGE.min(self.table.len());
        let page = self.table.shown[index / NAMES_PER_PAGE]
            .get_or_init(|| (0..page_size).map(|_| OnceLock::new()).collect());
        page[index % NAMES_PER_PAGE]
            .get_or_init(|| self.table.names.shown(self.entry().name).into())
    }

    /// The name as reports print it: see [`ptframe_demangle::demangle_fully`].
    pub fn full_name(&self) -> Cow<'a, str> {
        let demangled = self.table.names.fully_demangled(self.entry().name);
        demangled.map_or_else(|| self.name().into(), Cow::Owned)
    }

    /// The demangled names of the other symbols that start here, which perf never prints.
    pub fn aliases(&self) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        let table = self.table;
        let own_start = self.start;
        let first = table
            .aliases
            .partition_point(|&(start, _)| start < own_start);
        table.aliases[first..]
            .iter()
            .take_while(move |&&(start, _)| start == own_start)
            .map(|&(_, name)| table.names.shown(name))
    }

    /// The name as the linker knows it: not demangled, and without `@plt`.
    pub fn linkage_name(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.table.names.raw(self.entry().name))
    }

    /// Whether this is an entry of the procedure linkage table.
    pub fn is_stub(&self) -> bool {
        self.entry().name.is_stub()
    }

    /// Whether the symbol is private to its source file, as a static function is.
    pub fn is_local(&self) -> bool {
        self.entry().binding == Binding::Local
    }

    /// Whether another definition may take the symbol's place.
    pub fn is_weak(&self) -> bool {
        self.entry().binding == Binding::Weak
    }
}

impl std::fmt::Debug for Symbol<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.name();
        write!(formatter, "{:#x}..{:#x} {name}", self.start, self.end)
    }
}
