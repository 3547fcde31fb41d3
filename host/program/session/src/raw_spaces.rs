//! The address spaces that hold raw images. An image may be for some CPUs, levels or security
//! states only, so there are several.

use std::collections::{BTreeMap, BTreeSet};

use crate::ids::{MachineId, SpaceId};
use crate::query::Query;
use crate::raw_image::RawImage;
use crate::spaces::{Mapping, MappingKind, SpaceInfo, SpaceKind, Spaces};

/// All that a trace can say of its exception level, or of its security state.
const LEVELS_OR_STATES: [Option<u8>; 5] = [None, Some(0), Some(1), Some(2), Some(3)];

/// A raw image whose file has been looked for.
pub(crate) struct PlacedImage {
    pub raw: RawImage,
    pub mapping: Mapping,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cpu {
    /// The trace does not say.
    Any,
    /// A CPU that some image is for.
    Listed(u32),
    /// A CPU that no image names.
    Other,
}

/// All that decides which images a trace sees.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct View {
    cpu: Cpu,
    level: Option<u8>,
    security: Option<u8>,
}

impl View {
    /// Every view that makes a difference to these images.
    fn all(images: &[PlacedImage]) -> Vec<Self> {
        let mut cpus = BTreeSet::from([Cpu::Any, Cpu::Other]);
        cpus.extend(
            images
                .iter()
                .filter_map(|image| image.raw.cpu.map(Cpu::Listed)),
        );
        let mut views = Vec::new();
        for cpu in cpus {
            for level in LEVELS_OR_STATES {
                for security in LEVELS_OR_STATES {
                    views.push(Self {
                        cpu,
                        level,
                        security,
                    });
                }
            }
        }
        views
    }

    /// A trace that does not say its CPU, level or state sees the images of all.
    fn sees(self, image: &RawImage) -> bool {
        let allows = |mask: u8, bit: Option<u8>| bit.is_none_or(|bit| mask & (1 << bit) != 0);
        let is_on_cpu = match image.cpu {
            Some(cpu) => self.cpu == Cpu::Any || self.cpu == Cpu::Listed(cpu),
            None => true,
        };
        is_on_cpu
            && allows(image.levels, self.level)
            && allows(image.security_states, self.security)
    }
}

/// A space for each view. Views that see the same images share one, and so share a decoder's
/// caches.
pub(crate) struct RawSpaces {
    views: BTreeMap<View, SpaceId>,
    /// The space with the images that every view sees.
    pub unrestricted: SpaceId,
}

impl RawSpaces {
    /// Adds the spaces to `spaces`. `images` are in order of precedence, and `kind` is that of the
    /// views' spaces.
    pub fn new(images: &[PlacedImage], kind: SpaceKind, spaces: &mut Spaces) -> Self {
        let mapping_indexes: Vec<u32> = images
            .iter()
            .map(|image| spaces.add_mapping(image.mapping, MappingKind::File, SpaceId::EMPTY))
            .collect();
        let mappings_where = |test: &dyn Fn(&RawImage) -> bool| {
            let mut chosen = Vec::new();
            for (image, &index) in images.iter().zip(&mapping_indexes) {
                if test(&image.raw) {
                    chosen.push(index);
                }
            }
            chosen
        };

        let seen_by_all = mappings_where(&RawImage::is_unrestricted);
        let unrestricted = if seen_by_all.is_empty() {
            SpaceId::EMPTY
        } else {
            create_space(spaces, SpaceKind::Raw, &seen_by_all)
        };
        let mut views = BTreeMap::new();
        let mut by_mappings = BTreeMap::new();
        for view in View::all(images) {
            let seen = mappings_where(&|image| view.sees(image));
            let space = by_mappings
                .entry(seen)
                .or_insert_with_key(|seen| create_space(spaces, kind, seen));
            views.insert(view, *space);
        }
        Self {
            views,
            unrestricted,
        }
    }

    /// The space with the images that a trace sees at this point.
    pub fn space_for(&self, query: &Query) -> SpaceId {
        let find = |cpu| {
            let view = View {
                cpu,
                level: query.level,
                security: query.security,
            };
            self.views.get(&view).copied()
        };
        find(query.cpu.map_or(Cpu::Any, Cpu::Listed))
            .or_else(|| find(Cpu::Other))
            .unwrap_or(SpaceId::EMPTY)
    }
}

/// Creates a space with these entries of [`Spaces::mappings`]. Where they overlap, the first wins.
fn create_space(spaces: &mut Spaces, kind: SpaceKind, mapping_indexes: &[u32]) -> SpaceId {
    let id = spaces.create_of_kind(kind, SpaceInfo::without_process(MachineId::Host));
    for &index in mapping_indexes.iter().rev() {
        let range = spaces.mapping(index).range();
        let space = &mut spaces.versions[id.0 as usize];
        spaces.forest.insert(&mut space.mapped, range, index);
    }
    id
}
