//! GNU build ids.

use std::fmt;
use std::hash::{Hash, Hasher};

/// Recordings have room for this many bytes of an id, and cut longer ones.
const MAX_LENGTH: usize = 20;
const MD5_LENGTH: usize = 16;
const XXHASH_LENGTH: usize = 8;

/// A GNU build id. Old recordings pad shorter ids to 20 bytes, so trailing zeros do not count in
/// comparisons.
#[derive(Clone, Copy)]
pub struct BuildId {
    padded: [u8; MAX_LENGTH],
    length: usize,
}

impl BuildId {
    /// The id with these bytes. It is `None` if they are empty or all zero, which is how recordings
    /// say "unknown".
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let length = bytes.len().min(MAX_LENGTH);
        let mut padded = [0; MAX_LENGTH];
        padded[..length].copy_from_slice(&bytes[..length]);
        (padded != [0; MAX_LENGTH]).then_some(Self { padded, length })
    }

    /// Reads the form that `Display` writes, in either letter case.
    pub fn from_hex(text: &str) -> Option<Self> {
        let (pairs, []) = text.trim().as_bytes().as_chunks::<2>() else {
            return None;
        };
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|value| value as u8);
        let mut bytes = Vec::new();
        for &[high, low] in pairs {
            bytes.push(digit(high)? << 4 | digit(low)?);
        }
        Self::new(&bytes)
    }

    /// The bytes, with any padding that they were given with.
    pub fn as_bytes(&self) -> &[u8] {
        &self.padded[..self.length]
    }

    /// The names under which a cache may hold this id: as it is, without padding, and with it.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let mut spellings = vec![self.to_string()];
        for length in [MD5_LENGTH, XXHASH_LENGTH, MAX_LENGTH] {
            let rest_is_padding = self.padded[length..].iter().all(|&byte| byte == 0);
            if length != self.length && rest_is_padding {
                spellings.push(Self { length, ..*self }.to_string());
            }
        }
        spellings
    }
}

impl PartialEq for BuildId {
    fn eq(&self, other: &Self) -> bool {
        self.padded == other.padded
    }
}

impl Eq for BuildId {}

impl Hash for BuildId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.padded.hash(state);
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for byte in self.as_bytes() {
            write!(formatter, "{byte:02x}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
