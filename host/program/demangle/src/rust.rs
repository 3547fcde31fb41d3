//! Rust's two manglings.

use std::fmt::Write;

/// The length of the hash that ends a name in the older mangling.
const HASH_DIGITS: usize = 16;
/// The escapes of the older mangling that perf knows.
const ESCAPES: [(&str, char); 13] = [
    ("$C$", ','),
    ("$SP$", '@'),
    ("$BP$", '*'),
    ("$RF$", '&'),
    ("$LT$", '<'),
    ("$GT$", '>'),
    ("$LP$", '('),
    ("$RP$", ')'),
    ("$u20$", ' '),
    ("$u27$", '\''),
    ("$u5b$", '['),
    ("$u5d$", ']'),
    ("$u7e$", '~'),
];

/// Demangles a name in the newer mangling, which starts with `_R`.
pub(crate) fn demangle_v0(name: &str) -> Option<String> {
    if !name.starts_with("_R") {
        return None;
    }
    without_hashes(name)
}

/// Demangles a name in the older mangling, with all its escapes. Only its hash tells it from C++.
pub(crate) fn demangle_legacy(name: &str) -> Option<String> {
    let has_hash = name.match_indices("17h").any(|(at, _)| {
        let rest = &name.as_bytes()[at + 3..];
        rest.get(HASH_DIGITS) == Some(&b'E')
            && rest[..HASH_DIGITS].iter().all(u8::is_ascii_hexdigit)
    });
    if !name.starts_with("_ZN") || !has_hash {
        return None;
    }
    without_hashes(name)
}

fn without_hashes(name: &str) -> Option<String> {
    let demangled = rustc_demangle::try_demangle(name).ok()?;
    let mut text = String::new();
    write!(text, "{demangled:#}").ok()?;
    Some(text)
}

/// Finishes a name in the older mangling, which demangles as a C++ path with escapes and a final
/// hash. Returns `None` if `path` is no such name.
///
/// perf leaves the path as it is if it has an escape that perf does not know, such as the braces of
/// a closure, and so does this.
pub(crate) fn unescape_legacy(path: &str) -> Option<String> {
    let (mut rest, hash) = path.rsplit_once("::h")?;
    if !is_legacy_hash(hash) || rest.contains("...") {
        return None;
    }
    let mut text = String::new();
    let mut starts_part = true;
    while let Some(next) = rest.chars().next() {
        let mut length = 1;
        match next {
            '$' => {
                let (escape, meaning) = ESCAPES
                    .iter()
                    .find(|(escape, _)| rest.starts_with(escape))?;
                text.push(*meaning);
                length = escape.len();
            }
            // An identifier cannot start with an escape, so the compiler puts `_` in front.
            '_' if starts_part && rest.starts_with("_$") => {}
            '.' if rest.starts_with("..") => {
                text.push_str("::");
                length = 2;
            }
            '.' => text.push('-'),
            'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | ':' => text.push(next),
            _ => return None,
        }
        starts_part = next == ':';
        rest = &rest[length..];
    }
    Some(text)
}

/// perf takes 16 hexadecimal digits for a hash if they look random: 5 to 15 different ones occur.
fn is_legacy_hash(text: &str) -> bool {
    let mut seen = 0u16;
    for digit in text.bytes() {
        let value = match digit {
            b'0'..=b'9' => digit - b'0',
            b'a'..=b'f' => digit - b'a' + 10,
            _ => return false,
        };
        seen |= 1 << value;
    }
    text.len() == HASH_DIGITS && (5..=15).contains(&seen.count_ones())
}
