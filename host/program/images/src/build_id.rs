//! GNU build ids.

use std::fmt;
use std::hash::{Hash, Hasher};

/// Recordings have room for this many bytes of an id, and cut longer ones.
const CAPACITY: usize = 20;

/// A GNU build id. Old recordings pad shorter ids to 20 bytes, so trailing zeros do not count in comparisons.
#[derive(Clone, Copy)]
pub struct BuildId {
    padded: [u8; CAPACITY],
    length: usize,
}

impl BuildId {
    /// `None` if `bytes` is empty or all zero, which is how recordings say "unknown".
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let length = bytes.len().min(CAPACITY);
        let mut padded = [0; CAPACITY];
        padded[..length].copy_from_slice(&bytes[..length]);
        (padded != [0; CAPACITY]).then_some(Self { padded, length })
    }

    /// Reads the form that `Display` writes, in either letter case.
    pub fn from_hex(text: &str) -> Option<Self> {
        let (pairs, []) = text.trim().as_bytes().as_chunks::<2>() else {
            return None;
        };
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|value| value as u8);
        let bytes: Option<Vec<u8>> = pairs
            .iter()
            .map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?))
            .collect();
        Self::new(&bytes?)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.padded[..self.length]
    }

    /// The names under which a cache may hold this id: as it is, without padding (MD5, xxHash), and with it.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let others = [16, 8, CAPACITY].into_iter().filter(|&length| {
            length != self.length && self.padded[length..].iter().all(|&byte| byte == 0)
        });
        std::iter::once(self.length)
            .chain(others)
            .map(|length| Self { length, ..*self }.to_string())
            .collect()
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
        self.as_bytes()
            .iter()
            .try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
