//! Mappings of images in a kernel's address space.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::image::Image;

/// A range of kernel addresses, and the image behind it.
#[derive(Clone, Debug)]
pub struct KernelMap {
    /// The address of the first byte.
    pub start: u64,
    /// The address after the last byte.
    pub end: u64,
    /// Where `start` lies in the image.
    pub offset: u64,
    /// The code and names. Several mappings may share one image.
    pub image: Arc<Image>,
}

impl KernelMap {
    /// Where `address` lies in the image.
    pub fn offset_of(&self, address: u64) -> u64 {
        address.wrapping_sub(self.start).wrapping_add(self.offset)
    }
}

/// The mapping that holds `address`. `maps` must be sorted, and without overlaps.
pub(super) fn find_map(maps: &[KernelMap], address: u64) -> Option<&KernelMap> {
    let after = maps.partition_point(|map| map.start <= address);
    maps[..after].last().filter(|map| address < map.end)
}

/// Sorts mappings by address. Where they overlap, the one that is listed first stays, and the other
/// is cut.
pub(super) fn without_overlaps(maps: impl IntoIterator<Item = KernelMap>) -> Vec<KernelMap> {
    let mut placed: BTreeMap<u64, KernelMap> = BTreeMap::new();
    for map in maps {
        if map.start >= map.end {
            continue;
        }
        let mut gap_start = map.start;
        if let Some((_, before)) = placed.range(..map.start).next_back() {
            gap_start = gap_start.max(before.end);
        }
        let mut gaps = Vec::new();
        for (_, other) in placed.range(map.start..map.end) {
            gaps.push(gap_start..other.start);
            gap_start = other.end;
        }
        gaps.push(gap_start..map.end);
        for gap in gaps.into_iter().filter(|gap| !gap.is_empty()) {
            let part = KernelMap {
                start: gap.start,
                end: gap.end,
                offset: map.offset_of(gap.start),
                image: map.image.clone(),
            };
            placed.insert(gap.start, part);
        }
    }
    placed.into_values().collect()
}
