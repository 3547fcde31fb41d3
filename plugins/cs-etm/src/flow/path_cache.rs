//! Remembers where a few packets of atoms led from an address.

use crate::packets::CodeAddress;

/// 16 MiB. Programs with more paths than half of this take the rest an edge at a time.
const MAX_SLOTS: usize = 1 << 19;

/// A key needs no result of an earlier look-up, so the processor overlaps their cache misses.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PathKey {
    pub start: CodeAddress,
    /// Up to four packets; 0 in an empty slot.
    pub atoms: u32,
    pub space: u32,
    /// The rest of the starting place.
    pub state: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Slot {
    start: CodeAddress,
    end: CodeAddress,
    atoms: u32,
    space: u32,
    /// With `GIVEN` if an Address packet gave the end.
    state: u32,
    /// The path's step or, where each edge needs a time of its own, the index of its first hop.
    path: u32,
}

/// One edge of a path.
#[derive(Clone, Copy)]
pub struct PathEdge {
    pub step: u32,
    pub instructions: u32,
    pub is_last: bool,
}

const GIVEN: u32 = 1 << 31;

/// A hash table with linear probing. It never evicts, because the host keeps every path that it has numbered.
pub struct PathCache {
    slots: Vec<Slot>,
    count: usize,
    pub hops: Vec<PathEdge>,
}

impl Default for PathCache {
    fn default() -> Self {
        PathCache {
            slots: vec![Slot::default(); 1 << 10],
            count: 0,
            hops: Vec::new(),
        }
    }
}

impl PathCache {
    /// A path and its end. `given` is the address that follows the atoms, if one does.
    #[inline(always)]
    pub fn get(&self, key: PathKey, given: Option<CodeAddress>) -> Option<(u32, CodeAddress)> {
        let state = key.state | if given.is_some() { GIVEN } else { 0 };
        let mut index = hash(key.start, key.atoms, key.space, given.unwrap_or_default());
        loop {
            let slot = &self.slots[index & (self.slots.len() - 1)];
            let difference = (slot.start.0 ^ key.start.0)
                | given.map_or(0, |given| slot.end.0 ^ given.0)
                | u64::from(
                    (slot.atoms ^ key.atoms) | (slot.space ^ key.space) | (slot.state ^ state),
                );
            if difference == 0 {
                return Some((slot.path, given.unwrap_or(slot.end)));
            }
            if slot.atoms == 0 {
                return None;
            }
            index += 1;
        }
    }

    pub fn is_full(&self) -> bool {
        self.count >= MAX_SLOTS / 2 || self.hops.len() >= 4 * MAX_SLOTS
    }

    pub fn add_hops(&mut self, hops: &[PathEdge]) -> u32 {
        self.hops.extend_from_slice(hops);
        (self.hops.len() - hops.len()) as u32
    }

    pub fn insert(&mut self, key: PathKey, end: CodeAddress, is_given: bool, path: u32) {
        // A fuller table costs mispredicted probes, and a sparser one cache misses.
        if self.count >= self.slots.len() / 3 && self.slots.len() < MAX_SLOTS {
            let larger = vec![Slot::default(); self.slots.len() * 2];
            let old = std::mem::replace(&mut self.slots, larger);
            old.into_iter()
                .filter(|slot| slot.atoms != 0)
                .for_each(|slot| self.place(slot));
        }
        let PathKey {
            start,
            atoms,
            space,
            state,
        } = key;
        self.place(Slot {
            start,
            end,
            atoms,
            space,
            state: state | if is_given { GIVEN } else { 0 },
            path,
        });
        self.count += 1;
    }

    fn place(&mut self, slot: Slot) {
        let given = if slot.state & GIVEN != 0 {
            slot.end
        } else {
            CodeAddress::default()
        };
        let (mut index, mask) = (
            hash(slot.start, slot.atoms, slot.space, given),
            self.slots.len() - 1,
        );
        while self.slots[index & mask].atoms != 0 {
            index += 1;
        }
        self.slots[index & mask] = slot;
    }
}

#[inline(always)]
fn hash(start: CodeAddress, atoms: u32, space: u32, given: CodeAddress) -> usize {
    let left = (start.0 ^ u64::from(space) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let right = (given.0 ^ u64::from(atoms).rotate_left(29)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    ((left ^ right) >> (64 - MAX_SLOTS.ilog2())) as usize
}
