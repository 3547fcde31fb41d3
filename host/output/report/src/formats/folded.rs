//! Folded stacks: a line `comm;root;...;leaf COUNT` for each call path that has a cost of its own.

use crate::{Cost, FunctionName, Profile, ProfilePair, Weight};
use ptframe_text::escape;
use std::io::{self, Write};

/// The output is written in pieces of this size.
const BUFFER_BYTES: usize = 256 << 10;

/// Writes the folded stacks. With `mark_guesses`, guessed frames end in ` ?`.
pub fn write_folded(
    profile: &Profile,
    weight: Weight,
    mark_guesses: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    write(profile, None, weight, mark_guesses, out)
}

impl ProfilePair {
    /// Writes folded stacks with two counts, the old and the new, as `flamegraph.pl` reads them.
    pub fn write_folded(&self, weight: Weight, out: &mut dyn Write) -> io::Result<()> {
        write(&self.new, Some(&self.old), weight, false, out)
    }
}

fn write(
    profile: &Profile,
    old: Option<&[Cost]>,
    weight: Weight,
    mark_guesses: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    // Flame graph tools know this suffix, and colour such frames.
    let suffix = |function: &FunctionName| if function.is_inlined { "_[i]" } else { "" };
    let names: Vec<Vec<u8>> = profile
        .functions
        .iter()
        .map(|function| [&frame_name(&function.name), suffix(function).as_bytes()].concat())
        .collect();
    // The text of the current path, and its length up to each depth.
    let mut path = Vec::new();
    let mut lengths = vec![0];
    let mut text = Vec::with_capacity(BUFFER_BYTES);
    for (index, node) in profile.nodes.iter().enumerate().skip(1) {
        lengths.truncate(node.depth as usize);
        path.truncate(lengths[lengths.len() - 1]);
        if node.depth > 1 {
            path.push(b';');
        }
        path.extend_from_slice(&names[node.function as usize]);
        if mark_guesses && node.guessed {
            path.extend_from_slice(b" ?");
        }
        lengths.push(path.len());
        let old = old.map(|costs| costs[index].by(weight));
        if node.own.by(weight) != 0 || old.is_some_and(|old| old != 0) {
            text.extend_from_slice(&path);
            if let Some(old) = old {
                write!(text, " {old}")?;
            }
            writeln!(text, " {}", node.own.by(weight))?;
        }
        if text.len() >= BUFFER_BYTES {
            out.write_all(&text)?;
            text.clear();
        }
    }
    out.write_all(&text)
}

/// The format has no quoting, so a name loses whatever a reader would take for syntax.
fn frame_name(name: &str) -> Vec<u8> {
    let mut name = name
        .trim()
        .replace(';', ":")
        .replace(['\t', '\u{2028}', '\u{2029}'], " ");
    // A line that ends in two numbers is read as a difference between two profiles.
    if let Some((head, tail)) = name.rsplit_once(' ')
        && tail
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        name = format!("{head}_{tail}");
    }
    if name.is_empty() {
        name = "[unnamed]".into();
    }
    let mut text = Vec::new();
    escape(&mut text, name.as_bytes());
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_add_a_frame_a_line_or_a_count() {
        assert_eq!(
            frame_name("Ljava/lang/String;::length"),
            b"Ljava/lang/String:::length"
        );
        assert_eq!(frame_name("a 1\nb"), b"a 1\\x0ab");
        assert_eq!(frame_name("stub 12"), b"stub_12");
        assert_eq!(frame_name(" "), b"[unnamed]");
    }
}
