//! Bytes that remember where their numbers are, so that they can be written in either byte order.

/// The body of a record or of a feature section.
///
/// ```
/// let body = ptframe_testkit::recording::Fields::new().u16(0x1234).text("hi").align(8);
/// assert_eq!(body.to_bytes(true), b"\x12\x34hi\0\0\0\0");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Fields {
    little: Vec<u8>,
    big: Vec<u8>,
}

impl Fields {
    /// An empty body.
    pub fn new() -> Fields {
        Fields::default()
    }

    /// Appends a byte.
    pub fn u8(self, value: u8) -> Fields {
        self.bytes(&[value])
    }

    /// Appends a 16-bit number.
    pub fn u16(self, value: u16) -> Fields {
        self.either(&value.to_le_bytes(), &value.to_be_bytes())
    }

    /// Appends a 32-bit number.
    pub fn u32(self, value: u32) -> Fields {
        self.either(&value.to_le_bytes(), &value.to_be_bytes())
    }

    /// Appends a 64-bit number.
    pub fn u64(self, value: u64) -> Fields {
        self.either(&value.to_le_bytes(), &value.to_be_bytes())
    }

    /// Appends 64-bit numbers.
    pub fn words(self, values: &[u64]) -> Fields {
        values.iter().fold(self, |fields, &value| fields.u64(value))
    }

    /// Appends bytes that no byte order changes.
    pub fn bytes(self, bytes: &[u8]) -> Fields {
        self.either(bytes, bytes)
    }

    /// Appends text and a terminating zero.
    pub fn text(self, text: &str) -> Fields {
        self.bytes(text.as_bytes()).u8(0)
    }

    /// Appends another body.
    pub fn append(self, other: Fields) -> Fields {
        self.either(&other.little, &other.big)
    }

    /// Appends zeros up to a multiple of `unit` bytes.
    pub fn align(self, unit: usize) -> Fields {
        let length = self.len().next_multiple_of(unit);
        self.resize(length)
    }

    /// Cuts the body, or fills it with zeros, to `length` bytes.
    pub fn resize(mut self, length: usize) -> Fields {
        self.little.resize(length, 0);
        self.big.resize(length, 0);
        self
    }

    /// The length in bytes.
    pub fn len(&self) -> usize {
        self.little.len()
    }

    /// Whether nothing was appended.
    pub fn is_empty(&self) -> bool {
        self.little.is_empty()
    }

    /// The bytes, in the given order.
    pub fn to_bytes(&self, big_endian: bool) -> &[u8] {
        if big_endian { &self.big } else { &self.little }
    }

    /// Appends a word of C bit fields, as (value, width). Big-endian compilers fill it from the top.
    pub(super) fn bit_fields(self, fields: impl IntoIterator<Item = (u64, u32)>) -> Fields {
        let (mut little, mut big, mut used) = (0u64, 0u64, 0);
        for (value, width) in fields {
            little |= value << used;
            used += width;
            big |= value << (64 - used);
        }
        self.either(&little.to_le_bytes(), &big.to_be_bytes())
    }

    /// Appends a string as feature sections hold it: a length, then padded text.
    pub(super) fn counted_text(self, text: &str) -> Fields {
        let padded = Fields::new().text(text).align(64);
        self.u32(padded.len() as u32).append(padded)
    }

    pub(super) fn either(mut self, little: &[u8], big: &[u8]) -> Fields {
        self.little.extend_from_slice(little);
        self.big.extend_from_slice(big);
        self
    }
}
