//! The brackets in a name: template arguments, parameters and the like.

use std::ops::Range;

/// The operators whose signs look like brackets, the longest first.
const OPERATORS: [&str; 13] = [
    "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">",
];

/// The outermost pairs of brackets in `text`, each with its brackets.
pub(super) fn outermost(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut pairs = Vec::new();
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        if bytes[..at].ends_with(b"operator")
            && let Some(sign) = OPERATORS.iter().find(|sign| text[at..].starts_with(**sign))
        {
            at += sign.len();
            continue;
        }
        match byte {
            b'<' => open.push((at, b'>')),
            b'(' => open.push((at, b')')),
            b'[' => open.push((at, b']')),
            b'{' => open.push((at, b'}')),
            b'>' if bytes[..at].ends_with(b"-") => {}
            _ => {
                if let Some((start, _)) = open.pop_if(|(_, closer)| *closer == byte)
                    && open.is_empty()
                {
                    pairs.push(start..at + 1);
                }
            }
        }
        at += 1;
    }
    pairs
}

/// The characters of `text` that are outside all brackets, with their positions.
pub(super) fn outside(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut pairs = outermost(text).into_iter().peekable();
    text.char_indices().filter(move |(at, _)| {
        pairs.next_if(|pair| pair.end <= *at);
        !pairs.peek().is_some_and(|pair| pair.contains(at))
    })
}

/// What is between a pair of brackets.
pub(super) fn inside(pair: &Range<usize>) -> Range<usize> {
    pair.start + 1..pair.end - 1
}
