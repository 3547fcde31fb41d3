//! Says what is the same in two builds.
//!
//! - A binary has the same name, without its folder. The binaries that only one side has count as
//!   one, because a build may be renamed.
//! - A function has the same name in the same binary. If each side has one function left whose name
//!   differs only in parameters or template arguments, these are one too.
//! - [`files`] and [`lines`](super::lines) pair those.

use super::files;
use super::lines::Lines;
use super::measurement::{Item, Measurement};
use crate::FunctionName;
use ptframe_demangle::plain_path;
use std::collections::{BTreeMap, BTreeSet};

/// Pairs the functions of two builds.
pub(super) struct FunctionPairing<'a> {
    /// The names of the binaries that both sides have.
    binaries: BTreeSet<&'a str>,
    /// The new name of each function whose signature has changed.
    renamed: BTreeMap<&'a str, &'a str>,
}

impl<'a> FunctionPairing<'a> {
    pub fn of(
        old: impl Iterator<Item = &'a FunctionName>,
        new: impl Iterator<Item = &'a FunctionName>,
    ) -> Self {
        let (old_binaries, old_names) = binaries_and_names(old);
        let (new_binaries, new_names) = binaries_and_names(new);
        let added = by_plain_path(new_names.difference(&old_names));
        let mut renamed = BTreeMap::new();
        for (path, removed) in by_plain_path(old_names.difference(&new_names)) {
            if let ([old], Some([new])) = (&removed[..], added.get(&path).map(Vec::as_slice)) {
                renamed.insert(*old, *new);
            }
        }
        FunctionPairing {
            binaries: &old_binaries & &new_binaries,
            renamed,
        }
    }

    /// What a function has in common with itself on the other side.
    pub fn key(&self, function: &'a FunctionName) -> (&'a str, Option<&'a str>) {
        let binary = self.binaries.get(binary_of(function));
        let name = self.renamed.get(&*function.name).copied();
        (name.unwrap_or(&function.name), binary.copied())
    }
}

/// A side that is a sum may have several builds of one binary.
fn binary_of(function: &FunctionName) -> &str {
    crate::sum::without_build(function.short_binary())
}

fn binaries_and_names<'a>(
    functions: impl Iterator<Item = &'a FunctionName>,
) -> (BTreeSet<&'a str>, BTreeSet<&'a str>) {
    functions
        .map(|function| (binary_of(function), &*function.name))
        .unzip()
}

fn by_plain_path<'a: 'b, 'b>(
    names: impl Iterator<Item = &'b &'a str>,
) -> BTreeMap<String, Vec<&'a str>> {
    let mut paths = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        paths.entry(plain_path(name)).or_default().push(*name);
    }
    paths
}

/// A function in a binary, whether it is inlined, and one of its files.
type Group<'a> = ((&'a str, Option<&'a str>), bool, Option<&'a str>);

/// What tells a line from the others of its group.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum LineKey {
    /// Its number in the new build.
    New(u32),
    OnlyOld(u32),
}

pub(super) struct Pairing<'a> {
    functions: FunctionPairing<'a>,
    moved_files: BTreeMap<&'a str, &'a str>,
    /// The new number of each old line that has one.
    new_numbers: BTreeMap<(Group<'a>, u32), u32>,
}

impl<'a> Pairing<'a> {
    pub fn of(old: &'a Measurement, new: &'a Measurement) -> Pairing<'a> {
        let names = |side: &'a Measurement| side.items.iter().map(|item| &item.function);
        let paths = |side: &'a Measurement| side.items.iter().flat_map(|it| it.file.as_deref());
        let mut pairing = Pairing {
            functions: FunctionPairing::of(names(old), names(new)),
            moved_files: files::moved(&paths(old).collect(), &paths(new).collect()),
            new_numbers: BTreeMap::new(),
        };
        let mut groups = BTreeMap::<Group, [Lines; 2]>::new();
        for (side, measurement) in [old, new].into_iter().enumerate() {
            for item in &measurement.items {
                if let Some(number) = item.figures.line {
                    groups.entry(pairing.group(item)).or_default()[side].add(number, item);
                }
            }
        }
        for (group, [old, new]) in groups {
            for (old, new) in old.pairs(&new) {
                pairing.new_numbers.insert((group, old), new);
            }
        }
        pairing
    }

    /// What an item has in common with itself on the other side.
    pub fn key(&self, item: &'a Item, is_new: bool) -> impl Ord + use<'a> {
        let group = self.group(item);
        let line_key = |number| match self.new_numbers.get(&(group, number)) {
            _ if is_new => LineKey::New(number),
            Some(&new) => LineKey::New(new),
            None => LineKey::OnlyOld(number),
        };
        (group, item.figures.line.map(line_key))
    }

    fn group(&self, item: &'a Item) -> Group<'a> {
        // One build may inline a function that the other calls.
        let is_inlined = item.function.is_inlined && item.file.is_none();
        let new_path = |path| self.moved_files.get(path).copied().unwrap_or(path);
        let file = item.file.as_deref().map(new_path);
        (self.functions.key(&item.function), is_inlined, file)
    }
}
