//! Bounds-checked reading in either byte order.

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    #[default]
    Little,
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

    #[inline]
    pub fn u64(self, bytes: [u8; 8]) -> u64 {
        match self {
            Self::Little => u64::from_le_bytes(bytes),
            Self::Big => u64::from_be_bytes(bytes),
        }
    }

    /// Gives a word of C bit fields the little-endian layout. Big-endian compilers fill a word from its top bit.
    pub(crate) fn bit_fields(self, word: u64, widths: impl IntoIterator<Item = u32>) -> u64 {
        if self == Self::Little {
            return word;
        }
        let (mut result, mut used) = (0, 0);
        for width in widths {
            result |= (word << used >> (64 - width)) << used;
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
    /// Ignores a last word that is not whole.
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self {
            words: bytes.as_chunks().0,
            order,
        }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn get(&self, index: usize) -> Option<u64> {
        self.words.get(index).map(|word| self.order.u64(*word))
    }

    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + Clone + use<'a> {
        let order = self.order;
        self.words.iter().map(move |word| order.u64(*word))
    }

    pub fn to_vec(&self) -> Vec<u64> {
        self.iter().collect()
    }

    /// The words in rows of `N`.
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

/// Reads one structure from its front. Running out of bytes is an error that names the structure.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    pub order: ByteOrder,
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

    #[cold]
    pub fn error(&self, problem: &str) -> Error {
        Error::malformed(format!("{problem} in the {}", self.what), self.offset)
    }

    #[cold]
    fn too_short(&self) -> Error {
        self.error("a field runs past the end")
    }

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

    /// A cursor over the next `count` bytes, which this one skips.
    pub fn take(&mut self, count: u64) -> Result<Self> {
        Ok(Self {
            rest: self.bytes(count)?,
            ..*self
        })
    }

    /// A cursor over the last `count` bytes, which this one no longer covers.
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

    /// A word that is only there if `present`.
    #[inline]
    pub fn u64_if(&mut self, present: bool) -> Result<Option<u64>> {
        present.then(|| self.u64()).transpose()
    }

    /// A string that ends with a zero byte, which is skipped.
    pub fn c_string(&mut self) -> Result<&'a [u8]> {
        let text = until_nul(self.rest);
        self.bytes(text.len() as u64 + 1)?;
        Ok(text)
    }

    /// A feature's string: a length, then text padded with zeros.
    pub fn counted_string(&mut self) -> Result<String> {
        let length = self.u32()?;
        Ok(lossy(until_nul(self.bytes(length.into())?)))
    }

    /// A 32-bit count, then the items. The list grows only as items are read, so a false count allocates nothing.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.u32()? {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
