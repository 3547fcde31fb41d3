//! One page that holds a profile and the script that draws it.

use crate::profile::Node;
use crate::{Profile, Weight};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// What page.js reads. Columns are far smaller and quicker to parse than an object for each node.
#[derive(Serialize)]
struct Columns<'a> {
    weight: Weight,
    gaps: u64,
    binaries: Vec<&'a str>,
    // For each function.
    names: Vec<&'a str>,
    binary_of: Vec<usize>,
    // For each node.
    depths: Vec<u64>,
    functions: Vec<u64>,
    calls: Vec<u64>,
    guessed: Vec<u64>,
    instructions: Vec<u64>,
    time: Option<Vec<u64>>,
}

/// Writes the flame graph page. `weight` is the one that it shows first.
pub fn write_html(profile: &Profile, weight: Weight, out: &mut dyn Write) -> io::Result<()> {
    let column = |value: fn(&Node) -> u64| profile.nodes.iter().map(value).collect();
    let binaries = ranked_binaries(profile);
    let ranks: BTreeMap<&str, usize> = binaries.iter().copied().zip(0..).collect();
    let columns = Columns {
        weight,
        gaps: profile.gaps,
        binaries,
        names: profile
            .functions
            .iter()
            .map(|function| &*function.name)
            .collect(),
        binary_of: profile
            .functions
            .iter()
            .map(|function| ranks[&*function.binary])
            .collect(),
        depths: column(|node| node.depth.into()),
        functions: column(|node| node.function.into()),
        calls: column(|node| node.calls),
        guessed: column(|node| node.guessed.into()),
        instructions: column(|node| node.own.instructions),
        time: profile.timed.then(|| column(|node| node.own.nanoseconds)),
    };
    // Only a `<` can end a script element or start a comment in it, and in JSON one can only stand
    // in a string.
    let json = serde_json::to_string(&columns)?.replace('<', "\\u003c");
    // The profile goes in last, so that nothing in it is taken for a placeholder.
    let page = include_str!("page.html")
        .replace("{{style}}", include_str!("page.css"))
        .replace("{{script}}", include_str!("page.js"))
        .replace("{{profile}}", &json);
    out.write_all(page.as_bytes())
}

/// The empty name of the rows that are not functions, and then the busiest first. The page colours
/// by this rank.
fn ranked_binaries(profile: &Profile) -> Vec<&str> {
    let mut by_function = vec![0; profile.functions.len()];
    for node in &profile.nodes {
        by_function[node.function as usize] += node.own.instructions;
    }
    let mut by_binary = BTreeMap::<&str, u64>::new();
    for (function, instructions) in profile.functions.iter().zip(by_function) {
        *by_binary.entry(&function.binary).or_default() += instructions;
    }
    let mut binaries: Vec<&str> = by_binary.keys().copied().collect();
    binaries.sort_by_key(|binary| (!binary.is_empty(), Reverse(by_binary[binary])));
    binaries
}
