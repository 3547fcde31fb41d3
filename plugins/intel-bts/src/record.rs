//! The 64-bit branch trace record (SDM vol. 3B, "64 Bit Format of the DS Save Area").

/// The size of a record in bytes. It has three words: the source, the target and the flags.
pub const SIZE: usize = 24;

/// The offset of the flags' lowest byte in a record.
const FLAGS_OFFSET: usize = 16;
const PREDICTED: u8 = 1 << 4;

/// One taken branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// The address of the branch, or 0 where the trace begins.
    pub source: u64,
    /// The address that it went to, or 0 where the trace ends.
    pub target: u64,
    pub predicted: bool,
}

impl Record {
    /// Reads a record from its bytes.
    #[inline]
    pub fn parse(bytes: &[u8; SIZE]) -> Record {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Record {
            source: word(0),
            target: word(1),
            predicted: bytes[FLAGS_OFFSET] & PREDICTED != 0,
        }
    }

    /// Whether this is no branch, but the zeros with which the kernel fills the end of a page.
    #[inline]
    pub fn is_padding(&self) -> bool {
        self.source == 0 && self.target == 0
    }
}

/// The whole records in `bytes`, unparsed.
pub fn whole(bytes: &[u8]) -> &[[u8; SIZE]] {
    bytes.as_chunks().0
}

/// The length of the incomplete record with which `bytes` ends, if there is one. Zeros are padding,
/// and do not count as a record.
pub fn truncated_length(bytes: &[u8]) -> Option<usize> {
    let (_, rest) = bytes.as_chunks::<SIZE>();
    let is_padding = rest.iter().all(|&byte| byte == 0);
    (!is_padding).then_some(rest.len())
}

/// The records in `bytes` that are not padding.
#[inline]
pub fn branches(bytes: &[u8]) -> impl DoubleEndedIterator<Item = Record> {
    whole(bytes)
        .iter()
        .map(Record::parse)
        .filter(|record| !record.is_padding())
}
