//! Bytes that are built in both byte orders at once, so that a file can be written in either.

/// perf pads a name in a feature section to a multiple of this many bytes.
pub(super) const NAME_ALIGN: usize = 64;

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
    /// Makes an empty body.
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

    /// Appends bytes that are the same in both byte orders.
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

    /// Returns the length in bytes.
    pub fn len(&self) -> usize {
        self.little.len()
    }

    /// Returns whether the body has no bytes.
    pub fn is_empty(&self) -> bool {
        self.little.is_empty()
    }

    /// Returns the bytes, in the given byte order.
    pub fn to_bytes(&self, big_endian: bool) -> &[u8] {
        if big_endian { &self.big } else { &self.little }
    }

    /// Appends a 64-bit word of C bit fields, each given as its value and its width. A big-endian
    /// compiler fills such a word from the top.
    pub(super) fn bit_fields(self, fields: impl IntoIterator<Item = (u64, u32)>) -> Fields {
        let mut little = 0u64;
        let mut big = 0u64;
        let mut used = 0;
        for (value, width) in fields {
            little |= value << used;
            used += width;
            big |= value << (64 - used);
        }
        self.either(&little.to_le_bytes(), &big.to_be_bytes())
    }

    /// Appends a string as feature sections hold it: a length, then padded text.
    pub(super) fn counted_text(self, text: &str) -> Fields {
        let padded = Fields::new().text(text).align(NAME_ALIGN);
        self.u32(padded.len() as u32).append(padded)
    }

    /// Appends different bytes for each byte order. Both must have the same length.
    pub(super) fn either(mut self, little: &[u8], big: &[u8]) -> Fields {
        self.little.extend_from_slice(little);
        self.big.extend_from_slice(big);
        self
    }
}
