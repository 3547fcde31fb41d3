//! Reads the text of a profile, and tells its format from its shape.

use crate::profile::{BinaryIdentity, BranchCount, Format, Profile, add, sum};
use ptframe_images::BuildId;

/// Why a text is not a profile.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// It has nothing but comments and blank lines.
    #[error("it is empty")]
    Empty,
    /// A line has the wrong form.
    #[error("line {line}: expected {expected}")]
    Line { line: usize, expected: &'static str },
    /// It ends within a section, or before one.
    #[error("it is cut short: expected {expected}")]
    CutShort { expected: &'static str },
}

const BOLT_LINE: &str = "`B FROM TO COUNT MISPREDICTED` or `F START END COUNT`";
const END_OF_FILE: &str = "the end of the file, which holds one binary's profile";

/// Reads a profile in any of the formats.
pub fn parse(bytes: &[u8]) -> Result<Profile, ParseError> {
    let text = ptframe_text::decode(bytes);
    let mut identity = BinaryIdentity::default();
    let mut lines = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if let Some(comment) = line.strip_prefix("//").map(str::trim) {
            match comment.strip_prefix("build_id:") {
                Some(id) => identity.build_id = BuildId::from_hex(without_0x(id.trim())),
                None => identity.path = comment.into(),
            }
        } else if !line.is_empty() {
            lines.push((number, line));
        }
    }
    match lines.first() {
        None => Err(ParseError::Empty),
        Some((_, line)) if line.parse::<u64>().is_ok() => parse_sections(Lines(&lines), identity),
        Some(_) => parse_bolt(Lines(&lines), identity),
    }
}

/// Whether a file that starts with these bytes is worth reading whole as a profile.
pub fn looks_like_profile(start: &[u8]) -> bool {
    let text = ptframe_text::decode(start);
    let start = text.trim_start().as_bytes();
    matches!(
        start,
        [] | [b'0'..=b'9' | b'B' | b'F' | b'b' | b'f' | b'/', ..]
    ) && !start.contains(&0)
}

fn parse_bolt(mut lines: Lines, identity: BinaryIdentity) -> Result<Profile, ParseError> {
    let branch_end = |word: &str| match word.strip_prefix("X:").or(word.strip_prefix("x:")) {
        Some(address) => hex(address).map(|_| None),
        None => hex(word).map(Some),
    };
    let mut branches = Vec::new();
    let mut ranges = Vec::new();
    let mut words = Vec::new();
    lines.take(lines.0.len(), BOLT_LINE, |line| {
        words.clear();
        words.extend(line.split_whitespace());
        match words[..] {
            ["B", from, to, count, mispredicted] => {
                let taken = BranchCount {
                    count: count.parse().ok()?,
                    mispredicted: mispredicted.parse().ok()?,
                };
                branches.push(((branch_end(from)?, branch_end(to)?), taken));
            }
            ["F", first, last, count] => {
                ranges.push(((hex(first)?, hex(last)?), count.parse().ok()?));
            }
            _ => return None,
        }
        Some(())
    })?;
    Ok(Profile {
        ranges: sum(ranges, add),
        branches: sum(branches, BranchCount::add),
        ..Profile::new(Format::Bolt, identity)
    })
}

/// Reads the text of AutoFDO or LLVM.
fn parse_sections(mut lines: Lines, identity: BinaryIdentity) -> Result<Profile, ParseError> {
    let mut profile = Profile::new(Format::Llvm, identity);
    lines.section("`START-END:COUNT`", |key, count| {
        add(profile.ranges.entry(pair(key, "-")?).or_default(), count);
        Some(())
    })?;
    // Only AutoFDO has a section between the ranges and the branches.
    if let [_length, (_, next_line), ..] = lines.0
        && !next_line.contains("->")
    {
        profile.format = Format::AutoFdo;
        lines.section("`ADDRESS:COUNT`", |key, count| {
            add(profile.addresses.entry(hex(key)?).or_default(), count);
            Some(())
        })?;
    }
    lines.section("`FROM->TO:COUNT`", |key, count| {
        let (from, to) = pair(key, "->")?;
        let total = profile.branches.entry((Some(from), Some(to))).or_default();
        add(&mut total.count, count);
        Some(())
    })?;
    if let Some(&(line, _)) = lines.0.first() {
        let expected = END_OF_FILE;
        return Err(ParseError::Line { line, expected });
    }
    Ok(profile)
}

