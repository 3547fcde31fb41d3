//! One page that holds a profile and the script that draws it.

mod source;

pub use source::PageSource;

use crate::profile::Node;
use crate::{Cost, Profile, ProfilePair, Weight};
use serde::Serialize;
use source::PageFile;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// Longer names are shortened for the bars and the rows.
const NAME_WIDTH: usize = 56;
/// The page's script, in the order in which its parts need each other.
const SCRIPTS: [&str; 5] = [
    include_str!("model.js"),
    include_str!("flames.js"),
    include_str!("tables.js"),
    include_str!("source.js"),
    include_str!("page.js"),
];

/// What the script reads. Columns are far smaller and quicker to parse than an object for each node.
#[derive(Serialize)]
struct Columns<'a> {
    weight: Weight,
    gaps: u64,
    binaries: Vec<&'a str>,
    // For each function.
    names: Vec<&'a str>,
    /// `None` if it is the same.
    short_names: Vec<Option<String>>,
    binary_of: Vec<usize>,
    inlined: Vec<u8>,
    source: Vec<Option<&'a [PageFile]>>,
    // For each node.
    depths: Vec<u64>,
    functions: Vec<u64>,
    calls: Vec<u64>,
    guessed: Vec<u64>,
    instructions: Vec<u64>,
    time: Option<Vec<u64>>,
    /// The old recording's, if the page compares two.
    old_instructions: Option<Vec<u64>>,
    old_time: Option<Vec<u64>>,
}

/// Writes the flame graph page. `weight` is the one that it shows first.
pub fn write_html(
    profile: &Profile,
    source: &PageSource,
    weight: Weight,
    out: &mut dyn Write,
) -> io::Result<()> {
    write(profile, None, source, weight, out)
}

impl ProfilePair {
    /// Writes a page whose colours show what has grown and what has shrunk.
    pub fn write_html(&self, weight: Weight, out: &mut dyn Write) -> io::Result<()> {
        write(
            &self.new,
            Some(&self.old),
            &PageSource::default(),
            weight,
            out,
        )
    }
}

fn write(
    profile: &Profile,
    old: Option<&[Cost]>,
    source: &PageSource,
    weight: Weight,
    out: &mut dyn Write,
) -> io::Result<()> {
    let functions = profile.functions.iter();
    let names: Vec<&str> = functions.clone().map(|function| &*function.name).collect();
    let short_names = ptframe_demangle::shorten(&names, NAME_WIDTH)
        .into_iter()
        .zip(&names);
    let short_names = short_names.map(|(short, name)| (short != *name).then_some(short));
    let old_column = |weight| Some(old?.iter().map(|cost| cost.by(weight)).collect());
    let column = |value: fn(&Node) -> u64| profile.nodes.iter().map(value).collect();
    let binaries = ranked_binaries(profile);
    let ranks: BTreeMap<&str, usize> = binaries.iter().copied().zip(0..).collect();
    let columns = Columns {
        weight,
        gaps: profile.gaps,
        binaries,
        short_names: short_names.collect(),
        names,
        binary_of: functions.clone().map(|it| ranks[&*it.binary]).collect(),
        inlined: functions.clone().map(|it| it.is_inlined.into()).collect(),
        source: functions
            .map(|it| source.functions.get(it).map(Vec::as_slice))
            .collect(),
        depths: column(|node| node.depth.into()),
        functions: column(|node| node.function.into()),
        calls: column(|node| node.calls),
        guessed: column(|node| node.guessed.into()),
        instructions: column(|node| node.own.instructions),
        time: profile.timed.then(|| column(|node| node.own.nanoseconds)),
        old_instructions: old_column(Weight::Instructions),
        old_time: if profile.timed {
            old_column(Weight::Time)
        } else {
            None
        },
    };
    // Only a `<` can end a script element or start a comment in it, and in JSON one can only stand
    // in a string.
    let json = serde_json::to_string(&columns)?.replace('<', "\\u003c");
    // The profile goes in last, so that nothing in it is taken for a placeholder.
    let page = include_str!("page.html")
        .replace("{{style}}", include_str!("page.css"))
        .replace("{{script}}", &SCRIPTS.concat())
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
