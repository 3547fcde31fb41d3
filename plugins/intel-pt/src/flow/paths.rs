//! Remembers where a packet led from a block, so that a recurring one costs one look-up for all its edges.
//!
//! Decoding is a chain of such look-ups, each waiting for the one before, so its speed is that of memory. Hence each
//! block has a small hash table of its own, and a path points straight to the table of the block where it ends. Tables
//! lie in the order in which their blocks first ran, so code that runs together shares pages, which one big table would not.

use crate::state::ReturnStack;
use ptframe_sdk::{BlockId, branch};

/// The flags that tell the kind of a branch instruction.
pub const KIND_FLAGS: u32 =
    branch::BRANCH | branch::CALL | branch::RETURN | branch::CONDITIONAL | branch::SYSCALL | branch::INTERRUPT;

/// Many keys are rare. Learning one costs more than walking it a few times, and takes memory for good.
const MISSES_BEFORE_LEARNING: u8 = 6;
const MISS_COUNTERS: usize = 1 << 18;
/// 32 MiB, several times what a compiler's run needs.
const MOST_SLOTS: usize = 1 << 20;
/// Gaps that are not worth closing.
const FEW_SLOTS: usize = 1 << 12;

/// What the trace and the return stack say at a block: a TIP's target, or a TNT's outcomes and a return site.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(u64);

pub enum Question {
    Target(u64),
    Outcomes(u8, Option<BlockId>),
}

impl Key {
    /// No code lies at an address whose top bits are 01, so those stand for outcomes.
    const VACANT: Key = Key(1 << 62);

    /// `site` is the top of the return stack if the block returns, or else [`ReturnStack::NOTHING`].
    #[inline]
    pub fn outcomes(outcomes: u8, site: BlockId) -> Key {
        Key(Key::VACANT.0 | u64::from(site.0) << 8 | u64::from(outcomes))
    }

    #[inline]
    pub fn target(target: u64) -> Option<Key> {
        (target >> 62 != 1).then_some(Key(target))
    }

    pub fn question(self) -> Question {
        let site = Some(BlockId((self.0 >> 8) as u32)).filter(|&site| site != ReturnStack::NOTHING);
        if self.0 >> 62 == 1 { Question::Outcomes(self.0 as u8, site) } else { Question::Target(self.0) }
    }

    #[inline]
    fn hash(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
    }
}

/// Where a block's table starts, and below that the logarithm of its size. The default is an empty table.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Table(u32);

impl Table {
    fn new(start: usize, size: usize) -> Table {
        Table((start as u32) << 5 | size.ilog2())
    }

    #[inline]
    fn start(self) -> usize {
        (self.0 >> 5) as usize
    }

    #[inline]
    fn size(self) -> usize {
        1 << (self.0 & 31)
    }

    /// The slot to try after `probes` others.
    #[inline]
    fn slot(self, key: Key, probes: usize) -> usize {
        self.start() + ((key.hash() + probes) & (self.size() - 1))
    }
}

/// Edges that run in a row, and their effect. Two fit in a cache line.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Path {
    key: Key,
    pub step: u32,
    pub next: BlockId,
    /// The table of `next`, unless that has moved since.
    pub next_table: Table,
    /// The calls that are still open at its end.
    pub calls: [BlockId; 2],
    pub instructions: u16,
    /// The outcomes that it leaves, and on top whether `next` returns.
    rest: u8,
    /// The last branch's kind, and on top whether the path returns from an earlier call.
    kind: u8,
}

impl Path {
    const TOP: u8 = 0x80;
    const VACANT: Path = Path::empty(Key::VACANT, BlockId(0));

    pub const fn empty(key: Key, block: BlockId) -> Path {
        let calls = [ReturnStack::NOTHING; 2];
        Path { key, step: 0, next: block, next_table: Table(0), calls, instructions: 0, rest: 0, kind: 0 }
    }

    pub fn set_end(&mut self, rest: u8, next_returns: bool, last_flags: u32, returns: bool) {
        self.rest = rest | if next_returns { Path::TOP } else { 0 };
        self.kind = (last_flags & KIND_FLAGS) as u8 | if returns { Path::TOP } else { 0 };
    }

    /// The outcomes that it leaves. A TIP counts as one outcome.
    #[inline]
    pub fn rest(&self) -> u8 {
        self.rest & !Path::TOP
    }

    #[inline]
    pub fn next_returns(&self) -> bool {
        self.rest & Path::TOP != 0
    }

    #[inline]
    pub fn returns(&self) -> bool {
        self.kind & Path::TOP != 0
    }

    #[inline]
    pub fn last_flags(&self) -> u32 {
        (self.kind & !Path::TOP).into()
    }
}

pub struct Paths {
    slots: Vec<Path>,
    /// By block: its table, and the number of paths in it.
    tables: Vec<(Table, u32)>,
    misses: Vec<u8>,
    /// The slot of the latest path found.
    latest: usize,
    /// The slots of tables that have moved.
    abandoned: usize,
}

