//! The records of `perf record -z`. All the compressed records of a file are pieces of one zstd stream, which may
//! be cut in the middle of a record.

use std::io::{BufWriter, Write};

use zstd::stream::raw::{Decoder, Operation};

use super::source::{Part, temporary_file};
use crate::{Error, Result};

/// Data may grow to this many times its compressed size, plus [`ALLOWANCE`]. Recordings usually shrink 5 to 50
/// times, and some hundred times when samples copy mostly empty stacks.
const MAX_RATIO: u64 = 2000;
const ALLOWANCE: u64 = 16 << 20;
/// The most records that a compressed byte may give, beyond those that fit in [`ALLOWANCE`]. Each record costs
/// memory in the index, and real ones differ at least in their time.
const MAX_RECORDS_PER_BYTE: u64 = 4;

pub struct Decompressor {
    decoder: Decoder<'static>,
    spool: BufWriter<std::fs::File>,
    buffer: Vec<u8>,
    consumed: u64,
    produced: u64,
}

impl Decompressor {
    pub fn new() -> Result<Self> {
        let decoder = Decoder::new().map_err(Error::io("cannot start zstd"))?;
        Ok(Self {
            decoder,
            spool: BufWriter::new(temporary_file()?),
            buffer: vec![0; 1 << 17],
            consumed: 0,
            produced: 0,
        })
    }

    /// Decompresses the payload of the record at `offset`. Returns the length of all the output so far.
    pub fn feed(&mut self, mut input: &[u8], offset: u64) -> Result<u64> {
        loop {
            let step = self.decoder.run_on_buffers(input, &mut self.buffer);
            let step = step.map_err(|cause| {
                Error::malformed(
                    format!("zstd cannot decompress ({cause}) the record"),
                    offset,
                )
            })?;
            input = &input[step.bytes_read..];
            self.consumed += step.bytes_read as u64;
            self.produced += step.bytes_written as u64;
            if self.produced > ALLOWANCE + self.consumed * MAX_RATIO {
                let reason = format!(
                    "compressed data grows more than {MAX_RATIO} times, which is the limit, in the record"
                );
                return Err(Error::malformed(reason, offset));
            }
            self.spool
                .write_all(&self.buffer[..step.bytes_written])
                .map_err(spool_error)?;
            if input.is_empty() && step.bytes_written < self.buffer.len() {
                return Ok(self.produced);
            }
        }
    }

    /// The most records that the output may hold.
    pub fn record_limit(&self) -> usize {
        usize::try_from(ALLOWANCE / 64 + self.consumed * MAX_RECORDS_PER_BYTE).unwrap_or(usize::MAX)
    }

    pub fn finish(self, name: String) -> Result<Part> {
        Part::map(
            &self
                .spool
                .into_inner()
                .map_err(|error| spool_error(error.into_error()))?,
            Some(name),
        )
    }
}

fn spool_error(cause: std::io::Error) -> Error {
    Error::io("cannot decompress to a temporary file (TMPDIR chooses where)")(cause)
}
