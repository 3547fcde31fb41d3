//! A sorted table of named ranges, whatever file they came from.

mod builder;
mod names;
mod overlap;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

pub(crate) use builder::{Binding, Builder, Candidate, end_of_next_page};
use names::Names;
pub(crate) use names::{Name, Strings};
use overlap::{History, Tree};

/// An image's symbols, in the order of their starts.
#[derive(Default)]
pub struct SymbolTable {
    entries: Vec<Candidate>,
    /// For each entry, the highest end among the entries before it.
    reach: Vec<u64>,
    names: Names,
    /// The names that have been asked for, in pages, so that a large table costs nothing until it is used.
    shown: Vec<OnceLock<Page>>,
    history: History,
    tree: OnceLock<Tree>,
}

const PAGE: usize = 64;
type Page = Box<[OnceLock<Box<str>>]>;

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    /// The position in the table: dense, from zero.
    pub index: u32,
    pub start: u64,
    /// Exclusive.
    pub end: u64,
    table: &'a SymbolTable,
}

impl SymbolTable {
    fn new(entries: Vec<Candidate>, names: Names, history: History) -> Self {
        let mut highest = 0;
        let reach = entries.iter().map(|entry| {
            let before = highest;
            highest = entry.covered().end.max(before);
            before
        });
        let shown = entries.chunks(PAGE).map(|_| OnceLock::new()).collect();
        Self {
            reach: reach.collect(),
            entries,
            names,
            shown,
            history,
            tree: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, index: u32) -> Option<Symbol<'_>> {
        let entry = self.entries.get(index as usize)?;
        Some(Symbol {
            index,
            start: entry.start,
            end: entry.end,
            table: self,
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_>> {
        (0..).map_while(|index| self.get(index))
    }

    pub fn find(&self, offset: u64) -> Option<Symbol<'_>> {
        self.find_span(offset).1
    }

    /// Like [`Self::find`], with a range around `offset` for which the answer is the same. Cache by this range, and not
    /// by the symbol's own: other symbols may lie inside it.
    pub fn find_span(&self, offset: u64) -> (Range<u64>, Option<Symbol<'_>>) {
        let after = self.entries.partition_point(|entry| entry.start <= offset);
        let next_start = self
            .entries
            .get(after)
            .map_or(u64::MAX, |entry| entry.start);
        let Some(index) = after.checked_sub(1) else {
            return (0..next_start, None);
        };
        let (covered, reach) = (self.entries[index].covered(), self.reach[index]);
        if offset < reach {
            let tree = self
                .tree
                .get_or_init(|| Tree::replay(&self.history, &self.entries));
            let (span, found) = tree.find(offset, &self.entries);
            (span, found.and_then(|index| self.get(index)))
        } else if offset < covered.end {
            (
                covered.start.max(reach)..covered.end.min(next_start),
                self.get(index as u32),
            )
        } else {
            (covered.end.max(reach)..next_start, None)
        }
    }

    /// The first symbol with this name, demangled or not.
    pub fn by_name(&self, name: &str) -> Option<Symbol<'_>> {
        let linked = self
            .iter()
            .find(|symbol| !symbol.is_stub() && symbol.linkage_name() == name);
        linked.or_else(|| {
            self.iter()
                .find(|symbol| self.names.shown(symbol.entry().name) == name)
        })
    }
}

impl<'a> Symbol<'a> {
    fn entry(&self) -> &'a Candidate {
        &self.table.entries[self.index as usize]
    }

    /// The name as perf prints it. It is demangled on the first call.
    pub fn name(&self) -> &'a str {
        let index = self.index as usize;
        let page = self.table.shown[index / PAGE]
            .get_or_init(|| (0..PAGE).map(|_| OnceLock::new()).collect());
        page[index % PAGE].get_or_init(|| self.table.names.shown(self.entry().name).into())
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
        write!(
            formatter,
            "{:#x}..{:#x} {}",
            self.start,
            self.end,
            self.name()
        )
    }
}
