//! Adds up the call trees of several recordings.

use super::nodes::{in_preorder, sorted};
use super::paths::{Label, Paths};
use super::{Profile, ROOT_NAME};
use crate::FunctionName;
use ptframe_stacks::FunctionId;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// A call tree that further ones can be added to. Paths are the same if their names are.
pub struct ProfileSum {
    /// Its ticks are nanoseconds.
    paths: Paths,
    names: Vec<FunctionName>,
    numbers: FxHashMap<FunctionName, u32>,
    aliases: BTreeSet<(u32, FunctionName)>,
    timed: bool,
    threads: u64,
    gaps: u64,
}

impl Default for ProfileSum {
    fn default() -> Self {
        ProfileSum {
            paths: Paths::new(),
            names: vec![FunctionName::new(ROOT_NAME, "", false)],
            numbers: FxHashMap::default(),
            aliases: BTreeSet::new(),
            timed: true,
            threads: 0,
            gaps: 0,
        }
    }
}

impl ProfileSum {
    /// Adds a profile, with each function under the name that `rename` gives it.
    pub fn add(&mut self, profile: &Profile, rename: impl Fn(&FunctionName) -> FunctionName) {
        let functions = profile.functions.iter();
        let numbers: Vec<u32> = functions.map(|it| self.number(rename(it))).collect();
        for (index, alias) in &profile.aliases {
            self.aliases
                .insert((numbers[*index as usize], alias.clone()));
        }
        let mut paths = vec![Paths::ROOT];
        for node in &profile.nodes[1..] {
            let label = Label::of_function(FunctionId(numbers[node.function as usize]));
            let path = self.paths.child(paths[node.parent as usize], label);
            paths.push(path);
            let counts = self.paths.counts_mut(path);
            counts.instructions += node.own.instructions;
            counts.ticks = counts.ticks.saturating_add(node.own.nanoseconds);
            counts.calls += node.calls;
            counts.guessed |= node.guessed;
        }
        self.timed &= profile.timed;
        self.threads += profile.threads;
        self.gaps += profile.gaps;
    }

    fn number(&mut self, name: FunctionName) -> u32 {
        *self.numbers.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() as u32 - 1
        })
    }

    /// The sum. It has times only if every part had.
    pub fn finish(self) -> Profile {
        let (functions, ranks) = sorted(self.names);
        let rank = |label: Label| label.function().map_or(0, |id| ranks[id.0 as usize]);
        let time = |nanoseconds| if self.timed { nanoseconds } else { 0 };
        let aliases = self.aliases.into_iter();
        Profile {
            nodes: in_preorder(&self.paths, ranks[0], rank, time),
            aliases: Vec::from_iter(aliases.map(|(id, alias)| (ranks[id as usize], alias))),
            functions,
            timed: self.timed,
            threads: self.threads,
            gaps: self.gaps,
        }
    }
}
