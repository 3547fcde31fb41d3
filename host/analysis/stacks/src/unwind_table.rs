//! Where an ELF file's functions lie, by its `.eh_frame`, which stripping leaves in place.

use object::{Object, ObjectSection, ObjectSegment};
use std::ops::Range;

/// The start of an `.eh_frame_hdr` as linkers write it: version 1, and 32-bit relative fields.
const USUAL_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

/// In file offsets. It is empty for what is no ELF file.
#[derive(Default)]
pub(crate) struct UnwindTable {
    functions: Vec<Range<u64>>,
    /// Where a process starts.
    pub entry: Option<u64>,
}

impl UnwindTable {
    pub fn read(bytes: &[u8]) -> UnwindTable {
        let Ok(file) = object::File::parse(bytes) else {
            return UnwindTable::default();
        };
        let segments: Vec<_> = file
            .segments()
            .take(64)
            .map(|part| (part.address(), part.file_range()))
            .collect();
        let offset_of = |address: u64| {
            segments.iter().find_map(|&(start, (offset, size))| {
                offset.checked_add(address.checked_sub(start).filter(|&inside| inside < size)?)
            })
        };
        let word =
            |bytes: &[u8], at: usize| Some(i32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let header = file
            .section_by_name(".eh_frame_hdr")
            .and_then(|part| Some((part.address(), part.data().ok()?)));
        let (base, rows) = header
            .filter(|(_, data)| data.starts_with(&USUAL_HEADER))
            .map_or((0, &[][..]), |(base, data)| {
                (base, data.get(12..).unwrap_or_default())
            });
        let function = |row: &[u8]| {
            let start = base.wrapping_add_signed(word(row, 0)?.into());
            // A description has its length and its parent, and then the code's start and size.
            let fields = base
                .wrapping_add_signed(word(row, 4)?.into())
                .wrapping_add(8);
            let description = bytes.get(usize::try_from(offset_of(fields)?).ok()?..)?;
            let agrees = fields.wrapping_add_signed(word(description, 0)?.into()) == start;
            let (offset, size) = (
                offset_of(start)?,
                u64::try_from(word(description, 4)?).ok()?,
            );
            agrees.then_some(offset..offset.saturating_add(size))
        };
        let mut functions: Vec<_> = rows.chunks_exact(8).filter_map(function).collect();
        functions.sort_by_key(|function| function.start);
        UnwindTable {
            functions,
            entry: Some(file.entry())
                .filter(|&entry| entry != 0)
                .and_then(offset_of),
        }
    }

    pub fn start_of(&self, offset: u64) -> Option<u64> {
        let index = self
            .functions
            .partition_point(|function| function.start <= offset)
            .checked_sub(1)?;
        Some(&self.functions[index])
            .filter(|function| function.contains(&offset))
            .map(|function| function.start)
    }
}
