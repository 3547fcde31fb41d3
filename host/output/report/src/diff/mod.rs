//! Two recordings side by side, which may be of different builds.

mod files;
mod lines;
mod measurement;
mod pairing;
mod trees;

pub use measurement::Measurement;
pub use trees::ProfilePair;

use crate::{By, Weight};
use pairing::Pairing;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What costs more, or less, in a new recording than in an old one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What the rows stand for, if they are not functions.
    #[serde(serialize_with = "or_function")]
    pub by: Option<By>,
    /// What a change is measured in.
    pub weight: Weight,
    /// The old recording.
    pub old: Totals,
    /// The new recording.
    pub new: Totals,
    /// All that differs, the largest change first.
    pub rows: Vec<Change>,
}

fn or_function<S: serde::Serializer>(by: &Option<By>, serializer: S) -> Result<S::Ok, S::Error> {
    match by {
        Some(by) => by.serialize(serializer),
        None => serializer.serialize_str("function"),
    }
}

/// All that was counted in one recording.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Its instructions.
    pub instructions: u64,
    /// Their time, if that is known.
    pub time_ns: Option<u64>,
    /// The number of places at which trace is missing.
    pub gaps: u64,
}

/// A function, a line, a file or a binary in both recordings. Names are the new recording's.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The binary.
    pub binary: String,
    /// The function, unless this is a file or a binary.
    pub function: Option<String>,
    /// Whether that function is inlined.
    pub inlined: bool,
    /// The path that DWARF has for the file.
    pub file: Option<String>,
    /// The text of the line, if the file was found.
    pub source: Option<String>,
    /// By how much its own cost has grown, in the difference's weight.
    pub change: i64,
    /// Its figures in the old recording.
    pub old: Figures,
    /// Its figures in the new recording.
    pub new: Figures,
}

/// What something has cost in one recording. If it did not run there, all is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The number of a line in that build.
    pub line: Option<u32>,
    /// Its own instructions.
    pub instructions: u64,
    /// Their time, or 0 if that is not known.
    pub time_ns: u64,
    /// The same with those that a function calls, or that are inlined into a line.
    pub total_instructions: u64,
    /// How often a function was called, or a line ran.
    pub runs: u64,
}

impl Figures {
    pub(crate) fn own(&self, weight: Weight) -> u64 {
        match weight {
            Weight::Instructions => self.instructions,
            Weight::Time => self.time_ns,
        }
    }

    fn add(&mut self, other: Figures) {
        self.line = self.line.or(other.line);
        self.instructions += other.instructions;
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.total_instructions += other.total_instructions;
        self.runs += other.runs;
    }
}

impl Difference {
    /// Compares two measurements of one kind.
    #[doc(hidden)]
    pub fn of(old: &Measurement, new: &Measurement, weight: Weight) -> Difference {
        let pairing = Pairing::of(old, new);
        let mut changes = BTreeMap::<_, Change>::new();
        for (measurement, is_new) in [(old, false), (new, true)] {
            for item in &measurement.items {
                let change = changes.entry(pairing.key(item, is_new)).or_default();
                change.binary.clone_from(&item.function.binary);
                change.function = Some(item.function.name.clone()).filter(|it| !it.is_empty());
                change.inlined = item.function.is_inlined;
                change.file = item.file.as_deref().map(String::from);
                change.source = item.text().map(String::from);
                let figures = if is_new {
                    &mut change.new
                } else {
                    &mut change.old
                };
                figures.add(item.figures);
            }
        }
        let mut rows = Vec::from_iter(changes.into_values());
        for row in &mut rows {
            row.change = row.new.own(weight).wrapping_sub(row.old.own(weight)) as i64;
        }
        rows.retain(|row| row.change != 0 || row.new.runs != row.old.runs);
        rows.sort_by_key(|row| Reverse(row.change.unsigned_abs()));
        Difference {
            by: new.by,
            weight,
            old: old.totals,
            new: new.totals,
            rows,
        }
    }
}
