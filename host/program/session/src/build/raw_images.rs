//! Opens the files that the user or a snapshot has placed.

use std::cmp::Reverse;
use std::path::Path;

use ptframe_images::Image;
use rustc_hash::FxHashMap;

use super::builder::Builder;
use crate::binaries::BinaryKind;
use crate::ids::{ImageId, MachineId};
use crate::notes::Topic;
use crate::raw_image::RawImage;
use crate::raw_spaces::PlacedImage;
use crate::spaces::Mapping;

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
            present.push(place(raw, image, available));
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
