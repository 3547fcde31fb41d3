//! Remembers where a packet led from a block, so that a recurring one costs one look-up for all its edges.

use super::walk::shape_of;
use crate::packet::Outcomes;
use crate::state::ReturnStack;
use ptframe_sdk::{BlockCache, BlockId, Exit, Host, NONE, Place, branch};
use ptframe_x86::tag;

/// The flags that tell the kind of a branch instruction.
pub const KIND_FLAGS: u32 =
    branch::BRANCH | branch::CALL | branch::RETURN | branch::CONDITIONAL | branch::SYSCALL | branch::INTERRUPT;

/// Most keys occur a few times only, and learning one costs as much as walking it several times.
const MISSES_BEFORE_LEARNING: u8 = 6;
const MISS_COUNTERS: usize = 1 << 18;
const FIRST_SLOTS: usize = 1 << 12;
/// 32 MiB. A compiler's run fills a third of that.
const MOST_SLOTS: usize = 1 << 20;
const MOST_EDGES: usize = 48;

/// A block, and what the trace and the return stack say there.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Key {
    /// A TIP's target, or else a TNT's outcomes with the top of the return stack above them.
    operand: u64,
    block: u32,
}

impl Key {
    const IS_TARGET: u32 = 1 << 31;
    const VACANT: Key = Key { operand: 0, block: NONE };

    /// `site` is the top of the return stack if `block` returns, or else [`ReturnStack::NOTHING`].
    #[inline]
    pub fn outcomes(block: BlockId, outcomes: u8, site: BlockId) -> Key {
        Key { operand: u64::from(site.0) << 32 | u64::from(outcomes), block: block.0 }
    }

    #[inline]
    pub fn target(block: BlockId, target: u64) -> Key {
        Key { operand: target, block: block.0 | Key::IS_TARGET }
    }

    #[inline]
    fn hash(self) -> usize {
        let mixed = (self.operand ^ u64::from(self.block) << 8).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> 44) as usize
    }
}

/// Edges that run in a row, and their effect. Two fit in a cache line.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Path {
    key: Key,
    pub step: u32,
    pub next: BlockId,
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
    const VACANT: Path = Path {
        key: Key::VACANT,
        step: 0,
        next: BlockId(0),
        calls: [ReturnStack::NOTHING; 2],
        instructions: 0,
        rest: 0,
        kind: 0,
    };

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

/// What decides whether a branch needs more care than a path can give.
#[derive(Clone, Copy)]
pub struct Rules {
    pub split: u64,
    pub switch_address: Option<u64>,
    pub compresses_returns: bool,
}

impl Rules {
    /// Whether a branch keeps the address space and the thread.
    #[inline]
    pub fn is_near(&self, source: u64, target: u64) -> bool {
        (source < self.split) == (target < self.split) && Some(target) != self.switch_address
    }
}

/// A hash table with linear probing. The standard one would touch two cache lines for each look-up.
pub struct Paths {
    slots: Vec<Path>,
    count: usize,
    misses: Vec<u8>,
}

impl Default for Paths {
    fn default() -> Self {
        Paths { slots: vec![Path::VACANT; FIRST_SLOTS], count: 0, misses: vec![0; MISS_COUNTERS] }
    }
}

