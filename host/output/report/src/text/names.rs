//! The names of functions in a table.

use crate::FunctionName;
use std::collections::BTreeMap;

/// Longer names lose what is in their brackets.
const NAME_WIDTH: usize = 72;

/// How a report prints names.
#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Whether long names stay whole.
    pub full_names: bool,
}

/// The form in which each of some names is shown.
pub(super) struct Names<'a>(BTreeMap<&'a str, String>);

impl<'a> Names<'a> {
    /// Shortens names so that they stay apart.
    pub fn of(names: impl IntoIterator<Item = &'a str>, style: Style) -> Names<'a> {
        Names::within(NAME_WIDTH, names, style)
    }

    /// The same for a column that has other things beside it.
    pub fn narrow(names: impl IntoIterator<Item = &'a str>, style: Style) -> Names<'a> {
        Names::within(NAME_WIDTH / 2, names, style)
    }

    fn within(width: usize, names: impl IntoIterator<Item = &'a str>, style: Style) -> Names<'a> {
        if style.full_names {
            return Names(BTreeMap::new());
        }
        let names = Vec::from_iter(names);
        let short = ptframe_demangle::shorten(&names, width);
        Names(names.into_iter().zip(short).collect())
    }

    pub fn get(&self, name: &str) -> String {
        self.0.get(name).map_or(name, String::as_str).into()
    }

    /// A function's name, and whether it is inlined or guessed.
    pub fn marked(&self, function: &FunctionName, guessed: bool) -> String {
        let inlined = function.mark();
        let guessed = if guessed { " ?" } else { "" };
        format!("{}{inlined}{guessed}", self.get(&function.name))
    }
}

/// `name.c:12`, or as much of that as is known.
pub(super) fn location(file: Option<&str>, line: Option<u32>) -> String {
    let name = file.and_then(|file| file.rsplit('/').next());
    match (name, line) {
        (Some(name), Some(line)) => format!("{name}:{line}"),
        _ => name.unwrap_or_default().into(),
    }
}

/// A line of source for a table's last column: without its indentation, and not too long.
pub(super) fn excerpt(source: Option<&str>) -> String {
    const WIDTH: usize = 70;
    let words = source.unwrap_or_default().split_whitespace();
    let text = words.collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
