//! Values that change over time.

/// A point in the history of a session: the state after some number of sideband entries.
///
/// An entry is a record of the recording, in perf's processing order, or something that happened
/// between two records: the load of JIT code, or a record of a guest's own recording. Later
/// positions compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SidebandPosition(pub(crate) u32);

impl SidebandPosition {
    /// The position before the first record.
    pub const START: Self = Self(0);
    /// A position after everything.
    pub const END: Self = Self(u32::MAX);
}

/// The values that something had, each from a position on.
#[derive(Clone, Debug)]
pub(crate) struct History<T> {
    /// The list is never empty, and its first value holds from the start.
    changes: Vec<(SidebandPosition, T)>,
}

impl<T: PartialEq> History<T> {
    pub fn new(first: T) -> Self {
        Self {
            changes: vec![(SidebandPosition::START, first)],
        }
    }

    /// Records a change. Positions must not decrease.
    pub fn set(&mut self, position: SidebandPosition, value: T) {
        match self.changes.last_mut() {
            Some((_, last)) if *last == value => {}
            Some((at, last)) if *at == position => *last = value,
            _ => self.changes.push((position, value)),
        }
    }

    pub fn latest(&self) -> &T {
        &self.changes[self.changes.len() - 1].1
    }

    /// All values, from the first to the latest.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.changes.iter().map(|(_, value)| value)
    }
}

/// Reads histories at one position, and notes how long all that it has read stays true.
pub(crate) struct HistoryReader {
    position: SidebandPosition,
    /// The first later position at which something that was read changes.
    pub until: Option<SidebandPosition>,
}

impl HistoryReader {
    pub fn at(position: SidebandPosition) -> Self {
        Self {
            position,
            until: None,
        }
    }

    pub fn read<'a, T>(&mut self, history: &'a History<T>) -> &'a T {
        let next = history
            .changes
            .partition_point(|(at, _)| *at <= self.position);
        if let Some(&(change, _)) = history.changes.get(next) {
            self.until = Some(self.until.map_or(change, |until| until.min(change)));
        }
        &history.changes[next - 1].1
    }
}
