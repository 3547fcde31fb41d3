//! Decompression of kernel modules and debug sections, with a limit on the result.

use std::io::Read;

use crate::bytes::Bytes;
use crate::missing::Reason;

/// The largest modules, with their debug information, have about 700 MiB.
const MAX_SIZE: usize = 1 << 30;
/// Real files shrink to a tenth or so. With this limit, a small file that unpacks without end is
/// refused quickly.
const MAX_RATIO: usize = 1000;
/// Any file may unpack to this much, whatever the ratio.
const MIN_SIZE_LIMIT: usize = 1 << 20;

/// The most that `compressed` may unpack to.
fn size_limit(compressed: &[u8]) -> usize {
    let by_ratio = compressed.len().saturating_mul(MAX_RATIO);
    by_ratio.clamp(MIN_SIZE_LIMIT, MAX_SIZE)
}

/// Decompresses a gzip, xz or zstd file. Anything else is returned as it is.
pub(crate) fn decompress_file(file: Bytes) -> Result<Bytes, Reason> {
    let (format, content) = match &*file {
        [0x1f, 0x8b, 8, ..] => ("gzip", gzip(&file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => ("xz", xz(&file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd", zstd(&file)),
        _ => return Ok(file),
    };
    let Some(content) = content else {
        let limit = size_limit(&file);
        return Err(Reason::Unusable(format!(
            "{format} data is damaged, or unpacks to more than {limit} bytes"
        )));
    };
    Ok(Bytes::new(content))
}

pub(crate) fn zlib(compressed: &[u8]) -> Option<Vec<u8>> {
    miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(compressed, size_limit(compressed)).ok()
}

pub(crate) fn zstd(compressed: &[u8]) -> Option<Vec<u8>> {
    let mut rest = compressed;
    let mut content = Vec::new();
    // Linkers that compress in parallel write several frames.
    while !rest.is_empty() {
        let frame = ruzstd::decoding::StreamingDecoder::new(&mut rest).ok()?;
        append_within(frame, size_limit(compressed), &mut content)?;
    }
    Some(content)
}

pub(crate) fn xz(compressed: &[u8]) -> Option<Vec<u8>> {
    let reader = lzma_rust2::XzReader::new(compressed, true);
    let mut content = Vec::new();
    append_within(reader, size_limit(compressed), &mut content)?;
    Some(content)
}

/// Reads RFC 1952: ten fixed bytes, optional fields, a deflate stream, a checksum and a size.
fn gzip(file: &[u8]) -> Option<Vec<u8>> {
    const HEADER_CHECKSUM: u8 = 2;
    const EXTRA: u8 = 4;
    const NAME: u8 = 8;
    const COMMENT: u8 = 16;
    let (header, mut rest) = file.split_first_chunk::<10>()?;
    let flags = header[3];
    if flags & EXTRA != 0 {
        let (length, extra) = rest.split_first_chunk()?;
        rest = extra.get(usize::from(u16::from_le_bytes(*length))..)?;
    }
    for string in [NAME, COMMENT] {
        if flags & string != 0 {
            let terminator = memchr::memchr(0, rest)?;
            rest = &rest[terminator + 1..];
        }
    }
    if flags & HEADER_CHECKSUM != 0 {
        rest = rest.get(2..)?;
    }
    let (stream, trailer) = rest.split_last_chunk::<8>()?;
    let limit = size_limit(file);
    let content = miniz_oxide::inflate::decompress_to_vec_with_limit(stream, limit).ok()?;
    let checksum = crc32fast::hash(&content).to_le_bytes();
    trailer.starts_with(&checksum).then_some(content)
}

/// Appends all of `reader` to `content`. It fails if `content` would grow past `limit`.
fn append_within(reader: impl Read, limit: usize, content: &mut Vec<u8>) -> Option<()> {
    let room = limit + 1 - content.len();
    reader.take(room as u64).read_to_end(content).ok()?;
    (content.len() <= limit).then_some(())
}
