//! The spaces in which each mapped file has one place, for all processes of a machine.
//!
//! Each file has a *slot* of 4 GiB, of which it fills at most the first quarter. So no direct
//! branch reaches from one file into another, as none does in a process either.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Families, SharedRegion};
use crate::ids::{ImageId, MachineId, SpaceId};
use crate::location::MappingLookup;
use crate::spaces::{FamilyId, Mapping, MappingKind, Space, SpaceInfo, Spaces};

/// The lowest relocated address. No CPU has code there, even with five levels of page tables.
pub const RELOCATED_START: u64 = 1 << 56;
const PAGE_BYTES: u64 = 4096;
/// Relocated addresses with the same quotient by this are in one file, and move together.
pub const RELOCATED_SLOT_BYTES: u64 = 1 << 32;
/// The slots fill 2^47 bytes, so that a decoder can keep an address among them in 48 bits.
const MAX_SLOTS: usize = 1 << 15;
const MAX_CODE_BYTES: u64 = RELOCATED_SLOT_BYTES / 4;

/// The slot of each mapping. The default has none.
#[derive(Default)]
pub(super) struct Relocation {
    /// The relocated space of each machine.
    spaces: BTreeMap<MachineId, SpaceId>,
    /// The numbers of those spaces.
    ids: Range<u32>,
    /// For each mapping, its index in `loads` if it is relocated.
    load_of_mapping: Vec<Option<u32>>,
    loads: Vec<Load>,
    /// For each family and the address of a slot, where that family has the slot's file.
    origins: FxHashMap<(FamilyId, u64), Origin>,
}

/// One file at one place in one family. It may have several mappings.
struct Load {
    family: FamilyId,
    machine: MachineId,
    /// All that its mappings cover.
    whole: Mapping,
    /// The size of the largest of them, and the space in which that was made.
    largest_size: u64,
    space: SpaceId,
    /// The address of its slot, unless there is none for it.
    slot: Option<u64>,
}

/// What leads from a slot back to a real place.
#[derive(Clone, Copy)]
struct Origin {
    space: SpaceId,
    bias: u64,
}

impl Load {
    fn bias(&self) -> Option<u64> {
        Some(self.slot?.wrapping_sub(self.whole.start))
    }

    fn origin(&self) -> Option<((FamilyId, u64), Origin)> {
        let space = self.space;
        let bias = self.bias()?;
        Some(((self.family, self.slot?), Origin { space, bias }))
    }

    /// What its slot would hold, unless it cannot have one.
    fn content(&self) -> Option<Content> {
        let Mapping {
            start,
            end,
            offset,
            image,
        } = self.whole;
        let length = end.wrapping_sub(start);
        // Outputs rely on real addresses that have a page number, and keep their place in a page.
        let starts_page = start != 0 && start.is_multiple_of(PAGE_BYTES);
        let digits = hex_digits(start);
        let fits = length <= MAX_CODE_BYTES && starts_page && digits == hex_digits(end);
        fits.then_some(Content {
            machine: self.machine,
            image,
            offsets: offset..offset.wrapping_add(length),
            digits,
        })
    }
}

/// What a slot holds. Loads with equal contents share one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Content {
    machine: MachineId,
    image: ImageId,
    offsets: Range<u64>,
    /// The length of its real addresses, so that a cached line has room for any of them.
    digits: u32,
}

fn hex_digits(address: u64) -> u32 {
    (u64::BITS - address.leading_zeros()).div_ceil(4)
}

