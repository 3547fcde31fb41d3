//! Functions and threads by name.

use ptframe_engine::ThreadContext;
use serde::Serialize;
use std::borrow::Cow;

const MAX_SUGGESTIONS: usize = 8;
/// Jaro-Winkler similarity from which a name counts as a misspelling.
const MIN_SIMILARITY: f64 = 0.85;

/// A function's name, and the path of its binary.
///
/// It also stands for a thread's name and for the root of a tree, which have no binary.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Function {
    pub name: String,
    pub binary: String,
}

impl Function {
    /// Names a function of the call stacks.
    pub fn of(function: &ptframe_stacks::Function) -> Function {
        let binary = if function.dso.is_empty() {
            "[unknown]"
        } else {
            function.dso
        };
        Function {
            name: function.name().into(),
            binary: binary.into(),
        }
    }

    /// The same function under each of its other symbols.
    pub(crate) fn aliases_of(function: &ptframe_stacks::Function) -> Vec<Function> {
        let named = |name: Cow<str>| Function {
            name: name.into(),
            ..Function::of(function)
        };
        function.aliases().into_iter().map(named).collect()
    }

    /// Whether a user who types `name` means this function. Parameters and a symbol's version may
    /// be left out.
    pub fn is_called(&self, name: &str) -> bool {
        let is_optional = |rest: &str| {
            rest.is_empty() || rest.starts_with('(') || rest.starts_with('@') && rest != "@plt"
        };
        !self.binary.is_empty() && self.name.strip_prefix(name.trim()).is_some_and(is_optional)
    }

    /// The binary's name without its folder.
    pub fn short_binary(&self) -> &str {
        self.binary.rsplit('/').next().unwrap_or_default()
    }
}

/// A thread, under the name that it had at the time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub comm: String,
}

impl Thread {
    pub(crate) fn of(context: &ThreadContext) -> Thread {
        Thread {
            pid: context.pid,
            tid: context.tid,
            comm: context.comm.to_string(),
        }
    }
}

/// The user has named a function that did not run. The message suggests similar names.
#[derive(Debug, thiserror::Error)]
#[error("no function named `{name}` ran in the trace{}", advice(.near))]
pub struct UnknownFunction {
    name: String,
    near: Vec<String>,
}

impl UnknownFunction {
    pub(crate) fn new<'a>(
        name: &str,
        known: impl Iterator<Item = &'a Function>,
    ) -> UnknownFunction {
        let wanted = name.trim().to_lowercase();
        let score = |name: &str| {
            let name = name.to_lowercase();
            let last_part = name.rsplit("::").next().unwrap_or_default();
            let similarity =
                strsim::jaro_winkler(&wanted, &name).max(strsim::jaro_winkler(&wanted, last_part));
            similarity + f64::from(name.contains(&wanted))
        };
        let functions = known.filter(|function| !function.binary.is_empty());
        let mut near: Vec<(f64, &str)> = functions
            .map(|function| (score(&function.name), &*function.name))
            .collect();
        near.retain(|&(score, _)| score >= MIN_SIMILARITY);
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        near.dedup();
        let near = near
            .into_iter()
            .take(MAX_SUGGESTIONS)
            .map(|(_, name)| name.replace('\n', "\\x0a"))
            .collect();
        UnknownFunction {
            name: name.into(),
            near,
        }
    }
}

fn advice(near: &[String]) -> String {
    if near.is_empty() {
        "\n  it may be inlined, filtered out or without a symbol; \
         `ptframe report --limit 0` lists what ran"
            .into()
    } else {
        format!("; the nearest names are\n  {}", near.join("\n  "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(name: &str) -> Function {
        Function {
            name: name.into(),
            binary: "/app".into(),
        }
    }

    #[test]
    fn a_name_needs_no_version_but_is_not_its_stub() {
        let called = |name| function(name).is_called("read");
        assert_eq!(
            [
                "read",
                "read@@GLIBC_2.2.5",
                "read(int)",
                "read@plt",
                "readv"
            ]
            .map(called),
            [true, true, true, false, false]
        );
    }

    #[test]
    fn parts_and_misspellings_are_near() {
        let known = ["net::Server::accept", "acept", "main"].map(function);
        assert_eq!(
            UnknownFunction::new("Accept", known.iter()).near,
            ["net::Server::accept", "acept"]
        );
    }
}
