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
