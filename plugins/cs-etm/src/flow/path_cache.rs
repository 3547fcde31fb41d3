//! Remembers the path through the code that a group of packets causes from an address.

use ptframe_sdk::BlockId;

use crate::packets::CodeAddress;

/// The number of slots that the table starts with.
const MIN_SLOTS: usize = 1 << 10;
/// The table grows to at most this many slots, which take 16 MiB. Once half of them are full, new
/// paths are followed an edge at a time.
const MAX_SLOTS: usize = 1 << 19;
/// The list of edges stops growing at about this length.
const MAX_EDGES: usize = 4 * MAX_SLOTS;

/// A flag in [`Slot::state`]: an Address packet gave the end of the path.
const END_IS_TRACED: u32 = 1 << 31;

/// The start of a path and its atoms. With the address after the atoms, if there is one, they
/// decide the whole path.
///
/// A key holds the start as an address, and not as a block that an earlier look-up found. So the
/// CPU can overlap the cache misses of several look-ups.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PathKey {
    pub start: CodeAddress,
    /// Up to four Atom packets, a byte each.
    pub atom_packets: u32,
    pub space: u32,
    /// The instruction set, exception level and flags at the start.
    pub state: u32,
}

/// An entry of the table: the fields of a [`PathKey`], and the path.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Slot {
    start: CodeAddress,
    /// The address that the path leads to. With `END_IS_TRACED` it is part of the key.
    end: CodeAddress,
    /// This is 0 in an empty slot.
    atom_packets: u32,
    space: u32,
    state: u32,
    /// The path's step. If each edge needs a time of its own, it is the index of the path's first
    /// edge in [`PathCache::edges`] instead.
    path: u32,
}

/// One edge of a path, for a decode that gives each edge a time.
#[derive(Clone, Copy)]
pub struct PathEdge {
    pub step: u32,
    pub instructions: u32,
    /// Whether the edge's atom is the last of its packet.
    pub ends_packet: bool,
    /// Whether the path ends with this edge.
    pub is_last: bool,
}

/// A hash table of paths, with linear probing. It never evicts a path, because the host keeps every
/// path that it has numbered.
pub struct PathCache {
    /// The number of slots is a power of two.
    slots: Vec<Slot>,
    used_slots: usize,
    /// The edges of all paths, one path after another. It is only used if edges need times.
    pub edges: Vec<PathEdge>,
    /// The block at which the newest path ends. In new code, the next path starts there.
    pub newest_end: Option<BlockId>,
}

impl Default for PathCache {
    fn default() -> Self {
        PathCache {
            slots: vec![Slot::default(); MIN_SLOTS],
            used_slots: 0,
            edges: Vec::new(),
            newest_end: None,
        }
    }
}

impl PathCache {
    /// Returns a [`Slot::path`] and the address that it leads to. `traced_end` is the address in
    /// the Address packet after the atoms, if there is one.
    #[inline(always)]
    pub fn get(&self, key: PathKey, traced_end: Option<CodeAddress>) -> Option<(u32, CodeAddress)> {
        let state = slot_state(key, traced_end.is_some());
        let hashed_end = traced_end.unwrap_or_default();
        let mut index = hash(key.start, key.atom_packets, key.space, hashed_end);
        loop {
            let slot = &self.slots[index & (self.slots.len() - 1)];
            // The differences are combined so that one branch compares all fields.
            let address_difference =
                (slot.start.0 ^ key.start.0) | traced_end.map_or(0, |end| slot.end.0 ^ end.0);
            let other_difference = (slot.atom_packets ^ key.atom_packets)
                | (slot.space ^ key.space)
                | (slot.state ^ state);
            if address_difference | u64::from(other_difference) == 0 {
                return Some((slot.path, traced_end.unwrap_or(slot.end)));
            }
            if slot.atom_packets == 0 {
                return None;
            }
            index += 1;
        }
    }

    /// Returns whether no more paths may be added.
    pub fn is_full(&self) -> bool {
        self.used_slots >= MAX_SLOTS / 2 || self.edges.len() >= MAX_EDGES
    }

    /// Stores the edges of a path, and returns the index of the first.
    pub fn add_edges(&mut self, edges: &[PathEdge]) -> u32 {
        let first = self.edges.len();
        self.edges.extend_from_slice(edges);
        first as u32
    }

    /// Adds a path that leads to `end`. The table must not hold it yet.
    pub fn insert(&mut self, key: PathKey, end: CodeAddress, end_is_traced: bool, path: u32) {
        // A fuller table costs mispredicted probes, and a sparser one costs cache misses.
        if self.used_slots >= self.slots.len() / 3 && self.slots.len() < MAX_SLOTS {
            self.grow();
        }
        self.store(Slot {
            start: key.start,
            end,
            atom_packets: key.atom_packets,
            space: key.space,
            state: slot_state(key, end_is_traced),
            path,
        });
        self.used_slots += 1;
    }

    fn grow(&mut self) {
        let larger = vec![Slot::default(); self.slots.len() * 2];
        for slot in std::mem::replace(&mut self.slots, larger) {
            if slot.atom_packets != 0 {
                self.store(slot);
            }
        }
    }

    /// Writes `slot` to the first free position from its hash on.
    fn store(&mut self, slot: Slot) {
        let hashed_end = if slot.state & END_IS_TRACED != 0 {
            slot.end
        } else {
            CodeAddress::default()
        };
        let mask = self.slots.len() - 1;
        let mut index = hash(slot.start, slot.atom_packets, slot.space, hashed_end);
        while self.slots[index & mask].atom_packets != 0 {
            index += 1;
        }
        self.slots[index & mask] = slot;
    }
}

/// Returns the [`Slot::state`] of a path.
#[inline(always)]
fn slot_state(key: PathKey, end_is_traced: bool) -> u32 {
    key.state | if end_is_traced { END_IS_TRACED } else { 0 }
}

/// Returns a multiplicative hash below `MAX_SLOTS`. `traced_end` is 0 if the path has none.
#[inline(always)]
fn hash(start: CodeAddress, atom_packets: u32, space: u32, traced_end: CodeAddress) -> usize {
    const MULTIPLIERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xd6e8_feb8_6659_fd93];

    let left = start.0 ^ u64::from(space) << 32;
    let right = traced_end.0 ^ u64::from(atom_packets).rotate_left(29);
    let mixed = left.wrapping_mul(MULTIPLIERS[0]) ^ right.wrapping_mul(MULTIPLIERS[1]);
    (mixed >> (64 - MAX_SLOTS.ilog2())) as usize
}
