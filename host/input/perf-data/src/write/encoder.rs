//! Appends numbers and strings in either byte order.

use std::io;

use crate::ByteOrder;

/// perf pads the strings in feature sections to a multiple of this many bytes.
pub const STRING_ALIGNMENT: usize = 64;

/// A writer of fields to the end of a buffer. Its methods return it, so that calls can be chained.
pub struct Encoder<'a> {
    pub out: &'a mut Vec<u8>,
    order: ByteOrder,
}

macro_rules! integer_writers {
    ($($name:ident),*) => {$(
        #[inline]
        pub fn $name(&mut self, value: $name) -> &mut Self {
            self.bytes(&match self.order {
                ByteOrder::Little => value.to_le_bytes(),
                ByteOrder::Big => value.to_be_bytes(),
            })
        }
    )*};
}

impl<'a> Encoder<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>, order: ByteOrder) -> Self {
        Self { out, order }
    }

    integer_writers!(u16, u32, i32, u64);

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    /// Appends a word that is only there if `present`.
    #[inline]
    pub fn u64_if(&mut self, present: bool, value: u64) -> &mut Self {
        if present { self.u64(value) } else { self }
    }

    pub fn words(&mut self, words: &[u64]) -> &mut Self {
        for &word in words {
            self.u64(word);
        }
        self
    }

    pub fn zero_words(&mut self, count: usize) -> &mut Self {
        self.padded(&[], 8 * count)
    }

    /// Appends the field that `PERF_SAMPLE_CPU` selects: the CPU or -1, and 32 reserved bits.
    #[inline]
    pub fn cpu(&mut self, cpu: Option<u32>) -> &mut Self {
        self.u32(cpu.unwrap_or(u32::MAX)).u32(0)
    }

    /// Appends the location of a range of bytes in the file.
    pub fn section(&mut self, offset: u64, size: u64) -> &mut Self {
        self.u64(offset).u64(size)
    }

    /// Appends a word of bit fields, given in the little-endian layout.
    pub fn bit_fields(
        &mut self,
        word: u64,
        widths: impl DoubleEndedIterator<Item = u32>,
    ) -> &mut Self {
        // Reversing the order of the fields is its own inverse, once the widths are reversed too.
        self.u64(self.order.bit_fields(word, widths.rev()))
    }

    /// Appends exactly `length` bytes: as many of `bytes` as fit, and then zeros.
    pub fn padded(&mut self, bytes: &[u8], length: usize) -> &mut Self {
        let end = self.out.len() + length;
        self.bytes(bytes);
        self.out.resize(end, 0);
        self
    }

    /// Appends a string of a feature section: a 32-bit length, then the text padded with zeros.
    pub fn counted_string(&mut self, text: &str) -> &mut Self {
        let length = (text.len() + 1).next_multiple_of(STRING_ALIGNMENT);
        self.u32(length as u32).padded(text.as_bytes(), length)
    }

    /// Appends a record whose body `fill` appends. On failure nothing is appended.
    #[inline]
    pub fn record(&mut self, kind: u32, misc: u16, fill: impl FnOnce(&mut Self)) -> io::Result<()> {
        let start = self.out.len();
        self.start_record(kind, misc);
        fill(self);
        self.finish_record(start)
    }

    /// Appends a record's header, whose size [`Self::finish_record`] fills in.
    #[inline]
    pub fn start_record(&mut self, kind: u32, misc: u16) {
        self.u32(kind).u16(misc).u16(0);
    }

    /// Sets the size of the record that begins at `start`. A record that is too long is removed.
    #[inline]
    pub fn finish_record(&mut self, start: usize) -> io::Result<()> {
        /// The offset of the size in a record's header.
        const SIZE_OFFSET: usize = 6;
        let length = self.out.len() - start;
        let Ok(size) = u16::try_from(length) else {
            self.out.truncate(start);
            let message =
                format!("a record of {length} bytes is too long for perf.data, which allows 65535");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        };
        let size = match self.order {
            ByteOrder::Little => size.to_le_bytes(),
            ByteOrder::Big => size.to_be_bytes(),
        };
        let size_at = start + SIZE_OFFSET;
        self.out[size_at..size_at + size.len()].copy_from_slice(&size);
        Ok(())
    }
}
