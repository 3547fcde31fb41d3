//! What a stream's reports amount to, whatever the steps, batches and segments in which they came.

use ptframe_sdk::{Edge, event};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A trace may have billions of entries, so only a hash of each page of this many is kept.
const PAGE: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum What {
    Edge(Edge),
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub what: What,
    pub time: u64,
    pub actor: u32,
    /// Since the entry before.
    pub cycles: u64,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.what {
            What::Edge(edge) => {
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
            What::Clock(ticks) => write!(f, "the clock at {ticks}")?,
            What::Event {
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

#[derive(Default)]
pub struct Transcript {
    pub edges: u64,
    pub errors: u64,
    pub skipped_bytes: u64,
    /// The entries of the page that was asked for.
    pub page: Vec<Entry>,
    wanted_page: Option<usize>,
    entries: u64,
    hasher: DefaultHasher,
    hashes: Vec<u64>,
    cycles: u64,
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
        self.cycles = self.cycles.saturating_add(count);
    }

    pub fn add(&mut self, what: What, time: u64, actor: u32) {
        match what {
            What::Edge(_) => self.edges += 1,
            What::Event {
                kind: event::ERROR, ..
            } => self.errors += 1,
            // As the host does.
            What::Event {
                kind: event::FREQUENCY,
                values,
                ..
            } if self.frequency.replace(values) == Some(values) => {
                return;
            }
            _ => {}
        }
        let entry = Entry {
            what,
            time,
            actor,
            cycles: std::mem::take(&mut self.cycles),
        };
        entry.hash(&mut self.hasher);
        if self.wanted_page == Some(self.hashes.len()) {
            self.page.push(entry);
        }
        self.entries += 1;
        if self.entries.is_multiple_of(PAGE) {
            self.hashes.push(self.hasher.finish());
        }
    }

    /// The first page that differs.
    pub fn difference(&self, other: &Transcript) -> Option<usize> {
        let same_pages = self
            .hashes
            .iter()
            .zip(&other.hashes)
            .take_while(|(ours, theirs)| ours == theirs)
            .count();
        (self.hasher.finish() != other.hasher.finish()).then_some(same_pages)
    }
}