/// The lines that are left, with their numbers.
struct Lines<'a>(&'a [(usize, &'a str)]);

impl<'a> Lines<'a> {
    /// Gives the next `count` lines to `read`, which returns `None` for one of the wrong form.
    fn take(
        &mut self,
        count: usize,
        expected: &'static str,
        mut read: impl FnMut(&'a str) -> Option<()>,
    ) -> Result<(), ParseError> {
        for _ in 0..count {
            let Some(&(line, text)) = self.0.split_off_first() else {
                return Err(ParseError::CutShort { expected });
            };
            read(text).ok_or(ParseError::Line { line, expected })?;
        }
        Ok(())
    }

    /// Reads a number of lines, and then that many of the form `KEY:COUNT`.
    fn section(
        &mut self,
        expected: &'static str,
        mut read: impl FnMut(&str, u64) -> Option<()>,
    ) -> Result<(), ParseError> {
        let mut length = 0;
        self.take(1, "the number of lines in a section", |line| {
            length = line.parse().ok()?;
            Some(())
        })?;
        self.take(length, expected, |line| {
            let (key, count) = line.split_once(':')?;
            read(key, count.trim().parse().ok()?)
        })
    }
}

/// Reads two addresses with a separator between them.
fn pair(text: &str, separator: &str) -> Option<(u64, u64)> {
    let (first, second) = text.split_once(separator)?;
    Some((hex(first)?, hex(second)?))
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(without_0x(text.trim()), 16).ok()
}

fn without_0x(text: &str) -> &str {
    text.strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> Result<(Format, String), String> {
        let profile = parse(text.as_bytes()).map_err(|error| error.to_string())?;
        let mut out = Vec::new();
        profile.write(&mut out).unwrap();
        Ok((profile.format, String::from_utf8(out).unwrap()))
    }

    #[test]
    fn the_shape_tells_the_format() {
        for (format, text) in [
            (Format::Bolt, "B X:0 10 1 0\nB 1a 10 7 2\nF 10 1a 8\n"),
            (Format::Llvm, "1\n10-1a:8\n1\n1a->10:7\n"),
            (Format::Llvm, "1\n10-1a:8\n0\n"),
            (Format::AutoFdo, "1\n10-1a:8\n0\n0\n"),
            (
                Format::AutoFdo,
                "1\n10-1a:8\n1\n12:3\n1\n1a->10:7\n// /bin/app\n\n",
            ),
        ] {
            assert_eq!(rewritten(text), Ok((format, text.into())));
        }
    }

    #[test]
    fn text_may_have_passed_through_an_editor() {
        let text = "\u{feff}1\r\n  0x10 - 1A : 8 \r\n\r\n1\r\n1A->10:7";
        assert_eq!(
            rewritten(text),
            Ok((Format::Llvm, "1\n10-1a:8\n1\n1a->10:7\n".into()))
        );
    }

    #[test]
    fn damage_is_named_with_its_line() {
        assert_eq!(
            rewritten("2\n10-1a:8\n1\n").unwrap_err(),
            "line 3: expected `START-END:COUNT`"
        );
        assert_eq!(
            rewritten("99999999999\n1-2:3").unwrap_err(),
            "it is cut short: expected `START-END:COUNT`"
        );
        assert!(
            rewritten("F 1 2 3\nB 1 2 -3 0")
                .unwrap_err()
                .starts_with("line 2: expected `B FROM")
        );
        assert!(
            rewritten("0\n0\n0\n1\n1-2:3\n0\n0\n")
                .unwrap_err()
                .starts_with("line 4: expected the end")
        );
    }
}
