//! Helpers for raw data and for the text that is made from it.

/// The byte order of the traced kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The least significant byte comes first.
    Little,
    /// The most significant byte comes first.
    Big,
}

/// Returns the bytes before the first zero, or all of them if there is none.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    let length = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    &bytes[..length]
}

/// Reads an unsigned integer of 1, 2, 4 or 8 bytes. Returns `None` for any other length.
pub fn read_integer(bytes: &[u8], order: ByteOrder) -> Option<u64> {
    if !matches!(bytes.len(), 1 | 2 | 4 | 8) {
        return None;
    }
    let shift_in = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    Some(match order {
        ByteOrder::Little => bytes.iter().rev().fold(0, shift_in),
        ByteOrder::Big => bytes.iter().fold(0, shift_in),
    })
}

/// Appends a separator, unless nothing comes before it.
pub fn append_separator(out: &mut Vec<u8>, separator: u8) {
    if !out.is_empty() {
        out.push(separator);
    }
}
