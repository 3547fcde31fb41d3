//! Decompression of kernel modules and debug sections, with a cap on the result.

use std::io::Read;

use crate::Reason;
use crate::bytes::Bytes;

/// The largest modules, with their debug information, have about 700 MiB.
const LIMIT: usize = 1 << 30;
/// Real files shrink to a tenth or so. The cap makes the refusal of a small file that unpacks without end quick.
const RATIO_LIMIT: usize = 1000;

fn limit(packed: &[u8]) -> usize {
    packed
        .len()
        .saturating_mul(RATIO_LIMIT)
        .clamp(1 << 20, LIMIT)
}

/// Unpacks a gzip, xz or zstd file. Anything else is returned as it is.
pub(crate) fn unpack(file: Bytes) -> Result<Bytes, Reason> {
    let (format, content) = match &*file {
        [0x1f, 0x8b, 8, ..] => ("gzip", gzip(&file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => ("xz", xz(&file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd", zstd(&file)),
        _ => return Ok(file),
    };
    let damaged = || {
        format!(
            "{format} data is damaged, or unpacks to more than {} bytes",
            limit(&file)
        )
    };
    content
        .map(Bytes::new)
        .ok_or_else(|| Reason::Unusable(damaged()))
}

pub(crate) fn zlib(packed: &[u8]) -> Option<Vec<u8>> {
    miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, limit(packed)).ok()
}

pub(crate) fn zstd(packed: &[u8]) -> Option<Vec<u8>> {
    // Linkers that compress in parallel write several frames.
    let (mut rest, mut content) = (packed, Vec::new());
    while !rest.is_empty() {
        read_capped(
            ruzstd::decoding::StreamingDecoder::new(&mut rest).ok()?,
            limit(packed),
            &mut content,
        )?;
    }
    Some(content)
}

pub(crate) fn xz(packed: &[u8]) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    read_capped(
        lzma_rust2::XzReader::new(packed, true),
        limit(packed),
        &mut content,
    )?;
    Some(content)
}

/// RFC 1952: ten fixed bytes, optional fields, a deflate stream, then a checksum and a size.
fn gzip(file: &[u8]) -> Option<Vec<u8>> {
    const HEADER_CHECKSUM: u8 = 2;
    const EXTRA: u8 = 4;
    const NAME: u8 = 8;
    const COMMENT: u8 = 16;
    let (header, mut rest) = file.split_first_chunk::<10>()?;
    let flags = header[3];
    if flags & EXTRA != 0 {
        rest = rest.get(2 + usize::from(u16::from_le_bytes(*rest.first_chunk()?))..)?;
    }
    for _ in 0..(flags & (NAME | COMMENT)).count_ones() {
        rest = &rest[memchr::memchr(0, rest)? + 1..];
    }
    if flags & HEADER_CHECKSUM != 0 {
        rest = rest.get(2..)?;
    }
    let (stream, trailer) = rest.split_last_chunk::<8>()?;
    let content = miniz_oxide::inflate::decompress_to_vec_with_limit(stream, limit(file)).ok()?;
    trailer
        .starts_with(&crc32fast::hash(&content).to_le_bytes())
        .then_some(content)
}

fn read_capped(reader: impl Read, limit: usize, content: &mut Vec<u8>) -> Option<()> {
    reader
        .take((limit + 1 - content.len()) as u64)
        .read_to_end(content)
        .ok()?;
    (content.len() <= limit).then_some(())
}
