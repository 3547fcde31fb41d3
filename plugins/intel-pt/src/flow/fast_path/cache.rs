//! The cache of paths, in which a key that recurs at a block costs one look-up for all its edges.
//!
//! Decoding is a chain of such look-ups, each waiting for the one before, so the latency of memory
//! sets its speed. That is why each block has a small hash table of its own, and a path points
//! straight to the table of the block at which it ends. The tables lie in the order in which their
//! blocks first ran, so code that runs together shares pages. One big table would scatter it.

use super::key::PathKey;
use super::path::{Path, PathEnd};
use super::table::PathTable;
use ptframe_sdk::BlockId;

/// This many slots take 40 MiB, several times what a compiler's run needs.
const MAX_SLOTS: usize = 1 << 20;
/// For every so many slots in use, a key must be missed once more before it is worth the memory.
const SLOTS_PER_REQUIRED_MISS: usize = 1 << 16;
const MISS_COUNTERS: usize = 1 << 18;
/// The lower bits of a key's hash are poorly mixed, so they do not choose its miss counter.
const MISS_HASH_SHIFT: u32 = 40;
/// Up to this many abandoned slots are never worth a compaction.
const MAX_IGNORED_SLOTS: usize = 1 << 12;

/// Looks `key` up in `table`, and returns the path's slot and the path.
#[inline(always)]
pub fn find_path(table: PathTable, slots: &[Path], key: PathKey) -> Option<(usize, &Path)> {
    let first = table.slot(key, 0);
    let path = slots.get(first)?;
    if path.key == key {
        return Some((first, path));
    }
    ptframe_sdk::cold_path();
    for probes in 1..table.size() {
        let slot = table.slot(key, probes);
        let path = slots.get(slot)?;
        if path.key == key {
            return Some((slot, path));
        }
        if path.key == PathKey::VACANT {
            break;
        }
    }
    None
}

/// A block's table, and how full it is.
#[derive(Clone, Copy)]
struct BlockEntry {
    table: PathTable,
    path_count: u32,
}

impl BlockEntry {
    const EMPTY: BlockEntry = BlockEntry {
        table: PathTable::EMPTY,
        path_count: 0,
    };
}

/// The paths that one worker has learned, for all blocks.
pub struct PathCache {
    /// All tables, one after another.
    slots: Vec<Path>,
    /// The end of the path in each slot.
    ends: Vec<PathEnd>,
    /// The table of each block, indexed by its id.
    blocks: Vec<BlockEntry>,
    /// The number of slots that tables left behind when they grew.
    abandoned_slots: usize,
    /// Counts of failed look-ups, indexed by a hash of the block and the key.
    misses: Vec<u8>,
}

impl Default for PathCache {
    fn default() -> Self {
        PathCache {
            slots: vec![Path::empty(PathKey::VACANT)],
            ends: vec![PathEnd::default()],
            blocks: Vec::new(),
            abandoned_slots: 0,
            misses: vec![0; MISS_COUNTERS],
        }
    }
}

impl PathCache {
    /// The slots of all tables, for [`find_path`].
    #[inline]
    pub fn slots(&self) -> &[Path] {
        &self.slots
    }

    /// Whether the cache has used more than half of the memory that it may.
    pub fn is_half_full(&self) -> bool {
        self.slots.len() > MAX_SLOTS / 2
    }

    /// The end of the path in `slot`.
    #[inline]
    pub fn end(&self, slot: usize) -> PathEnd {
        self.ends[slot]
    }

    /// The table of the paths that start at `block`.
    #[inline]
    pub fn table_of(&self, block: BlockId) -> PathTable {
        self.blocks
            .get(block.0 as usize)
            .map_or(PathTable::EMPTY, |entry| entry.table)
    }

    /// Points the path in `slot` to where its next block's table is now. Returns whether that table
    /// had moved.
    pub fn relink(&mut self, slot: usize) -> bool {
        let table = self.table_of(self.ends[slot].block);
        let old_table = std::mem::replace(&mut self.slots[slot].next_table, table);
        old_table != table
    }

    /// Counts a failed look-up. Returns whether the key has now failed often enough to be learned.
    pub fn count_miss(&mut self, block: BlockId, key: PathKey) -> bool {
        let hash = (key.hash() >> MISS_HASH_SHIFT) as usize ^ block.0 as usize;
        let misses = &mut self.misses[hash % MISS_COUNTERS];
        let is_enough = usize::from(*misses) >= self.slots.len() / SLOTS_PER_REQUIRED_MISS;
        *misses = if is_enough { 0 } else { *misses + 1 };
        is_enough
    }

