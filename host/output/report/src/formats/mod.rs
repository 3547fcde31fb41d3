//! The files that other tools read.

pub mod callgrind;
pub mod folded;
pub mod lcov;
pub mod pprof;
pub mod protobuf;

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// Numbers values from 0, in the order in which they come.
struct Numbers<T>(FxHashMap<T, u64>);

impl<T> Default for Numbers<T> {
    fn default() -> Self {
        Numbers(FxHashMap::default())
    }
}

impl<T: Eq + Hash> Numbers<T> {
    /// A value's number, and whether it is new.
    fn of(&mut self, value: T) -> (u64, bool) {
        let next = self.0.len() as u64;
        let number = *self.0.entry(value).or_insert(next);
        (number, number == next)
    }
}
