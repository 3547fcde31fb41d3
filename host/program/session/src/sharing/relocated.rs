//! The space in which each mapped file has one place, for all processes.
//!
//! Each file has a *slot* of 4 GiB, of which it fills at most the first quarter. So no direct
//! branch reaches from one file into another, as none does in a process either.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::SharedRegion;
use crate::ids::{ImageId, MachineId, SpaceId};
use crate::location::MappingLookup;
use crate::spaces::{FamilyId, Mapping, MappingKind, Space, SpaceInfo, SpaceKind, Spaces};

/// The lowest relocated address. No CPU has code there, even with five levels of page tables.
pub const RELOCATED_START: u64 = 1 << 56;
const PAGE_BYTES: u64 = 4096;
const SLOT_BYTES: u64 = 1 << 32;
/// The slots fill 2^47 bytes, so that a decoder can keep an address among them in 48 bits.
const MAX_SLOTS: usize = 1 << 15;
const MAX_CODE_BYTES: u64 = SLOT_BYTES / 4;
/// With fewer programs than this, learning each one's code costs less than relocating addresses.
const MIN_FAMILIES: usize = 4;

/// The slot of each mapping.
pub(super) struct Relocation {
    pub space: SpaceId,
    /// For each family, whether its own mappings are relocated.
    families: Vec<bool>,
    /// For each mapping, its index in `loads` if it is relocated.
    load_of_mapping: Vec<Option<u32>>,
    loads: Vec<Load>,
    /// For each family and the address of a slot, what is added to that family's addresses.
    biases: FxHashMap<(FamilyId, u64), u64>,
}

/// One file at one place in one family. It may have several mappings.
struct Load {
    family: FamilyId,
    /// All that its mappings cover.
    whole: Mapping,
    /// The address of its slot, unless there is none for it.
    slot: Option<u64>,
}

impl Load {
    fn bias(&self) -> Option<u64> {
        Some(self.slot?.wrapping_sub(self.whole.start))
    }
}

/// What a slot holds. Loads with equal contents share one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Content {
    image: ImageId,
    offsets: Range<u64>,
}

/// Whether a space is that of one of the host's processes.
pub(super) fn is_host_process(space: &Space) -> bool {
    space.kind == SpaceKind::Recorded
        && space.info.machine == MachineId::Host
        && !space.info.is_kernel
}

impl Relocation {
    /// Adds the relocated space to `spaces`, unless it would not pay.
    pub fn create(spaces: &mut Spaces) -> Option<Relocation> {
        let families = relocatable_families(spaces);
        let relocated = families.iter().filter(|&&is_relocated| is_relocated);
        if relocated.count() < MIN_FAMILIES {
            return None;
        }
        let (load_of_mapping, mut loads) = find_loads(spaces, &families);
        let slots = assign_slots(&mut loads);
        let info = SpaceInfo::without_process(MachineId::Host);
        let space = spaces.create_shared(info, &slots);
        let bias_entry = |load: &Load| Some(((load.family, load.slot?), load.bias()?));
        Some(Relocation {
            space,
            families,
            load_of_mapping,
            biases: loads.iter().filter_map(bias_entry).collect(),
            loads,
        })
    }

    pub fn has_family(&self, family: FamilyId) -> bool {
        self.families[family.0 as usize]
    }

    pub fn bias_at(&self, family: FamilyId, relocated: u64) -> Option<u64> {
        let slot = relocated - relocated % SLOT_BYTES;
        self.biases.get(&(family, slot)).copied()
    }

    /// The relocated region for what has been `found` in a space, if it has a slot.
    pub fn region(&self, space: &Space, found: &MappingLookup) -> Option<SharedRegion> {
        let load = (*self.load_of_mapping.get(found.index? as usize)?)?;
        let load = &self.loads[load as usize];
        Some(SharedRegion {
            range: found.span.clone(),
            space: self.space,
            bias: load.bias()?,
            // The slot also has any part that is hidden here. And a load from before an exec has
            // the same slot as the new program's load of that file.
            can_be_walked: found.span == load.whole.range() && load.family == space.family,
        })
    }
}

/// For each family, whether it is a process of the host that has files and no JIT code. A JIT's
/// code has no slot, and a decoder would have to leave its fast path for each call of it.
fn relocatable_families(spaces: &Spaces) -> Vec<bool> {
    let mut families = vec![false; spaces.family_count()];
    for entry in &spaces.mappings {
        families[entry.family.0 as usize] |= entry.kind == MappingKind::File;
    }
    for entry in &spaces.mappings {
        families[entry.family.0 as usize] &= entry.kind != MappingKind::Generated;
    }
    families[FamilyId::EMPTY.0 as usize] = false;
    for space in &spaces.versions {
        families[space.family.0 as usize] &= is_host_process(space);
    }
    families
}

/// Returns the index of each mapping's load, and the loads without their slots.
fn find_loads(spaces: &Spaces, families: &[bool]) -> (Vec<Option<u32>>, Vec<Load>) {
    let mut load_of_mapping = Vec::new();
    let mut loads: Vec<Load> = Vec::new();
    let mut indexes = FxHashMap::default();
    for entry in &spaces.mappings {
        if entry.kind != MappingKind::File || !families[entry.family.0 as usize] {
            load_of_mapping.push(None);
            continue;
        }
        let mapping = entry.mapping;
        let key = (entry.family, mapping.image, mapping.address_of(0));
        let index = *indexes.entry(key).or_insert_with(|| {
            loads.push(Load {
                family: entry.family,
                whole: mapping,
                slot: None,
            });
            loads.len() - 1
        });
        let whole = &mut loads[index].whole;
        *whole = whole.cut_to(whole.start.min(mapping.start)..whole.end.max(mapping.end));
        load_of_mapping.push(Some(index as u32));
    }
    (load_of_mapping, loads)
}

/// Gives each load a slot, and returns the mapping of each slot. If a family has loaded a file at
/// several places, each has its own slot, so that their addresses stay apart.
fn assign_slots(loads: &mut [Load]) -> Vec<Mapping> {
    let mut slots: Vec<Mapping> = Vec::new();
    let mut slot_of_content = FxHashMap::default();
    let mut load_counts: FxHashMap<(FamilyId, Content), u32> = FxHashMap::default();
    for load in loads {
        let Mapping { offset, image, .. } = load.whole;
        let length = load.whole.end.wrapping_sub(load.whole.start);
        // Outputs rely on real addresses that have a page number, and keep their place in a page.
        let starts_page = load.whole.start != 0 && load.whole.start.is_multiple_of(PAGE_BYTES);
        if length > MAX_CODE_BYTES || !starts_page {
            continue;
        }
        let offsets = offset..offset.wrapping_add(length);
        let content = Content { image, offsets };
        let count = load_counts.entry((load.family, content.clone()));
        let count = count.or_default();
        *count += 1;
        let key = (content, *count);
        if !slot_of_content.contains_key(&key) && slots.len() < MAX_SLOTS {
            let start = RELOCATED_START + slots.len() as u64 * SLOT_BYTES;
            slots.push(Mapping {
                start,
                end: start + length,
                offset,
                image,
            });
            slot_of_content.insert(key.clone(), start);
        }
        load.slot = slot_of_content.get(&key).copied();
    }
    slots
}
