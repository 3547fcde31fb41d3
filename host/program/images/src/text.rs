//! Small readers for string tables and for text. A text file becomes text through
//! [`ptframe_text::decode`].

/// Longer names are cut, which bounds the work for a string table without terminators.
const MAX_NAME_LENGTH: usize = 1 << 16;

/// The zero-terminated string at `offset`. It is empty if that is out of range.
pub(crate) fn c_string(table: &[u8], offset: usize) -> &[u8] {
    let rest = table.get(offset..).unwrap_or_default();
    let rest = &rest[..rest.len().min(MAX_NAME_LENGTH)];
    let length = memchr::memchr(0, rest).unwrap_or(rest.len());
    &rest[..length]
}

/// The lines that are not blank, without outer spaces. They may end in LF, CRLF or CR.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
    let mut start = 0;
    let lines = ends.map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line.trim_ascii()
    });
    lines.filter(|line| !line.is_empty())
}

/// Splits a line into its first word and the rest, without the spaces between them.
pub(crate) fn first_word(line: &str) -> (&str, &str) {
    let space = line.as_bytes().iter().position(u8::is_ascii_whitespace);
    let (word, rest) = line.split_at(space.unwrap_or(line.len()));
    (word, rest.trim_ascii_start())
}

/// Parses a hexadecimal number, with or without `0x`.
pub(crate) fn parse_hex(word: &str) -> Option<u64> {
    u64::from_str_radix(strip_hex_prefix(word).unwrap_or(word), 16).ok()
}

/// What follows `0x` or `0X`.
pub(crate) fn strip_hex_prefix(word: &str) -> Option<&str> {
    word.strip_prefix("0x").or_else(|| word.strip_prefix("0X"))
}
