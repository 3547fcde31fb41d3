//! A cached path: several edges in a row, and their effect on the decoder.

use super::key::PathKey;
use super::table::PathTable;
use crate::state::ReturnStack;
use ptframe_sdk::{BlockId, Exit, Shape};
use ptframe_x86::tag;
use std::cell::Cell;

/// Everything that the inner loops need to follow a path. Two of them fit in a cache line.
#[derive(Clone)]
#[repr(C, align(32))]
pub struct Path {
    pub key: PathKey,
    /// The host's number for the path.
    pub step: u32,
    /// The table of the block at which the path ends. It is stale if that table has moved since.
    pub next_table: PathTable,
    /// The return blocks of the calls that the path makes and does not return from. Only the first
    /// [`Path::call_count`] are valid.
    pub calls: [BlockId; 2],
    /// The slot of the path that came two after this one last time, which the cursor prefetches.
    pub prefetch_slot: Cell<u32>,
    pub instructions: u16,
    /// How much of its key the path leaves unused: the number of TNT bits, plus one if it does not
    /// reach the key's target. A path ends early before a third open call, for example.
    pub unused: u8,
    /// Three flags, and the number of `calls` in the top two bits.
    flags: u8,
}

/// Where a path ends. It is needed only when an inner loop stops, so it is kept out of [`Path`].
#[derive(Clone, Copy, Default)]
pub struct PathEnd {
    pub block: BlockId,
    /// The kind of the path's last branch.
    pub flags: u32,
}

impl Path {
    const POPS_RETURN: u8 = 1;
    const NEXT_RETURNS: u8 = 2;
    const NEXT_NEEDS_PACKET: u8 = 4;
    const CALL_COUNT_SHIFT: u8 = 6;

    /// A path without edges or effects.
    pub fn empty(key: PathKey) -> Path {
        Path {
            key,
            step: 0,
            next_table: PathTable::EMPTY,
            calls: [ReturnStack::NOTHING; 2],
            prefetch_slot: Cell::new(0),
            instructions: 0,
            unused: 0,
            flags: 0,
        }
    }

    /// Records the path's net effect on the return stack: at most one pop, and then some pushes.
    pub fn set_stack_effect(&mut self, pops_return: bool, call_count: usize) {
        if pops_return {
            self.flags |= Path::POPS_RETURN;
        }
        self.flags |= (call_count as u8) << Path::CALL_COUNT_SHIFT;
    }

    /// Records what the inner loops must know about the block at which the path ends.
    #[inline]
    pub fn set_next_shape(&mut self, shape: &Shape) {
        if shape.tag & tag::NEAR_RETURN != 0 {
            self.flags |= Path::NEXT_RETURNS;
        }
        if matches!(shape.exit, Exit::Conditional | Exit::Indirect) {
            self.flags |= Path::NEXT_NEEDS_PACKET;
        }
    }

    /// Whether the next block ends in a near return.
    #[inline]
    pub fn next_returns(&self) -> bool {
        self.flags & Path::NEXT_RETURNS != 0
    }

    /// Whether the next block ends in a branch that a packet decides.
    #[inline]
    pub fn next_needs_packet(&self) -> bool {
        self.flags & Path::NEXT_NEEDS_PACKET != 0
    }

    /// Whether the path returns from a call that was made before it.
    #[inline]
    pub fn pops_return(&self) -> bool {
        self.flags & Path::POPS_RETURN != 0
    }

    /// The number of valid entries in `calls`.
    #[inline]
    pub fn call_count(&self) -> u8 {
        self.flags >> Path::CALL_COUNT_SHIFT
    }
}
