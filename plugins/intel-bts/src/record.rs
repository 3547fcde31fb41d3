//! The 64-bit branch trace record (SDM vol. 3B, "64 Bit Format of the DS Save Area").

pub const SIZE: usize = 24;

/// In the third word.
const PREDICTED: u8 = 1 << 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// 0 where the trace begins.
    pub source: u64,
    /// 0 where the trace ends.
    pub target: u64,
    pub predicted: bool,
}

impl Record {
    #[inline]
    pub fn parse(bytes: &[u8; SIZE]) -> Record {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Record {
            source: word(0),
            target: word(1),
            predicted: bytes[16] & PREDICTED != 0,
        }
    }

    /// The kernel fills the unused end of a page with zeros.
    #[inline]
    pub fn is_padding(&self) -> bool {
        self.source == 0 && self.target == 0
    }
}

/// The whole records in `bytes`, unparsed.
pub fn whole(bytes: &[u8]) -> &[[u8; SIZE]] {
    bytes.as_chunks().0
}

/// The records in `bytes` that are not padding.
#[inline]
pub fn branches(bytes: &[u8]) -> impl DoubleEndedIterator<Item = Record> {
    whole(bytes)
        .iter()
        .map(Record::parse)
        .filter(|record| !record.is_padding())
}
