//! One symbol, as a table stores it.

use std::ops::Range;

use super::names::Name;

/// A symbol's ELF binding. Of several names for one address, perf prefers the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    Weak,
    Local,
    Global,
}

/// A named range of offsets.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub start: u64,
    pub end: u64,
    pub name: Name,
    pub binding: Binding,
    /// Whether it, or an alias of it, chooses an implementation at load time (`STT_GNU_IFUNC`).
    pub is_resolver: bool,
    /// How many entries were added to the table before it.
    pub serial: u32,
}

impl Entry {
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

    /// The offsets that the symbol names. One without a size still names its first byte.
    pub fn covered(&self) -> Range<u64> {
        self.start..self.end.max(self.start.saturating_add(1))
    }
}
