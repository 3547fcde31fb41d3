//! Opens the files that the user or a snapshot has placed.

use std::cmp::Reverse;
use std::path::Path;

use ptframe_images::Image;
use rustc_hash::FxHashMap;

use super::Builder;
use crate::RawImage;
use crate::binaries::{BinaryKind, ImageId};
use crate::machine::MachineId;
use crate::notes::Topic;
use crate::spaces::Mapping;

impl Builder<'_> {
    /// The images in order of precedence. Missing files come last: they hide no code, and only explain a gap.
    pub(super) fn place_raw_images(&mut self, images: &[RawImage]) -> Vec<(RawImage, Mapping)> {
        let mut opened: FxHashMap<&Path, ImageId> = FxHashMap::default();
        let (mut present, mut absent) = (Vec::new(), Vec::new());
        for raw in images {
            let image = *opened
                .entry(&raw.path)
                .or_insert_with(|| self.open_raw_image(&raw.path));
            let length = self
                .binaries
                .get(image)
                .bytes()
                .ok()
                .map(|bytes| bytes.len() as u64);
            if length.is_some_and(|length| raw.offset >= length) {
                let text = format!(
                    "{} has no bytes at offset {:#x}",
                    raw.path.display(),
                    raw.offset
                );
                self.notes.add(Topic::RawImage, &text);
            }
            let available = length.map_or(u64::MAX, |length| length.saturating_sub(raw.offset));
            let end = raw
                .address
                .saturating_add(raw.size.unwrap_or(u64::MAX).min(available));
            let placed = (
                raw.clone(),
                Mapping {
                    start: raw.address,
                    end,
                    offset: raw.offset,
                    image,
                },
            );
            if length.is_some() {
                present.push(placed)
            } else {
                absent.push(placed)
            }
        }
        // A missing file of unknown size is blamed for the addresses up to the next one.
        absent.sort_by_key(|(raw, _)| (raw.size.is_none(), Reverse(raw.address)));
        present.append(&mut absent);
        present
    }

    fn open_raw_image(&mut self, path: &Path) -> ImageId {
        let (image, missing) = match self.finder.raw_image(path) {
            Ok(image) => (image, None),
            Err(missing) => (
                Image::from_symbol(&self.finder.shown_name(path), 0, ""),
                Some(missing),
            ),
        };
        let id = self.binaries.add(MachineId::Host, BinaryKind::Raw, image);
        self.binaries.get_mut(id).missing = missing;
        id
    }
}