impl Default for Paths {
    fn default() -> Self {
        Paths { slots: vec![Path::VACANT], tables: Vec::new(), misses: vec![0; MISS_COUNTERS], latest: 0, abandoned: 0 }
    }
}

impl Paths {
    #[inline]
    pub fn table_of(&self, block: BlockId) -> Table {
        self.tables.get(block.0 as usize).map_or(Table::default(), |entry| entry.0)
    }

    #[inline]
    pub fn get(&mut self, table: Table, key: Key) -> Option<&Path> {
        let (mut slot, mut probes) = (table.slot(key, 0), 0);
        while self.slots[slot].key != key {
            std::hint::cold_path();
            probes += 1;
            if self.slots[slot].key == Key::VACANT || probes == table.size() {
                return None;
            }
            slot = table.slot(key, probes);
        }
        self.latest = slot;
        Some(&self.slots[slot])
    }

    /// After a failed look-up in `tried`: the table to try next, if the block's has moved or `learn` adds to it.
    #[inline]
    pub fn retry(
        &mut self,
        block: BlockId,
        tried: Table,
        key: Key,
        learn: impl FnOnce() -> Option<Path>,
    ) -> Option<Table> {
        if self.table_of(block) == tried {
            let misses = &mut self.misses[Key(key.0 ^ u64::from(block.0) << 20).hash() % MISS_COUNTERS];
            *misses = (*misses + 1) % MISSES_BEFORE_LEARNING;
            if *misses != 0 || !self.make_room(block) {
                return None;
            }
            let path = learn()?;
            self.insert(self.table_of(block), Path { next_table: self.table_of(path.next), ..path });
            self.tables[block.0 as usize].1 += 1;
            if self.abandoned > (self.slots.len() / 4).max(FEW_SLOTS) {
                self.compact();
            }
        }
        let table = self.table_of(block);
        if self.slots[self.latest].next == block {
            self.slots[self.latest].next_table = table;
        }
        Some(table)
    }

    /// Moves a block's paths to a larger table if one more would crowd it. Returns whether there is room.
    fn make_room(&mut self, block: BlockId) -> bool {
        let index = block.0 as usize;
        if index >= self.tables.len() {
            self.tables.resize(index + 1, Default::default());
        }
        let (old, count) = self.tables[index];
        // Tables are kept nearly full, because a probe costs less than a larger footprint.
        let size = (count as usize * 5 / 4 + 1).next_power_of_two();
        if old != Table::default() && size <= old.size() {
            return true;
        }
        let start = self.slots.len();
        if start + size > MOST_SLOTS {
            return false;
        }
        let table = Table::new(start, size);
        self.slots.resize(start + size, Path::VACANT);
        self.tables[index].0 = table;
        self.abandoned += if count == 0 { 0 } else { old.size() };
        // The old slots are never used again, so a path that still points there finds nothing and is corrected.
        for slot in old.start()..old.start() + old.size() {
            let path = std::mem::replace(&mut self.slots[slot], Path::VACANT);
            if path.key != Key::VACANT {
                self.insert(table, path);
            }
        }
        true
    }

    /// Closes the gaps that moved tables have left, so that the rest take fewer pages. This voids every [`Table`].
    fn compact(&mut self) {
        let mut slots = Vec::with_capacity(self.slots.len());
        slots.push(Path::VACANT);
        for (table, _) in self.tables.iter_mut().filter(|entry| entry.0 != Table::default()) {
            let old = std::mem::replace(table, Table::new(slots.len(), table.size()));
            slots.extend_from_slice(&self.slots[old.start()..][..old.size()]);
        }
        slots.iter_mut().for_each(|path| path.next_table = self.table_of(path.next));
        (self.slots, self.abandoned, self.latest) = (slots, 0, 0);
    }

    fn insert(&mut self, table: Table, path: Path) {
        let mut slots = (0..table.size()).map(|probes| table.slot(path.key, probes));
        if let Some(slot) = slots.find(|&slot| self.slots[slot].key == Key::VACANT) {
            self.slots[slot] = path;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step_of(paths: &mut Paths, block: u32, target: u64) -> u32 {
        let (block, key) = (BlockId(block), Key::target(target).unwrap());
        let learn = || Some(Path { step: block.0 * 1000 + target as u32, ..Path::empty(key, BlockId(block.0 / 2)) });
        loop {
            let table = paths.table_of(block);
            if let Some(path) = paths.get(table, key) {
                return path.step;
            }
            paths.retry(block, table, key, learn);
        }
    }

    #[test]
    fn paths_survive_the_growth_and_compaction_of_their_tables() {
        let mut paths = Paths::default();
        for (target, block) in (0..2).flat_map(|_| 0..40).flat_map(|target| (0..500).map(move |block| (target, block)))
        {
            assert_eq!(step_of(&mut paths, block, target), block * 1000 + target as u32);
        }
        assert_eq!(paths.tables.iter().map(|table| table.1).sum::<u32>(), 40 * 500);
        assert!(paths.slots.len() < 3 * 40 * 500);
    }
}
