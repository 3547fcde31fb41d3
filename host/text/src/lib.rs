//! The two places where bytes meet text: reading a text file, and printing a string that came from
//! a recording.

use std::borrow::Cow;

/// `write!` for a `Vec<u8>`, which cannot fail.
#[macro_export]
macro_rules! append {
    ($out:expr, $($format:tt)*) => {{
        _ = std::io::Write::write_fmt(&mut *$out, format_args!($($format)*));
    }};
}

/// The text of a file. Every text file that ptframe reads goes through here.
///
/// A file is UTF-8, unless its byte-order mark says UTF-16. The mark is dropped, and a malformed
/// sequence becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _was_malformed) = encoding_rs::UTF_8.decode(bytes);
    text
}

/// The longest start of `text` that has at most `max_bytes`.
pub fn head(text: &str, max_bytes: usize) -> &str {
    let mut ends = (0..=max_bytes.min(text.len())).rev();
    ends.find_map(|end| text.get(..end)).unwrap_or_default()
}

/// The longest end of `text` that has at most `max_bytes`.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    let mut starts = text.len().saturating_sub(max_bytes)..text.len();
    starts
        .find_map(|start| text.get(start..))
        .unwrap_or_default()
}

/// Appends text from a recording so that it can neither drive a terminal nor start a line.
///
/// Control characters other than tab become `\xNN`, as do bytes that are not UTF-8 and that a
/// terminal could take for a control.
pub fn escape(out: &mut Vec<u8>, text: &[u8]) {
    if text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        out.extend_from_slice(text);
        return;
    }
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() && character != '\t' {
                append!(out, "\\x{:02x}", u32::from(character));
            } else {
                append!(out, "{character}");
            }
        }
        for &byte in chunk.invalid() {
            if byte < 0xa0 {
                append!(out, "\\x{byte:02x}");
            } else {
                out.push(byte);
            }
        }
    }
}

/// [`escape`] for a string.
pub fn escaped(text: &str) -> String {
    let mut out = Vec::new();
    escape(&mut out, text.as_bytes());
    String::from_utf8_lossy(&out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding_and_is_dropped() {
        assert_eq!(decode("é=1".as_bytes()), "é=1");
        assert_eq!(decode("\u{feff}é=1".as_bytes()), "é=1");
        assert_eq!(decode(b"\xff\xfe\xe9\0=\x001\0"), "é=1");
        assert_eq!(decode(b"\xfe\xff\0\xe9\0=\x001"), "é=1");
    }

    #[test]
    fn a_latin_1_comment_does_not_spoil_the_other_lines() {
        assert_eq!(decode(b"# caf\xe9\nkey=1"), "# caf\u{fffd}\nkey=1");
    }

    #[test]
    fn a_cut_splits_no_character() {
        assert_eq!(
            [0, 1, 2, 3, 9].map(|bytes| head("aéb", bytes)),
            ["", "a", "a", "aé", "aéb"]
        );
        assert_eq!(
            [0, 1, 2, 3, 9].map(|bytes| tail("aéb", bytes)),
            ["", "b", "b", "éb", "aéb"]
        );
    }

    #[test]
    fn controls_are_escaped() {
        assert_eq!(
            escaped("é\x1b[2J\n\u{9b}\x7f\t"),
            "é\\x1b[2J\\x0a\\x9b\\x7f\t"
        );
        let mut out = Vec::new();
        escape(&mut out, b"\x9b2J");
        assert_eq!(out, br"\x9b2J");
    }
}
