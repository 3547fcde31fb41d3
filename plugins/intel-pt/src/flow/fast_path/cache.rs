//! Remembers where a packet led from a block, so that a recurring one costs one look-up for all its edges.
//!
//! Decoding is a chain of such look-ups, each waiting for the one before, so its speed is that of memory. Hence each
//! block has a small hash table of its own, and a path points straight to the table of the block where it ends. Tables
//! lie in the order in which their blocks first ran, so code that runs together shares pages, which one big table would not.

use super::path::{Path, PathEnd, PathKey};
use ptframe_sdk::BlockId;

/// 40 MiB, several times what a compiler's run needs.
const MAX_SLOTS: usize = 1 << 20;
/// With each so many slots in use, a key must be missed once more before it is worth the memory.
const SLOTS_FOR_A_MISS: usize = 1 << 16;
const MISS_COUNTERS: usize = 1 << 18;
/// Gaps that are not worth closing.
const FEW_SLOTS: usize = 1 << 12;

/// Where a block's table starts, and below that the shift that turns a hash into one of its slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PathTable(u32);

impl PathTable {
    pub const EMPTY: PathTable = PathTable::new(0, 1);

    const fn new(start: usize, size: usize) -> PathTable {
        PathTable((start as u32) << 6 | (63 - size.ilog2()))
    }

    #[inline]
    fn start(self) -> usize {
        (self.0 >> 6) as usize
    }

    #[inline]
    fn size(self) -> usize {
        1 << (63 - (self.0 & 63))
    }

    /// The slot to try after `probes` others.
    #[inline]
    fn slot(self, key: PathKey, probes: usize) -> usize {
        self.start() + ((key.hash() >> 1).wrapping_shr(self.0) as usize ^ probes)
    }

    #[inline(always)]
    pub fn find(self, slots: &[Path], key: PathKey) -> Option<(usize, &Path)> {
        let first = self.slot(key, 0);
        let path = slots.get(first)?;
        if path.key == key {
            return Some((first, path));
        }
        std::hint::cold_path();
        for probes in 1..self.size() {
            let slot = self.slot(key, probes);
            match slots.get(slot)? {
                path if path.key == key => return Some((slot, path)),
                path if path.key == PathKey::VACANT => break,
                _ => {}
            }
        }
        None
    }
}

pub struct PathCache {
    slots: Vec<Path>,
    /// By slot.
    ends: Vec<PathEnd>,
    /// By block: its table, and the number of paths in it.
    tables: Vec<(PathTable, u32)>,
    /// The slots of tables that have moved.
    abandoned: usize,
    /// By the hash of a block and a key.
    misses: Vec<u8>,
}

impl Default for PathCache {
    fn default() -> Self {
        PathCache {
            slots: vec![Path::empty(PathKey::VACANT)],
            ends: vec![PathEnd::default()],
            tables: Vec::new(),
            abandoned: 0,
            misses: vec![0; MISS_COUNTERS],
        }
    }
}

impl PathCache {
    #[inline]
    pub fn slots(&self) -> &[Path] {
        &self.slots
    }

    pub fn is_half_full(&self) -> bool {
        self.slots.len() > MAX_SLOTS / 2
    }

    #[inline]
    pub fn end(&self, slot: usize) -> PathEnd {
        self.ends[slot]
    }

    #[inline]
    pub fn table_of(&self, block: BlockId) -> PathTable {
        self.tables
            .get(block.0 as usize)
            .map_or(PathTable::EMPTY, |entry| entry.0)
    }

    /// Points the path in `slot` to where its next block's table is now. Returns whether that had moved.
    pub fn relink(&mut self, slot: usize) -> bool {
        let table = self.table_of(self.ends[slot].block);
        std::mem::replace(&mut self.slots[slot].next_table, table) != table
    }

    /// Counts a miss, and says whether the key has had enough of them.
    pub fn recurs(&mut self, block: BlockId, key: PathKey) -> bool {
        let misses =
            &mut self.misses[((key.hash() >> 40) as usize ^ block.0 as usize) % MISS_COUNTERS];
        let is_enough = usize::from(*misses) >= self.slots.len() / SLOTS_FOR_A_MISS;
        *misses = if is_enough { 0 } else { *misses + 1 };
        is_enough
    }

