//! Where an ELF file's functions lie, by its `.eh_frame`, which stripping leaves in place.

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, EhFrameOffset, RunTimeEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSegment};
use std::ops::Range;

/// Segments beyond this many are ignored, so that a damaged file cannot make look-ups slow.
const MAX_SEGMENTS: usize = 64;

/// The bounds of a file's functions, as file offsets. It is empty for what is no ELF file.
#[derive(Default)]
pub(crate) struct UnwindTable {
    /// Sorted by start.
    functions: Vec<Range<u64>>,
    /// The entry point, at which a process starts.
    pub entry: Option<u64>,
}

impl UnwindTable {
    pub fn read(bytes: &[u8]) -> UnwindTable {
        let Ok(file) = object::File::parse(bytes) else {
            return UnwindTable::default();
        };
        let segments: Vec<_> = file.segments().take(MAX_SEGMENTS).collect();
        let offset_of = |address: u64| {
            segments.iter().find_map(|segment| {
                let (offset, size) = segment.file_range();
                let inside = address.checked_sub(segment.address())?;
                if inside >= size {
                    return None;
                }
                offset.checked_add(inside)
            })
        };
        let mut functions = Vec::new();
        for addresses in function_addresses(&file).unwrap_or_default() {
            if let Some(offset) = offset_of(addresses.start) {
                functions.push(offset..offset.saturating_add(addresses.end - addresses.start));
            }
        }
        functions.sort_by_key(|function| function.start);
        let entry = match file.entry() {
            0 => None,
            address => offset_of(address),
        };
        UnwindTable { functions, entry }
    }

    /// The start of the function that holds `offset`.
    pub fn start_of(&self, offset: u64) -> Option<u64> {
        let after = self
            .functions
            .partition_point(|function| function.start <= offset);
        let function = self.functions[..after].last()?;
        function.contains(&offset).then_some(function.start)
    }
}

/// The addresses of each function that `.eh_frame_hdr` lists. Damaged entries are left out.
fn function_addresses(file: &object::File) -> Option<Vec<Range<u64>>> {
    let endian = if file.is_little_endian() {
        RunTimeEndian::Little
    } else {
        RunTimeEndian::Big
    };
    let address_size = if file.is_64() { 8 } else { 4 };
    let header_section = file.section_by_name(".eh_frame_hdr")?;
    let frame_section = file.section_by_name(".eh_frame")?;
    let bases = BaseAddresses::default()
        .set_eh_frame_hdr(header_section.address())
        .set_eh_frame(frame_section.address());
    let header = EhFrameHdr::new(header_section.data().ok()?, endian)
        .parse(&bases, address_size)
        .ok()?;
    let mut eh_frame = EhFrame::new(frame_section.data().ok()?, endian);
    eh_frame.set_address_size(address_size);

    let read_function = |fde_address: u64| {
        let offset = usize::try_from(fde_address.checked_sub(frame_section.address())?).ok()?;
        let fde = eh_frame
            .fde_from_offset(&bases, EhFrameOffset(offset), EhFrame::cie_from_offset)
            .ok()?;
        Some(fde.initial_address()..fde.initial_address().checked_add(fde.len())?)
    };
    let table = header.table()?;
    let mut rows = table.iter(&bases);
    let mut functions = Vec::new();
    while let Ok(Some((start, fde_address))) = rows.next() {
        if let Some(function) = read_function(fde_address.pointer())
            && function.start == start.pointer()
        {
            functions.push(function);
        }
    }
    Some(functions)
}
