//! What a recording says about a file that a process mapped.

use std::borrow::Cow;
use std::ops::Range;

use crate::build_id::BuildId;
use crate::elf::{ElfLayout, Segment};
use crate::file::LoadedFile;
use crate::missing::Reason;

/// The sizes that a page has on the machines that trace.
const PAGE_SIZES: [u64; 3] = [4 << 10, 16 << 10, 64 << 10];

/// All that tells the file that a process mapped from others.
#[derive(Clone, Debug, Default)]
pub struct MappedFile {
    /// The path as the process saw it, or a name such as `[vdso]`. It need not be UTF-8.
    pub path: Vec<u8>,
    /// The build ids that the file may have. A recording's header lists ids by path, so it has
    /// several if the path stood for several files.
    pub build_ids: Vec<BuildId>,
    /// The file's inode on the traced machine.
    pub inode: Option<u64>,
    /// Whether the path stood for other files too, and the mapping has no build id of its own.
    pub shares_path: bool,
    /// The ELF class that the file must have.
    pub is_64_bit: Option<bool>,
    /// The part of the file that was first mapped as code.
    pub code_offsets: Option<Range<u64>>,
    /// The process that mapped the file.
    pub pid: Option<i32>,
}

impl MappedFile {
    /// The name that output shows.
    pub fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.path)
    }

    /// The build id, if there is exactly one.
    pub(crate) fn build_id(&self) -> Option<BuildId> {
        match self.build_ids[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// Fails if the process cannot have mapped `file` as it did. The size of the code counts only
    /// where there are several files to tell apart, because a program may map any part of a file.
    pub(super) fn require_fit(&self, file: LoadedFile) -> Result<LoadedFile, Reason> {
        let Some(elf) = &file.elf else {
            return Ok(file);
        };
        if self.is_64_bit == Some(!elf.layout.is_64_bit) {
            return Err(Reason::unusable(if elf.layout.is_64_bit {
                "a 64-bit file, but the process is 32-bit"
            } else {
                "a 32-bit file, but the process is 64-bit"
            }));
        }
        if self.shares_path
            && let Some(offsets) = &self.code_offsets
            && !is_mapped_by_loader(&elf.layout, offsets)
        {
            return Err(Reason::unusable(
                "another file of that path: its code has another size than the mapping",
            ));
        }
        Ok(file)
    }
}

/// Whether a loader would map this part of a file as code. It maps the pages of each segment, but
/// may first reserve room for all of them with the first one's protection.
fn is_mapped_by_loader(layout: &ElfLayout, offsets: &Range<u64>) -> bool {
    let ends = layout.segments.iter();
    let ends = ends.map(|segment| segment.address.saturating_add(segment.memory_size));
    let size_of_all = ends.max().unwrap_or(0) - layout.base();
    let is_mapped_so = |segment: &Segment, size: u64| {
        PAGE_SIZES.iter().any(|&page| {
            let start = segment.offset - segment.offset % page;
            let end = segment.offset.saturating_add(size);
            start == offsets.start && end.checked_next_multiple_of(page) == Some(offsets.end)
        })
    };
    let mut code = layout.segments.iter().filter(|segment| segment.executable);
    code.any(|segment| {
        let is_first = segment.address == layout.base();
        is_mapped_so(segment, segment.file_size) || is_first && is_mapped_so(segment, size_of_all)
    })
}