    /// Keeps the path from `block` that `learn` gives, and says whether there was one, and room. Slots may move.
    pub fn add(&mut self, block: BlockId, learn: impl FnOnce() -> Option<(Path, PathEnd)>) -> bool {
        let index = block.0 as usize;
        if index >= self.tables.len() {
            self.tables.resize(index + 1, (PathTable::EMPTY, 0));
        }
        let (table, count) = self.tables[index];
        // Tables are kept nearly full, because a probe costs less than a larger footprint.
        let size = (count as usize * 5 / 4 + 1).next_power_of_two();
        let grows = count == 0 || size > table.size();
        if grows && self.slots.len() + size > MAX_SLOTS {
            return false;
        }
        let Some((mut path, end)) = learn() else {
            return false;
        };
        if grows {
            self.move_table(index, size);
        }
        path.next_table = self.table_of(end.block);
        self.insert(self.table_of(block), path, end);
        self.tables[index].1 += 1;
        if self.abandoned > (self.slots.len() / 4).max(FEW_SLOTS) {
            self.compact();
        }
        true
    }

    fn move_table(&mut self, block: usize, size: usize) {
        let table = PathTable::new(self.slots.len(), size);
        let old = std::mem::replace(&mut self.tables[block].0, table);
        self.slots
            .resize(table.start() + size, Path::empty(PathKey::VACANT));
        self.ends.resize(table.start() + size, PathEnd::default());
        self.abandoned += if old == PathTable::EMPTY {
            0
        } else {
            old.size()
        };
        // The old slots are never used again, so a path that still points there finds nothing and is relinked.
        for slot in old.start()..old.start() + old.size() {
            let path = std::mem::replace(&mut self.slots[slot], Path::empty(PathKey::VACANT));
            if path.key != PathKey::VACANT {
                self.insert(table, path, self.ends[slot]);
            }
        }
    }

    /// Closes the gaps that moved tables have left, so that the rest take fewer pages. This voids every [`Table`].
    fn compact(&mut self) {
        let mut tables: Vec<&mut PathTable> = self
            .tables
            .iter_mut()
            .map(|entry| &mut entry.0)
            .filter(|table| **table != PathTable::EMPTY)
            .collect();
        tables.sort_by_cached_key(|table| table.start());
        let mut length = 1;
        for table in tables {
            let old = std::mem::replace(table, PathTable::new(length, table.size()));
            for slot in old.start()..old.start() + old.size() {
                self.slots.swap(slot, length);
                (self.ends[length], length) = (self.ends[slot], length + 1);
            }
        }
        self.slots.truncate(length);
        self.ends.truncate(length);
        self.abandoned = 0;
        for slot in 0..length {
            self.relink(slot);
        }
    }

    fn insert(&mut self, table: PathTable, path: Path, end: PathEnd) {
        let mut slots = (0..table.size()).map(|probes| table.slot(path.key, probes));
        if let Some(slot) = slots.find(|&slot| self.slots[slot].key == PathKey::VACANT) {
            (self.slots[slot], self.ends[slot]) = (path, end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step_of(paths: &mut PathCache, block: u32, target: u64) -> u32 {
        let (block, key) = (BlockId(block), PathKey::of_target(target).unwrap());
        if paths.table_of(block).find(paths.slots(), key).is_none() {
            let mut path = Path::empty(key);
            path.step = block.0 * 1000 + target as u32;
            assert!(paths.add(block, || Some((
                path,
                PathEnd {
                    block: BlockId(block.0 / 2),
                    flags: block.0
                }
            ))));
        }
        let (slot, path) = paths.table_of(block).find(paths.slots(), key).unwrap();
        assert_eq!(paths.end(slot).flags, block.0);
        path.step
    }

    #[test]
    fn paths_survive_the_growth_and_compaction_of_their_tables() {
        let mut paths = PathCache::default();
        for (target, block) in (0..2)
            .flat_map(|_| 0..40)
            .flat_map(|target| (0..500).map(move |block| (target, block)))
        {
            assert_eq!(
                step_of(&mut paths, block, target),
                block * 1000 + target as u32
            );
        }
        assert_eq!(
            paths.tables.iter().map(|table| table.1).sum::<u32>(),
            40 * 500
        );
        assert!(paths.slots.len() < 3 * 40 * 500);
    }
}