    /// Caches the path from `block` that `learn` gives. Returns false if there is no room, or no
    /// such path. Other paths may move to new slots.
    pub fn add(&mut self, block: BlockId, learn: impl FnOnce() -> Option<(Path, PathEnd)>) -> bool {
        let index = block.0 as usize;
        if index >= self.blocks.len() {
            self.blocks.resize(index + 1, BlockEntry::EMPTY);
        }
        let BlockEntry { table, path_count } = self.blocks[index];
        // Tables are kept nearly full, because a probe costs less than a larger footprint.
        let size = (path_count as usize * 5 / 4 + 1).next_power_of_two();
        let grows = path_count == 0 || size > table.size();
        if grows && self.slots.len() + size > MAX_SLOTS {
            return false;
        }
        let Some((mut path, end)) = learn() else {
            return false;
        };
        if grows {
            self.grow_table(index, size);
        }
        path.next_table = self.table_of(end.block);
        self.insert(self.table_of(block), path, end);
        self.blocks[index].path_count += 1;
        if self.abandoned_slots > (self.slots.len() / 4).max(MAX_IGNORED_SLOTS) {
            self.compact();
        }
        true
    }

    /// Moves a block's paths to a new table of `size` slots, after all other tables.
    fn grow_table(&mut self, block: usize, size: usize) {
        let table = PathTable::new(self.slots.len(), size);
        let old = std::mem::replace(&mut self.blocks[block].table, table);
        let slot_count = table.start() + size;
        self.slots.resize(slot_count, Path::empty(PathKey::VACANT));
        self.ends.resize(slot_count, PathEnd::default());
        if old != PathTable::EMPTY {
            self.abandoned_slots += old.size();
        }
        // The old slots stay vacant, so a path that still points there finds nothing and is
        // relinked.
        for slot in old.start()..old.start() + old.size() {
            let path = std::mem::replace(&mut self.slots[slot], Path::empty(PathKey::VACANT));
            if path.key != PathKey::VACANT {
                self.insert(table, path, self.ends[slot]);
            }
        }
    }

    /// Closes the gaps that grown tables have left, so that the rest take fewer pages. Any
    /// [`PathTable`] that is held outside the cache becomes invalid.
    fn compact(&mut self) {
        let mut tables: Vec<&mut PathTable> = self
            .blocks
            .iter_mut()
            .map(|entry| &mut entry.table)
            .filter(|table| **table != PathTable::EMPTY)
            .collect();
        tables.sort_by_cached_key(|table| table.start());
        // Slot 0 stays the empty table.
        let mut length = 1;
        for table in tables {
            let old = std::mem::replace(table, PathTable::new(length, table.size()));
            for slot in old.start()..old.start() + old.size() {
                self.slots.swap(slot, length);
                self.ends[length] = self.ends[slot];
                length += 1;
            }
        }
        self.slots.truncate(length);
        self.ends.truncate(length);
        self.abandoned_slots = 0;
        for slot in 0..length {
            self.relink(slot);
        }
    }

    /// Puts a path into the first vacant slot that a look-up of its key would try.
    fn insert(&mut self, table: PathTable, path: Path, end: PathEnd) {
        for probes in 0..table.size() {
            let slot = table.slot(path.key, probes);
            if self.slots[slot].key == PathKey::VACANT {
                self.slots[slot] = path;
                self.ends[slot] = end;
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKS: u32 = 500;
    const TARGETS: u32 = 40;

    /// Looks a path up, adding it first if it is missing, and returns its step.
    fn step_of(paths: &mut PathCache, block: u32, target: u32) -> u32 {
        let block = BlockId(block);
        let key = PathKey::of_target(target.into()).unwrap();
        if find_path(paths.table_of(block), paths.slots(), key).is_none() {
            let mut path = Path::empty(key);
            path.step = block.0 * 1000 + target;
            let end = PathEnd {
                block: BlockId(block.0 / 2),
                flags: block.0,
            };
            assert!(paths.add(block, || Some((path, end))));
        }
        let (slot, path) = find_path(paths.table_of(block), paths.slots(), key).unwrap();
        assert_eq!(paths.end(slot).flags, block.0);
        path.step
    }

    #[test]
    fn paths_survive_the_growth_and_compaction_of_their_tables() {
        let mut paths = PathCache::default();
        for _pass in 0..2 {
            for target in 0..TARGETS {
                for block in 0..BLOCKS {
                    assert_eq!(step_of(&mut paths, block, target), block * 1000 + target);
                }
            }
        }
        let path_count: u32 = paths.blocks.iter().map(|entry| entry.path_count).sum();
        assert_eq!(path_count, TARGETS * BLOCKS);
        assert!(paths.slots.len() < 3 * path_count as usize);
    }
}
