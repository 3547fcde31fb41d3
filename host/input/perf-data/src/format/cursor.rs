//! Bounds-checked reading in either byte order.

use crate::{Error, Result};

/// The byte order of a recording, which is that of the machine that made it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// The least significant byte comes first.
    #[default]
    Little,
    /// The most significant byte comes first.
    Big,
}

impl ByteOrder {
    /// Reads a 32-bit number in this byte order.
    #[inline]
    pub fn u32(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::Little => u32::from_le_bytes(bytes),
            Self::Big => u32::from_be_bytes(bytes),
        }
    }

    /// Reads a 64-bit number in this byte order.
    #[inline]
    pub fn u64(self, bytes: [u8; 8]) -> u64 {
        match self {
            Self::Little => u64::from_le_bytes(bytes),
            Self::Big => u64::from_be_bytes(bytes),
        }
    }

    /// Converts a word of C bit fields with these widths to the little-endian layout.
    ///
    /// A big-endian compiler puts the first field in the top bits of the word.
    pub(crate) fn bit_fields(self, word: u64, widths: impl IntoIterator<Item = u32>) -> u64 {
        if self == Self::Little {
            return word;
        }
        let mut result = 0;
        let mut used = 0;
        for width in widths {
            let field = word << used >> (64 - width);
            result |= field << used;
            used += width;
        }
        result
    }
}

/// An array of 64-bit words, borrowed from a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    pub(crate) order: ByteOrder,
}

impl<'a> Words<'a> {
    /// Views bytes as words. An incomplete last word is ignored.
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self {
            words: bytes.as_chunks().0,
            order,
        }
    }

    /// Returns the number of words.
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Returns the word at `index`, or `None` past the end.
    pub fn get(&self, index: usize) -> Option<u64> {
        self.words.get(index).map(|word| self.order.u64(*word))
    }

    /// Returns the words, converted from the recording's byte order.
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + Clone + use<'a> {
        let order = self.order;
        self.words.iter().map(move |word| order.u64(*word))
    }

    /// Copies the words out of the recording.
    pub fn to_vec(&self) -> Vec<u64> {
        self.iter().collect()
    }

    /// Returns the words in rows of `N`. An incomplete last row is ignored.
    pub(crate) fn rows<const N: usize>(
        &self,
    ) -> impl DoubleEndedIterator<Item = [u64; N]> + ExactSizeIterator + Clone + use<'a, N> {
        let order = self.order;
        self.words
            .as_chunks::<N>()
            .0
            .iter()
            .map(move |row| row.map(|word| order.u64(word)))
    }
}

/// A reader for the fields of one structure, from front to back.
///
/// Running out of bytes is an error that names the structure and its offset.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    pub order: ByteOrder,
    /// The name that errors give to the structure.
    what: &'static str,
    /// Where the structure starts in its file.
    offset: u64,
}

macro_rules! integer_readers {
    ($($name:ident),*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Result<$name> {
            let bytes = self.array()?;
            Ok(match self.order {
                ByteOrder::Little => $name::from_le_bytes(bytes),
                ByteOrder::Big => $name::from_be_bytes(bytes),
            })
        }
    )*};
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], order: ByteOrder, what: &'static str, offset: u64) -> Self {
        Self {
            rest: bytes,
            order,
            what,
            offset,
        }
    }

    integer_readers!(u8, u16, u32, i32, u64);

    /// Makes an error that says which structure has the problem.
    #[cold]
    pub fn error(&self, problem: &str) -> Error {
        Error::malformed(format!("{problem} in the {}", self.what), self.offset)
    }

    #[cold]
    fn too_short(&self) -> Error {
        self.error("a field runs past the end")
    }

    /// Returns the bytes that have not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self
            .rest
            .split_first_chunk()
            .ok_or_else(|| self.too_short())?;
        self.rest = rest;
        Ok(*array)
    }

    #[inline]
    pub fn bytes(&mut self, count: u64) -> Result<&'a [u8]> {
        let split = usize::try_from(count)
            .ok()
            .and_then(|count| self.rest.split_at_checked(count));
        let (bytes, rest) = split.ok_or_else(|| self.too_short())?;
        self.rest = rest;
        Ok(bytes)
    }

    /// Splits off the next `count` bytes as a cursor of their own.
    pub fn take(&mut self, count: u64) -> Result<Self> {
        Ok(Self {
            rest: self.bytes(count)?,
            ..*self
        })
    }

    /// Splits off the last `count` bytes as a cursor of their own.
    #[inline]
    pub fn take_last(&mut self, count: usize) -> Result<Self> {
        let front = self
            .rest
            .len()
            .checked_sub(count)
            .ok_or_else(|| self.too_short())?;
        let (rest, last) = self.rest.split_at(front);
        self.rest = rest;
        Ok(Self {
            rest: last,
            ..*self
        })
    }

    #[inline]
    pub fn words(&mut self, count: u64) -> Result<Words<'a>> {
        Ok(Words::new(self.bytes(count.saturating_mul(8))?, self.order))
    }

    pub fn rest_as_words(&self) -> Words<'a> {
        Words::new(self.rest, self.order)
    }

    /// Reads a word that is only there if `present`.
    #[inline]
    pub fn u64_if(&mut self, present: bool) -> Result<Option<u64>> {
        present.then(|| self.u64()).transpose()
    }

    /// Reads a string, and skips the zero byte that ends it.
    pub fn c_string(&mut self) -> Result<&'a [u8]> {
        let text = until_nul(self.rest);
        self.bytes(text.len() as u64 + 1)?;
        Ok(text)
    }

    /// Reads a string of a feature section: a 32-bit length, then text that is padded with zeros.
    pub fn counted_string(&mut self) -> Result<String> {
        let length = self.u32()?;
        Ok(lossy(until_nul(self.bytes(length.into())?)))
    }

    /// Reads a 32-bit count, and then as many items.
    ///
    /// The list grows only as items are read, so a false count allocates nothing.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.u32()? {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

/// Returns the bytes before the first zero, or all of them if there is none.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// Converts a string from a recording, with U+FFFD in place of what is not UTF-8.
pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
