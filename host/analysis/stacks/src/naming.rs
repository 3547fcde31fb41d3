//! Functions by the names that reports show, and that users type.

use crate::functions::{Function, Functions};
use ptframe_demangle::{Ambiguous, choose, is_whole_name};
use ptframe_session::SpaceId;
use serde::Serialize;
use std::collections::BTreeSet;

const MAX_SUGGESTIONS: usize = 8;
const MAX_CHOICES: usize = 20;
/// Jaro-Winkler similarity from which a name counts as a misspelling.
const MIN_SIMILARITY: f64 = 0.85;

/// A function's name, and the path of its binary.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct FunctionName {
    /// Its symbol, or without one something like `libc.so.6+0x29d90`.
    pub name: String,
    /// The binary that it is in. It is empty where the name is a thread's.
    pub binary: String,
    /// Whether this is code that was inlined into another function.
    #[serde(rename = "inlined", skip_serializing_if = "std::ops::Not::not")]
    pub is_inlined: bool,
}

#[doc(hidden)]
impl FunctionName {
    pub const INLINED: &str = " [inlined]";

    pub fn new(name: &str, binary: &str, is_inlined: bool) -> FunctionName {
        FunctionName {
            name: name.into(),
            binary: binary.into(),
            is_inlined,
        }
    }

    /// Names a function of the call stacks.
    pub fn of(function: &Function) -> FunctionName {
        let binary = if function.dso.is_empty() {
            "[unknown]"
        } else {
            function.dso
        };
        FunctionName::new(&function.full_name(), binary, function.inlined.is_some())
    }

    /// The function under its own name, and then under each other that it has.
    pub fn all_of(function: &Function) -> Vec<FunctionName> {
        let own = FunctionName::of(function);
        let mut names = vec![own.clone()];
        for alias in function.aliases().into_iter().chain([function.name()]) {
            if alias != own.name {
                names.push(FunctionName::new(&alias, &own.binary, own.is_inlined));
            }
        }
        names
    }

    /// What follows its name wherever inlined code must be told from a real function.
    pub fn mark(&self) -> &'static str {
        if self.is_inlined { Self::INLINED } else { "" }
    }

    /// The binary's name without its folder.
    pub fn short_binary(&self) -> &str {
        self.binary.rsplit('/').next().unwrap_or_default()
    }
}

impl Functions<'_> {
    /// The name of the function at an address. With `inline` it is the innermost inlined one.
    pub fn name_at(&mut self, space: SpaceId, address: u64, inline: bool) -> FunctionName {
        let real = self.at(space, address);
        let real = FunctionName::of(self.get(real));
        if inline
            && let Some(call) = self
                .session
                .locate(space, address)
                .position()
                .inlined_calls()
                .last()
        {
            return FunctionName::new(&call.function.name, &real.binary, true);
        }
        real
    }
}

/// The functions that a user means by a name.
#[derive(Clone, Debug)]
pub struct Target {
    names: BTreeSet<String>,
    has_inlined: bool,
}

impl Target {
    /// The real functions of which `name` is the whole name. If one of them runs, no other fits as
    /// well, so this can be tried before it is known what runs.
    pub fn whole(name: &str) -> Target {
        Target {
            names: BTreeSet::from([name.trim().into()]),
            has_inlined: false,
        }
    }

    /// Those of the `known` functions that `name` fits best.
    pub fn among<'a>(
        name: &str,
        known: impl IntoIterator<Item = &'a FunctionName>,
    ) -> Result<Target, NameError> {
        let mut known = Vec::from_iter(known);
        known.retain(|function| !function.binary.is_empty());
        let candidates = known.iter().map(|function| (function, &function.name));
        let chosen = choose(name, candidates).map_err(|choices| NameError::of(name, choices))?;
        if chosen.is_empty() {
            return Err(NameError::Unknown {
                name: name.into(),
                near: nearest(name, &known),
            });
        }
        Ok(Target {
            names: chosen.iter().map(|it| it.name.clone()).collect(),
            has_inlined: chosen.iter().any(|function| function.is_inlined),
        })
    }

    /// Whether any of them is inlined code.
    pub fn has_inlined(&self) -> bool {
        self.has_inlined
    }

    /// Whether a function is one of them.
    pub fn has(&self, function: &FunctionName) -> bool {
        let mut names = self.names.iter();
        !function.binary.is_empty() && names.any(|own| is_whole_name(own, &function.name))
    }

    /// The name under which a function is one of them, if it is.
    pub fn name_of(&self, function: &Function) -> Option<FunctionName> {
        let mut names = FunctionName::all_of(function).into_iter();
        names.find(|name| self.has(name))
    }
}

/// A name that the user has given does not lead to one function.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say what each is")]
pub enum NameError {
    #[error("no function named `{name}` ran in the trace{}", advice(.near))]
    Unknown { name: String, near: Vec<String> },
    #[error("`{name}` could be several functions; name one of{}", listed(.choices))]
    Ambiguous { name: String, choices: Vec<String> },
}

impl NameError {
    /// The error for a name that fits several functions.
    pub fn of(name: &str, Ambiguous(choices): Ambiguous) -> NameError {
        NameError::Ambiguous {
            name: name.into(),
            choices,
        }
    }
}

fn nearest(name: &str, known: &[&FunctionName]) -> Vec<String> {
    let wanted = name.trim().to_lowercase();
    let score = |name: &str| {
        let last_word = ptframe_demangle::last_identifier(name).to_lowercase();
        let name = name.to_lowercase();
        let similarity =
            strsim::jaro_winkler(&wanted, &name).max(strsim::jaro_winkler(&wanted, &last_word));
        similarity + f64::from(name.contains(&wanted))
    };
    let names: BTreeSet<&str> = known.iter().map(|function| &*function.name).collect();
    let mut near: Vec<(f64, &str)> = names.into_iter().map(|it| (score(it), it)).collect();
    near.retain(|&(score, _)| score >= MIN_SIMILARITY);
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.truncate(MAX_SUGGESTIONS);
    near.into_iter().map(|(_, name)| name.into()).collect()
}

fn advice(near: &[String]) -> String {
    if near.is_empty() {
        "\n  it may be filtered out, without a symbol, or inlined and without DWARF; \
         `ptframe report --limit 0` lists what ran"
            .into()
    } else {
        format!("; the nearest names are{}", listed(near))
    }
}

fn listed(names: &[String]) -> String {
    let mut text = String::new();
    for name in names.iter().take(MAX_CHOICES) {
        text += &format!("\n  {}", name.replace('\n', "\\x0a"));
    }
    if names.len() > MAX_CHOICES {
        text += &format!("\n  and {} more", names.len() - MAX_CHOICES);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_and_misspellings_are_near() {
        let known = ["net::Server::accept", "acept", "main"];
        let known = known.map(|name| FunctionName::new(name, "/app", false));
        assert_eq!(
            nearest("Accept", &known.each_ref()),
            ["net::Server::accept", "acept"]
        );
    }
}
