//! Decompresses the records of `perf record -z`.
//!
//! All the compressed records of a file are pieces of one zstd stream. A piece may end in the
//! middle of a record.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use zstd::stream::raw::{Decoder, Operation};

use super::part::{Part, temporary_file};
use crate::{Error, Result};

/// Data may grow to this many times its compressed size, plus [`EXTRA_BYTES`]. Recordings usually
/// shrink 5 to 50 times, and some hundred times when samples copy mostly empty stacks.
const MAX_RATIO: u64 = 2000;
/// The bytes of output that are allowed however small the input is.
const EXTRA_BYTES: u64 = 16 << 20;
/// The most records that a compressed byte may give, beyond [`EXTRA_RECORDS`]. Each record costs
/// memory in the index, and real ones differ at least in their time.
const MAX_RECORDS_PER_BYTE: u64 = 4;
/// The records that are allowed however small the input is: those of 64 bytes that fill
/// [`EXTRA_BYTES`].
const EXTRA_RECORDS: u64 = EXTRA_BYTES / 64;
const BUFFER_SIZE: usize = 1 << 17;

/// The state of one file's zstd stream, whose output goes to a temporary file.
pub struct Decompressor {
    decoder: Decoder<'static>,
    output: BufWriter<File>,
    buffer: Vec<u8>,
    /// The number of compressed bytes so far.
    consumed: u64,
    /// The number of decompressed bytes so far.
    produced: u64,
}

impl Decompressor {
    pub fn new() -> Result<Self> {
        let decoder = Decoder::new().map_err(Error::io("cannot start zstd"))?;
        Ok(Self {
            decoder,
            output: BufWriter::new(temporary_file()?),
            buffer: vec![0; BUFFER_SIZE],
            consumed: 0,
            produced: 0,
        })
    }

    /// Decompresses the data of the record at `offset`. Returns the length of all output so far.
    pub fn feed(&mut self, mut input: &[u8], offset: u64) -> Result<u64> {
        loop {
            let status = match self.decoder.run_on_buffers(input, &mut self.buffer) {
                Ok(status) => status,
                Err(cause) => {
                    let reason = format!("zstd cannot decompress ({cause}) the record");
                    return Err(Error::malformed(reason, offset));
                }
            };
            input = &input[status.bytes_read..];
            self.consumed += status.bytes_read as u64;
            self.produced += status.bytes_written as u64;
            if self.produced > EXTRA_BYTES + self.consumed * MAX_RATIO {
                let reason = format!(
                    "compressed data grows more than {MAX_RATIO} times, which is the limit, \
                     in the record"
                );
                return Err(Error::malformed(reason, offset));
            }
            self.output
                .write_all(&self.buffer[..status.bytes_written])
                .map_err(write_error)?;
            if input.is_empty() && status.bytes_written < self.buffer.len() {
                return Ok(self.produced);
            }
        }
    }

    /// Returns the most records that the output may hold.
    pub fn max_records(&self) -> usize {
        usize::try_from(EXTRA_RECORDS + self.consumed * MAX_RECORDS_PER_BYTE).unwrap_or(usize::MAX)
    }

    /// Maps the output as a part with this name.
    pub fn finish(self, name: String) -> Result<Part> {
        let file = self
            .output
            .into_inner()
            .map_err(|error| write_error(error.into_error()))?;
        Part::map(&file, Some(name))
    }
}

fn write_error(cause: io::Error) -> Error {
    Error::io("cannot decompress to a temporary file (TMPDIR chooses where)")(cause)
}
