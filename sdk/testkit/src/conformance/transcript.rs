//! What a plugin reported for a stream, in a form that does not depend on how it was grouped into
//! steps, batches and segments.

use ptframe_sdk::{Edge, Sample, event};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The number of entries in a page. A trace may have billions of entries, so only a hash is kept
/// for each page.
const PAGE_ENTRIES: u64 = 4096;

/// One thing that a plugin reported.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Edge(Edge),
    /// Its time is 0, as the entry has that.
    Sample(Sample),
    Clock(u64),
    Event {
        kind: u32,
        flags: u32,
        address: u64,
        target: u64,
        space: u32,
        values: [u64; 3],
        data: Vec<u8>,
    },
}

/// An item, with the state of the stream when it was reported.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub item: Item,
    pub time: u64,
    pub actor: u32,
    /// The cycles since the entry before.
    pub cycles: u64,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.item {
            Item::Edge(edge) => {
                let Edge {
                    start,
                    end,
                    target,
                    instructions,
                    flags,
                    space,
                    ..
                } = edge;
                write!(
                    f,
                    "the edge {start:#x}..{end:#x} => {target:#x} ({instructions} instructions, "
                )?;
                write!(f, "flags {flags:#x}, space {space})")?;
            }
            Item::Sample(sample) => write!(f, "{sample:x?}")?,
            Item::Clock(ticks) => write!(f, "the clock at {ticks}")?,
            Item::Event {
                kind,
                address,
                values,
                ..
            } => {
                write!(
                    f,
                    "an event of kind {kind} at {address:#x} with the values {values:?}"
                )?;
            }
        }
        write!(
            f,
            " of actor {} at time {} after {} cycles",
            self.actor, self.time, self.cycles
        )
    }
}

/// The counts and the hashes of a stream's entries.
#[derive(Default)]
pub struct Transcript {
    pub edges: u64,
    pub samples: u64,
    pub errors: u64,
    pub skipped_bytes: u64,
    /// The entries of `wanted_page`.
    pub page: Vec<Entry>,
    /// The page whose entries are kept, to show a difference.
    wanted_page: Option<usize>,
    entries: u64,
    hasher: DefaultHasher,
    /// The hash of all the entries up to the end of each full page.
    page_hashes: Vec<u64>,
    /// The cycles that the next entry will carry.
    pending_cycles: u64,
    /// The values of the last `FREQUENCY` event.
    frequency: Option<[u64; 3]>,
}

impl Transcript {
    pub fn new(wanted_page: Option<usize>) -> Transcript {
        Transcript {
            wanted_page,
            ..Transcript::default()
        }
    }

    pub fn add_cycles(&mut self, count: u64) {
        self.pending_cycles = self.pending_cycles.saturating_add(count);
    }

    pub fn add_skipped_bytes(&mut self, count: u64) {
        self.skipped_bytes = self.skipped_bytes.saturating_add(count);
    }

    pub fn add(&mut self, item: Item, time: u64, actor: u32) {
        match item {
            Item::Edge(_) => self.edges += 1,
            Item::Sample(_) => self.samples += 1,
            Item::Event {
                kind: event::ERROR, ..
            } => self.errors += 1,
            Item::Event {
                kind: event::FREQUENCY,
                values,
                ..
            } => {
                // The host drops repeats too.
                if self.frequency == Some(values) {
                    return;
                }
                self.frequency = Some(values);
            }
            _ => {}
        }
        let entry = Entry {
            item,
            time,
            actor,
            cycles: std::mem::take(&mut self.pending_cycles),
        };
        entry.hash(&mut self.hasher);
        if self.wanted_page == Some(self.page_hashes.len()) {
            self.page.push(entry);
        }
        self.entries += 1;
        if self.entries.is_multiple_of(PAGE_ENTRIES) {
            self.page_hashes.push(self.hasher.finish());
        }
    }

    /// Returns the number of the first page in which two transcripts differ, if any does.
    pub fn first_different_page(&self, other: &Transcript) -> Option<usize> {
        let same_pages = self
            .page_hashes
            .iter()
            .zip(&other.page_hashes)
            .take_while(|(ours, theirs)| ours == theirs)
            .count();
        (self.hasher.finish() != other.hasher.finish()).then_some(same_pages)
    }
}
