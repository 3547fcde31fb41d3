//! Builds a sample record field by field.

use std::io;

use super::encoder::Encoder;
use crate::{ByteOrder, kind};

/// A reusable buffer in which the caller assembles one sample record at a time.
///
/// It serves to change a recorded sample, whose other fields must be copied as they are. A new
/// sample is easier to write with a [`crate::SampleEncoder`].
#[derive(Clone, Debug)]
pub struct SampleBuilder {
    order: ByteOrder,
    record: Vec<u8>,
}

impl SampleBuilder {
    /// Makes a builder that writes numbers in this byte order.
    pub fn new(order: ByteOrder) -> Self {
        Self {
            order,
            record: Vec::new(),
        }
    }

    /// Returns the byte order in which numbers are written.
    pub fn byte_order(&self) -> ByteOrder {
        self.order
    }

    /// Discards the previous sample, and starts one whose header has this `misc`.
    pub fn start(&mut self, misc: u16) {
        self.record.clear();
        self.encoder().start_record(kind::SAMPLE, misc);
    }

    /// Appends a 64-bit word.
    pub fn u64(&mut self, word: u64) {
        self.encoder().u64(word);
    }

    /// Appends bytes that are already in the right byte order.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.encoder().bytes(bytes);
    }

    /// Returns the record that [`Self::start`] began, for [`crate::Writer::write_encoded`].
    pub fn finish(&mut self) -> io::Result<&[u8]> {
        if self.encoder().finish_record(0).is_err() {
            return Err(io::Error::other(
                "a sample would be longer than the 65535 bytes that perf.data allows",
            ));
        }
        Ok(&self.record)
    }

    fn encoder(&mut self) -> Encoder<'_> {
        Encoder::new(&mut self.record, self.order)
    }
}