impl Paths {
    pub fn clear(&mut self) {
        *self = Paths::default();
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&Path> {
        let mut index = key.hash();
        loop {
            let path = &self.slots[index & (self.slots.len() - 1)];
            if path.key == key {
                return Some(path);
            }
            if path.key.block == NONE {
                return None;
            }
            index += 1;
        }
    }

    /// Counts a failed look-up, and learns the path if its key is common. Returns whether it did.
    #[inline(never)]
    pub fn learn(&mut self, key: Key, blocks: &mut BlockCache, host: &Host, rules: Rules) -> bool {
        let misses = &mut self.misses[key.hash() % MISS_COUNTERS];
        *misses = (*misses + 1) % MISSES_BEFORE_LEARNING;
        if *misses != 0 || self.count >= MOST_SLOTS / 2 {
            return false;
        }
        let Some(path) = trace_out(key, blocks, host, rules) else { return false };
        self.count += 1;
        if self.count > self.slots.len() / 3 && self.slots.len() < MOST_SLOTS {
            let larger = vec![Path::VACANT; self.slots.len() * 2];
            let old = std::mem::replace(&mut self.slots, larger);
            old.into_iter().filter(|path| path.key != Key::VACANT).for_each(|path| self.insert(path));
        }
        self.insert(path);
        true
    }

    fn insert(&mut self, path: Path) {
        let mask = self.slots.len() - 1;
        let mut index = path.key.hash();
        while self.slots[index & mask].key != Key::VACANT {
            index += 1;
        }
        self.slots[index & mask] = path;
    }
}

/// Walks as far as `key` decides and a [`Path`] can tell, without reporting anything.
fn trace_out(key: Key, blocks: &mut BlockCache, host: &Host, rules: Rules) -> Option<Path> {
    let target = (key.block & Key::IS_TARGET != 0).then_some(key.operand);
    let (mut outcomes, site) = match target {
        Some(_) => (Outcomes(0b11), None),
        None => (Outcomes(key.operand & 0xff), Some(BlockId((key.operand >> 32) as u32))),
    };
    let mut site = site.filter(|&site| site != ReturnStack::NOTHING);
    let only_direct = outcomes.is_empty();
    let mut path = Path { key, next: BlockId(key.block & !Key::IS_TARGET), ..Path::VACANT };
    let (mut steps, mut open_calls, mut returns) = ([0; MOST_EDGES], 0, false);
    let mut count = 0;
    while count < MOST_EDGES && (only_direct || !outcomes.is_empty()) {
        let (block, shape) = (path.next, shape_of(blocks, path.next, host));
        let place = blocks[block].place;
        let (is_call, is_return) = (shape.tag & tag::PUSHES_RETURN != 0, shape.tag & tag::NEAR_RETURN != 0);
        let Ok(instructions) = u16::try_from(u32::from(path.instructions) + shape.instructions) else { break };
        if is_call && open_calls == path.calls.len() {
            break;
        }
        let mut rest = outcomes;
        let link = match (shape.exit, target) {
            (Exit::Direct, _) if leads_to_decision(block, blocks, host, rules) => blocks.follow(block, true, host),
            _ if only_direct => break,
            (Exit::Conditional, None) => blocks.follow(block, rest.next() == Some(true), host),
            (Exit::Indirect, _) => {
                let compressed = is_return && rules.compresses_returns && rest.next() == Some(true);
                let innermost = path.calls[..open_calls].last().copied().or(site).filter(|_| compressed);
                let address = target.or(innermost.map(|site| blocks[site].place.address));
                let Some(address) = address.filter(|&address| rules.is_near(place.address, address)) else { break };
                if target.is_some() {
                    rest = Outcomes::EMPTY;
                }
                blocks.jump(block, Place { address, ..place }, host)
            }
            _ => break,
        };
        if is_call {
            path.calls[open_calls] = blocks.follow(block, false, host).to;
            open_calls += 1;
        } else if is_return && open_calls > 0 {
            open_calls -= 1;
            path.calls[open_calls] = ReturnStack::NOTHING;
        } else if is_return {
            (returns, site) = (true, None);
        }
        (path.next, path.instructions, path.kind) = (link.to, instructions, (shape.flags & KIND_FLAGS) as u8);
        (steps[count], outcomes) = (link.step, rest);
        count += 1;
    }
    path.step = match steps[..count] {
        [] => return None,
        [step] => step,
        _ => host.define_path(&steps[..count]),
    };
    let next_returns = shape_of(blocks, path.next, host).tag & tag::NEAR_RETURN != 0;
    path.rest = outcomes.0 as u8 | if next_returns { Path::TOP } else { 0 };
    path.kind |= if returns { Path::TOP } else { 0 };
    Some(path)
}

/// Whether the direct branches from `block` are ordinary ones, and soon reach a branch that a packet decides.
fn leads_to_decision(mut block: BlockId, blocks: &mut BlockCache, host: &Host, rules: Rules) -> bool {
    for _ in 0..MOST_EDGES {
        let shape = shape_of(blocks, block, host);
        match shape.exit {
            Exit::Direct if shape.tag & tag::EMULATED_PTWRITE == 0 && Some(shape.target) != rules.switch_address => {
                block = blocks.follow(block, true, host).to;
            }
            exit => return matches!(exit, Exit::Conditional | Exit::Indirect),
        }
    }
    false
}
