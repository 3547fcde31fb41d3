//! Rust's two manglings.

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

pub(super) fn demangle_v0(name: &str) -> Option<String> {
    let demangled = name
        .starts_with("_R")
        .then(|| rustc_demangle::try_demangle(name).ok())??;
    let mut text = String::new();
    std::fmt::write(&mut text, format_args!("{demangled:#}"))
        .ok()
        .map(|()| text)
}

/// The older mangling is a C++ path with escapes and a final hash. perf leaves it as it is if it has an escape that
/// perf does not know, such as the braces of a closure, and so does this.
pub(super) fn tidy_legacy(path: &str) -> Option<String> {
    let (mut rest, hash) = path.rsplit_once("::h")?;
    let digits = hash.bytes().try_fold(0u16, |seen, digit| match digit {
        b'0'..=b'9' => Some(seen | 1 << (digit - b'0')),
        b'a'..=b'f' => Some(seen | 1 << (digit - b'a' + 10)),
        _ => None,
    })?;
    if hash.len() != 16 || !(5..=15).contains(&digits.count_ones()) || rest.contains("...") {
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
            // An identifier cannot start with an escape, so the compiler puts an underscore in front.
            '_' if starts_part && rest.starts_with("_$") => {}
            '.' if rest.starts_with("..") => {
                text.push_str("::");
                length = 2;
            }
            '.' => text.push('-'),
            'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | ':' => text.push(next),
            _ => return None,
        }
        (starts_part, rest) = (next == ':', &rest[length..]);
    }
    Some(text)
}
