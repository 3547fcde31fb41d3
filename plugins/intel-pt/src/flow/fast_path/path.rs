//! Where a packet leads from a block: several edges in a row, and their effect on the decoder.

use super::cache::PathTable;
use crate::packet::TntBits;
use crate::state::ReturnStack;
use ptframe_sdk::{BlockId, Exit, Shape, branch};
use ptframe_x86::tag;
use std::cell::Cell;

/// The flags that tell the kind of a branch instruction.
pub const KIND_FLAGS: u32 = branch::BRANCH
    | branch::CALL
    | branch::RETURN
    | branch::CONDITIONAL
    | branch::SYSCALL
    | branch::INTERRUPT;

/// What the trace and the return stack say at a block: up to 14 outcomes, and above them the target that follows
/// them or a return site.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PathKey(u64);

impl PathKey {
    /// Outcomes have a leading 1, so no key is 0.
    pub const VACANT: PathKey = PathKey(0);
    const HAS_TARGET: u64 = 1 << 15;

    /// `site` is the top of the return stack if the block returns, or else [`ReturnStack::NOTHING`].
    #[inline]
    pub fn of_outcomes(outcomes: TntBits, site: BlockId) -> PathKey {
        PathKey(u64::from(site.0) << 16 | outcomes.0)
    }

    /// `None` for the rare address that needs more than 48 bits.
    #[inline]
    pub fn of_target(target: u64) -> Option<PathKey> {
        let key = PathKey(target << 16 | PathKey::HAS_TARGET | TntBits::EMPTY.0);
        (key.target() == Some(target)).then_some(key)
    }

    /// Puts outcomes before a bare target.
    #[inline]
    pub fn after(self, outcomes: TntBits) -> PathKey {
        PathKey(self.0 - TntBits::EMPTY.0 + outcomes.0)
    }

    pub fn outcomes(self) -> TntBits {
        TntBits(self.0 & (PathKey::HAS_TARGET - 1))
    }

    #[inline]
    pub fn target(self) -> Option<u64> {
        (self.0 & PathKey::HAS_TARGET != 0).then_some((self.0 as i64 >> 16) as u64)
    }

    pub fn site(self) -> Option<BlockId> {
        Some(BlockId((self.0 >> 16) as u32))
            .filter(|&site| self.target().is_none() && site != ReturnStack::NOTHING)
    }

    #[inline]
    pub fn hash(self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// All that the inner loops need. Two fit in a cache line.
#[derive(Clone)]
#[repr(C, align(32))]
pub struct Path {
    pub key: PathKey,
    pub step: u32,
    /// The table of the next block, unless that has moved since.
    pub next_table: PathTable,
    /// The calls that are still open at its end.
    pub calls: [BlockId; 2],
    /// A guess, for [`Trail::advance`](super::cursor::Trail::advance).
    pub later_slot: Cell<u32>,
    pub instructions: u16,
    /// How many of its key's outcomes it leaves, plus one if it does not reach the key's target.
    pub left: u8,
    bits: u8,
}

/// What is needed only of the last path that a loop took.
#[derive(Clone, Copy, Default)]
pub struct PathEnd {
    pub block: BlockId,
    /// The last branch's kind.
    pub flags: u32,
}

impl Path {
    const RETURNS: u8 = 1;
    const NEXT_RETURNS: u8 = 2;
    const NEXT_DECIDES: u8 = 4;
    const CALLS_SHIFT: u8 = 6;

    pub fn empty(key: PathKey) -> Path {
        let (calls, later_slot) = ([ReturnStack::NOTHING; 2], Cell::new(0));
        Path {
            key,
            step: 0,
            next_table: PathTable::EMPTY,
            calls,
            later_slot,
            instructions: 0,
            left: 0,
            bits: 0,
        }
    }

    pub fn set_stack_effect(&mut self, returns: bool, call_count: usize) {
        self.bits |=
            if returns { Path::RETURNS } else { 0 } | (call_count as u8) << Path::CALLS_SHIFT;
    }

    #[inline]
    pub fn set_next_shape(&mut self, shape: &Shape) {
        self.bits |= if shape.tag & tag::NEAR_RETURN != 0 {
            Path::NEXT_RETURNS
        } else {
            0
        };
        self.bits |= if matches!(shape.exit, Exit::Conditional | Exit::Indirect) {
            Path::NEXT_DECIDES
        } else {
            0
        };
    }

    /// Whether the next block ends in a near return.
    #[inline]
    pub fn next_returns(&self) -> bool {
        self.bits & Path::NEXT_RETURNS != 0
    }

    /// Whether the next block ends in a branch that a packet decides.
    #[inline]
    pub fn next_decides(&self) -> bool {
        self.bits & Path::NEXT_DECIDES != 0
    }

    /// Whether it returns from an earlier call.
    #[inline]
    pub fn returns(&self) -> bool {
        self.bits & Path::RETURNS != 0
    }

    #[inline]
    pub fn call_count(&self) -> u8 {
        self.bits >> Path::CALLS_SHIFT
    }
}
