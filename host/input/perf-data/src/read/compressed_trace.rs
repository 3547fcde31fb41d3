//! Decompresses the trace of `simpleperf record -z`. perf itself never compresses trace.
//!
//! The data after each AUXTRACE record is zstd frames of its own, apart from the stream that holds
//! the other records. The record has the compressed size, and the trace's own offset. The source is
//! `ReadAuxDataFromDecompressor` in simpleperf's `record_file_reader.cpp`.

use std::ops::Range;

use rustc_hash::FxHashMap;
use zstd::zstd_safe::find_frame_compressed_size;

use super::aux_data::AuxBuffer;
use super::decompress::Decompressor;
use super::part::Part;
use super::perf_data::PerfData;
use super::scan::RecordRef;
use crate::{Error, Result};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// All trace that was compressed.
pub(super) struct DecompressedTrace {
    part: Part,
    /// Where the trace of each AUXTRACE record is in `part`.
    ranges: FxHashMap<RecordRef, Range<usize>>,
}

impl DecompressedTrace {
    /// Returns the trace of an AUXTRACE record, if that was compressed.
    pub fn of(&self, record: RecordRef) -> Option<&[u8]> {
        let range = self.ranges.get(&record)?;
        Some(&self.part.bytes()[range.clone()])
    }
}

impl PerfData {
    /// Returns `None` if no trace is compressed.
    pub(super) fn decompress_trace(&self) -> Result<Option<DecompressedTrace>> {
        // A file that is cut short has no features to tell its recorder by.
        if !self.features.is_simpleperf() && self.compressed.is_empty() {
            return Ok(None);
        }
        let mut buffers = self.aux_buffers();
        buffers.retain(|buffer| buffer.sample.is_none() && buffer.data.starts_with(&ZSTD_MAGIC));
        if buffers.is_empty() {
            return Ok(None);
        }
        let mut decompressor = Decompressor::new()?;
        let mut ranges = FxHashMap::default();
        let mut start = 0;
        for buffer in &buffers {
            let end = decompress_buffer(&mut decompressor, buffer)?;
            ranges.insert(buffer.record, start..end);
            start = end;
        }
        let part = decompressor.finish("the decompressed trace".into())?;
        Ok(Some(DecompressedTrace { part, ranges }))
    }
}

/// Returns the length of all output so far.
fn decompress_buffer(decompressor: &mut Decompressor, buffer: &AuxBuffer<'_>) -> Result<usize> {
    let offset = buffer.record.offset();
    let mut rest = buffer.data;
    loop {
        let frame_size = match find_frame_compressed_size(rest) {
            Ok(size) => size,
            Err(_) if buffer.cut => rest.len(),
            Err(_) => {
                let reason = "zstd cannot decompress the trace after the record";
                return Err(Error::malformed(reason, offset));
            }
        };
        let (frame, after) = rest.split_at(frame_size);
        let length = decompressor.feed(frame, offset)?;
        let only_padding_is_left = after.iter().all(|&byte| byte == 0);
        if only_padding_is_left {
            return Ok(length as usize);
        }
        rest = after;
    }
}
