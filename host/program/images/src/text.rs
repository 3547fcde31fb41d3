//! Small readers for the strings and text files of this crate.

use std::borrow::Cow;

use crate::bytes::Bytes;

/// Longer names are cut, which bounds the work for a string table without terminators.
const NAME_LIMIT: usize = 1 << 16;

/// The zero-terminated string at `offset`; empty if that is out of range.
pub(crate) fn c_string(table: &[u8], offset: usize) -> &[u8] {
    let rest = table.get(offset..).unwrap_or_default();
    let rest = &rest[..rest.len().min(NAME_LIMIT)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

/// The lines that are not blank, whether they end in LF, CRLF or CR, without outer spaces.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| matches!(byte, b'\n' | b'\r'))
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
}

/// The text of `file`, in UTF-8. It shares the file's bytes if it can.
pub(crate) fn decode(file: &Bytes) -> Bytes {
    match ptframe_text::decode(file) {
        Cow::Borrowed(text) => file
            .slice((file.len() - text.len()) as u64, text.len() as u64)
            .unwrap_or_default(),
        Cow::Owned(text) => Bytes::new(text),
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
