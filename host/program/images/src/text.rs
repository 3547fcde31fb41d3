//! Small readers for the strings and text files of this crate.

use crate::Reason;

/// Longer names are cut, which bounds the work for a string table without terminators.
const NAME_LIMIT: usize = 1 << 16;

/// The zero-terminated string at `offset`; empty if that is out of range.
pub(crate) fn c_string(table: &[u8], offset: usize) -> &[u8] {
    let rest = table.get(offset..).unwrap_or_default();
    let rest = &rest[..rest.len().min(NAME_LIMIT)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

/// The lines that are not blank, whether they end in LF, CRLF or CR, without a byte-order mark or outer spaces.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    text.split(|byte| matches!(byte, b'\n' | b'\r'))
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
}

/// Windows tools save text as UTF-16, in which no line would be understood.
pub(crate) fn reject_wide_text(text: &[u8]) -> Result<(), Reason> {
    match text {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err(Reason::Unusable("is in UTF-16; save it as UTF-8".into()))
        }
        _ => Ok(()),
    }
}

/// Splits off the first word, and the spaces after it.
pub(crate) fn first_word(line: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = line.split_at(
        line.iter()
            .position(u8::is_ascii_whitespace)
            .unwrap_or(line.len()),
    );
    (word, rest.trim_ascii_start())
}

pub(crate) fn hex(word: &[u8]) -> Option<u64> {
    let digits = word
        .strip_prefix(b"0x")
        .or_else(|| word.strip_prefix(b"0X"))
        .unwrap_or(word);
    u64::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
