//! What a plugin declares through extensions, and the rules that it must follow.

use super::name::{NAME_RULE, is_name};
use crate::{SampleKind, Text};
use ptframe_abi::{MAX_LEVELS, MAX_SAMPLE_KINDS, SAMPLE_LETTERS};

/// The names of the levels of a plugin that declares none.
pub const ARM_LEVELS: [&str; 4] = ["EL0", "EL1", "EL2", "EL3"];
/// The events that the host makes of edges.
const FLOW_EVENTS: [&str; 3] = ["branches", "cycles", "instructions"];
const MAX_LEVEL_NAME: usize = 3;

/// A copy of a [`SampleKind`] that outlasts its instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredKind {
    /// The name of the event.
    pub name: String,
    /// The name of each value that it has, after its index in a sample's `values`.
    pub values: Vec<(usize, String)>,
    /// Bits from the constants of [`SampleKind`].
    pub flags: u32,
    /// The letter of `--itrace` that asks for it.
    pub letter: char,
}

impl DeclaredKind {
    pub(super) fn of(kind: &SampleKind) -> DeclaredKind {
        let names = kind
            .value_names
            .iter()
            .map(|name| name.to_text().into_owned());
        DeclaredKind {
            name: kind.name.to_text().into(),
            values: names
                .enumerate()
                .filter(|(_, name)| !name.is_empty())
                .collect(),
            flags: kind.flags,
            letter: kind.letter.into(),
        }
    }

    /// Returns whether it has any of these flags.
    #[inline]
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }
}

pub(super) fn check_sample_kinds(kinds: &[SampleKind], has_flow: bool) -> Result<(), String> {
    if kinds.len() > MAX_SAMPLE_KINDS {
        return Err(format!(
            "it declares more than {MAX_SAMPLE_KINDS} kinds of sample"
        ));
    }
    if kinds.iter().any(|kind| kind.reserved != [0; 3]) {
        return Err("a kind of sample has a reserved field that is not zero".into());
    }
    let kinds: Vec<_> = kinds.iter().map(DeclaredKind::of).collect();
    check_names("kind of sample", kinds.iter().map(|kind| &kind.name))?;
    for kind in &kinds {
        check_names(
            "value of a sample",
            kind.values.iter().map(|(_, name)| name),
        )?;
        let name = &kind.name;
        if has_flow && FLOW_EVENTS.contains(&name.as_str()) {
            return Err(format!(
                "its sample `{name}` has the name of one of the host's"
            ));
        }
        if !SAMPLE_LETTERS.contains(kind.letter) {
            return Err(format!(
                "the letter of its sample `{name}` is not one of {SAMPLE_LETTERS}"
            ));
        }
    }
    Ok(())
}

fn check_names<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut earlier = Vec::new();
    for name in names {
        if !is_name(name) {
            return Err(format!(
                "the name {name:?} of a {what} is not made of {NAME_RULE}"
            ));
        }
        if earlier.contains(&name) {
            return Err(format!("more than one {what} is named `{name}`"));
        }
        earlier.push(name);
    }
    Ok(())
}

pub(super) fn check_levels(names: &[Text]) -> Result<(), String> {
    if names.len() > MAX_LEVELS {
        return Err(format!("it names more than {MAX_LEVELS} levels"));
    }
    for (index, name) in names
        .iter()
        .enumerate()
        .filter(|(_, name)| !name.is_empty())
    {
        let is_plain = name[0].is_ascii_uppercase()
            && name.len() <= MAX_LEVEL_NAME
            && name
                .iter()
                .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
        let text = name.to_text();
        if !is_plain {
            return Err(format!(
                "its level {text:?} is not a capital letter and up to two more, or digits"
            ));
        }
        if names[..index].iter().any(|earlier| **earlier == **name) {
            return Err(format!("more than one of its levels is named `{text}`"));
        }
    }
    Ok(())
}
