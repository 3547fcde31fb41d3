//! Two call trees in one, for a differential flame graph.

use super::pairing::FunctionPairing;
use crate::profile::ROOT;
use crate::{Cost, FunctionName, Profile, ProfileSum};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A tree with the paths of two recordings.
pub struct ProfilePair {
    /// It has the new recording's figures, and none on the paths that only the old one has.
    pub(crate) new: Profile,
    /// The old recording's own cost on each of those nodes.
    pub(crate) old: Vec<Cost>,
}

impl ProfilePair {
    pub fn of(old: &Profile, new: &Profile) -> ProfilePair {
        let names = new_names(old, new);
        let mut sum = ProfileSum::default();
        for side in [new, old] {
            sum.add(side, |function| names[function].clone());
        }
        let mut both = sum.finish();
        let nodes: FxHashMap<(u32, &FunctionName), u32> = (0..)
            .zip(&both.nodes)
            .map(|(index, node)| {
                (
                    (node.parent, &both.functions[node.function as usize]),
                    index,
                )
            })
            .skip(1)
            .collect();
        let mut old_costs = vec![Cost::default(); both.nodes.len()];
        let mut old_calls = vec![0; both.nodes.len()];
        let mut places = vec![ROOT];
        for node in &old.nodes[1..] {
            let name = &names[&old.functions[node.function as usize]];
            // A path that has only time is not in a sum without times.
            let place = nodes.get(&(places[node.parent as usize], name));
            let place = place.copied().unwrap_or(ROOT);
            places.push(place);
            old_costs[place as usize] += node.own;
            old_calls[place as usize] += node.calls;
        }
        for (index, node) in both.nodes.iter_mut().enumerate() {
            node.own = node.own - old_costs[index];
            node.calls -= old_calls[index];
        }
        both.gaps = old.gaps + new.gaps;
        ProfilePair {
            new: both,
            old: old_costs,
        }
    }
}

/// The name in the new recording of each function and thread of both, or else its own.
fn new_names<'a>(
    old: &'a Profile,
    new: &'a Profile,
) -> FxHashMap<&'a FunctionName, &'a FunctionName> {
    let pairing = FunctionPairing::of(old.functions.iter(), new.functions.iter());
    let key = |function: &'a FunctionName| (pairing.key(function), function.is_inlined);
    let in_new: FxHashMap<_, _> = new.functions.iter().map(|it| (key(it), it)).collect();
    let mut names = FxHashMap::default();
    for function in old.functions.iter().chain(&new.functions) {
        let paired = in_new.get(&key(function)).copied();
        names.insert(function, paired.unwrap_or(function));
    }
    // A program that is renamed renames its threads.
    let own_threads = |side: &'a Profile, other: &Profile| {
        let mut threads = Vec::from_iter(side.nodes.iter().filter(|node| node.depth == 1));
        threads.sort_by_key(|node| Reverse(node.total.instructions));
        let mut names: Vec<&FunctionName> = threads
            .iter()
            .map(|node| &side.functions[node.function as usize])
            .collect();
        names.retain(|name| other.functions.binary_search(name).is_err());
        names
    };
    names.extend(own_threads(old, new).into_iter().zip(own_threads(new, old)));
    names
}