impl Relocation {
    /// Adds the relocated spaces to `spaces`.
    pub fn create(spaces: &mut Spaces, families: &Families) -> Relocation {
        let (load_of_mapping, mut loads) = find_loads(spaces, families);
        let mut ids = BTreeMap::new();
        for (machine, slots) in assign_slots(&mut loads) {
            let info = SpaceInfo::without_process(machine);
            ids.insert(machine, spaces.create_shared(info, &slots));
        }
        let first = ids.values().next().map_or(0, |id| id.0);
        Relocation {
            ids: first..first + ids.len() as u32,
            spaces: ids,
            load_of_mapping,
            origins: loads.iter().filter_map(Load::origin).collect(),
            loads,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.spaces.is_empty()
    }

    #[inline]
    pub fn has_space(&self, space: SpaceId) -> bool {
        self.ids.contains(&space.0)
    }

    /// Whether the mapping with this index has a slot.
    pub fn has_slot(&self, mapping: usize) -> bool {
        self.load_of(mapping)
            .is_some_and(|load| load.slot.is_some())
    }

    fn load_of(&self, mapping: usize) -> Option<&Load> {
        let load = (*self.load_of_mapping.get(mapping)?)?;
        Some(&self.loads[load as usize])
    }

    pub fn space_of(&self, machine: MachineId) -> Option<SpaceId> {
        self.spaces.get(&machine).copied()
    }

    /// A space of `family` that has the code at a relocated address, and its address there.
    #[inline]
    pub fn real_place(&self, family: FamilyId, relocated: u64) -> Option<(SpaceId, u64)> {
        let slot = relocated - relocated % RELOCATED_SLOT_BYTES;
        let origin = self.origins.get(&(family, slot))?;
        Some((origin.space, relocated.wrapping_sub(origin.bias)))
    }

    /// The relocated region for what has been `found` in a space, if it has a slot.
    pub fn region(&self, space: &Space, found: &MappingLookup) -> Option<SharedRegion> {
        let load = self.load_of(found.index? as usize)?;
        // A guest may run code that the host has mapped.
        if load.machine != space.info.machine {
            return None;
        }
        Some(SharedRegion {
            range: found.span.clone(),
            space: self.space_of(load.machine)?,
            bias: load.bias()?,
            // The slot also has any part that is hidden here. And a load from before an exec has
            // the same slot as the new program's load of that file.
            can_be_walked: found.span == load.whole.range()
                && load.largest_size == found.span.end - found.span.start
                && load.family == space.family,
        })
    }
}

/// Returns the index of each mapping's load, and the loads without their slots.
fn find_loads(spaces: &Spaces, families: &Families) -> (Vec<Option<u32>>, Vec<Load>) {
    let mut load_of_mapping = Vec::new();
    let mut loads: Vec<Load> = Vec::new();
    let mut indexes = FxHashMap::default();
    for entry in &spaces.mappings {
        if entry.kind != MappingKind::File || !families.is_program(entry.family) {
            load_of_mapping.push(None);
            continue;
        }
        let mapping = entry.mapping;
        let size = mapping.end.wrapping_sub(mapping.start);
        let key = (entry.family, mapping.image, mapping.address_of(0));
        let index = *indexes.entry(key).or_insert_with(|| {
            loads.push(Load {
                family: entry.family,
                machine: spaces.get(entry.space).info.machine,
                whole: mapping,
                largest_size: size,
                space: entry.space,
                slot: None,
            });
            loads.len() - 1
        });
        let load = &mut loads[index];
        let whole = load.whole;
        load.whole = whole.cut_to(whole.start.min(mapping.start)..whole.end.max(mapping.end));
        if size > load.largest_size {
            load.largest_size = size;
            load.space = entry.space;
        }
        load_of_mapping.push(Some(index as u32));
    }
    (load_of_mapping, loads)
}

/// Gives each load a slot, and returns the mappings of each machine's slots. If a family has loaded
/// a file at several places, each has its own slot, so that their addresses stay apart.
fn assign_slots(loads: &mut [Load]) -> BTreeMap<MachineId, Vec<Mapping>> {
    let mut slots: BTreeMap<MachineId, Vec<Mapping>> = BTreeMap::new();
    let mut slot_of_content = FxHashMap::default();
    let mut load_counts: FxHashMap<(FamilyId, Content), u32> = FxHashMap::default();
    for load in loads {
        let Some(content) = load.content() else {
            continue;
        };
        let count = load_counts.entry((load.family, content.clone()));
        let count = count.or_default();
        *count += 1;
        let key = (content, *count);
        if !slot_of_content.contains_key(&key) && slot_of_content.len() < MAX_SLOTS {
            let start = RELOCATED_START + slot_of_content.len() as u64 * RELOCATED_SLOT_BYTES;
            slots.entry(load.machine).or_default().push(Mapping {
                start,
                end: start + (load.whole.end - load.whole.start),
                ..load.whole
            });
            slot_of_content.insert(key.clone(), start);
        }
        load.slot = slot_of_content.get(&key).copied();
    }
    slots
}
