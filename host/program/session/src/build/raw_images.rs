//! Opens the files that the user or a snapshot has placed.

use std::cmp::Reverse;
use std::path::Path;

use ptframe_images::{ElfLayout, Image};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use crate::binaries::BinaryKind;
use crate::ids::{ImageId, MachineId};
use crate::notes::Topic;
use crate::raw_image::RawImage;
use crate::raw_spaces::PlacedImage;
use crate::spaces::Mapping;

/// A position-independent file may be moved by any multiple of this.
const PAGE_SIZE: u64 = 4096;

impl Builder<'_> {
    /// Opens the images, and returns them in order of precedence. Missing files come last: they
    /// hide no code, and only explain a gap.
    pub(super) fn place_raw_images(&mut self, images: &[RawImage]) -> Vec<PlacedImage> {
        let mut opened: FxHashMap<&Path, ImageId> = FxHashMap::default();
        let mut present = Vec::new();
        let mut absent = Vec::new();
        for raw in images {
            let image = *opened
                .entry(&raw.path)
                .or_insert_with(|| self.open_raw_image(&raw.path));
            let Ok(file) = self.binaries.get(image).bytes() else {
                absent.push(place(raw, image, u64::MAX));
                continue;
            };
            let available = (file.len() as u64).saturating_sub(raw.offset);
            if available == 0 {
                let path = raw.path.display();
                let text = format!("{path} has no bytes at offset {:#x}", raw.offset);
                self.notes.add(Topic::RawImage, &text);
            }
            let placed = place(raw, image, available);
            let image = self.binaries.get(image).image();
            if let Some(layout) = image.layout()
                && let Some((linked, placed)) = misplaced_code(layout, &placed.mapping)
            {
                let name = image.name();
                let text = format!(
                    "{name} is placed against its segments: its code at {linked:#x} lands at \
                     {placed:#x}, so the wrong bytes may be decoded; `--image {name}` without an \
                     address places an ELF file as it is linked"
                );
                self.notes.add(Topic::RawImagePlace, &text);
            }
            present.push(placed);
        }
        // A missing file of unknown size is blamed for the addresses up to the next one.
        absent.sort_by_key(|image| (image.raw.size.is_none(), Reverse(image.raw.address)));
        present.append(&mut absent);
        present
    }

    fn open_raw_image(&mut self, path: &Path) -> ImageId {
        match self.finder.raw_image(path) {
            Ok(image) => self.binaries.add(MachineId::Host, BinaryKind::Raw, image),
            Err(missing) => {
                let empty = Image::from_symbol(&self.finder.shown_name(path), 0, "");
                let id = self.binaries.add(MachineId::Host, BinaryKind::Raw, empty);
                self.binaries.get_mut(id).missing = Some(missing);
                id
            }
        }
    }
}

/// Maps an image, but no more of it than the `available` bytes that follow its offset.
fn place(raw: &RawImage, image: ImageId, available: u64) -> PlacedImage {
    let size = raw.size.unwrap_or(u64::MAX).min(available);
    let mapping = Mapping {
        start: raw.address,
        end: raw.address.saturating_add(size),
        offset: raw.offset,
        image,
    };
    PlacedImage {
        raw: raw.clone(),
        mapping,
    }
}

/// The address that some code is linked at, and the one that `mapping` gives it, if it puts none
/// of the file's code where it can run.
fn misplaced_code(layout: &ElfLayout, mapping: &Mapping) -> Option<(u64, u64)> {
    let mapped_end = mapping.offset_of(mapping.end);
    let mut first_misplaced = None;
    for segment in layout.segments.iter().filter(|segment| segment.executable) {
        let segment_end = segment.offset.saturating_add(segment.file_size);
        let offset = segment.offset.max(mapping.offset);
        if offset >= segment_end.min(mapped_end) {
            continue;
        }
        let linked = segment.address.wrapping_add(offset - segment.offset);
        let placed = mapping.address_of(offset);
        let shift = placed.wrapping_sub(linked);
        if shift == 0 || layout.position_independent && shift.is_multiple_of(PAGE_SIZE) {
            return None;
        }
        first_misplaced.get_or_insert((linked, placed));
    }
    first_misplaced
}
