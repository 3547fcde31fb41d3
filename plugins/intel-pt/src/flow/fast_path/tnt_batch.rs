//! The fastest inner loop, for output without times. It follows a [`PacketRun`], and ignores where
//! one TNT packet ended and the next began.
//!
//! The CPU cuts the same sequence of branches into TNT packets differently each time, and every
//! cut would need paths of its own. This loop forms its own groups of bits, counted from the last
//! target or return, so it needs far fewer paths.
//!
//! A run does not know where its packets were, so the loop cannot hand over in the middle of one.
//! It collects the steps in a buffer instead. If any part of the run can have no path, the buffer
//! is dropped, and the packet loop and the slow path decode those packets.

use super::cursor::PathCursor;
use super::key::PathKey;
use super::packet_run::PacketRun;
use crate::packet::TntBits;
use crate::state::ReturnStack;
use ptframe_sdk::BlockId;
use ptframe_sdk::cold_path;
use std::hint::black_box;

/// The limit on the steps of one run. Each pushes at most two calls, and all of those must fit in
/// a [`StackView`](crate::state::StackView).
pub const MAX_STEPS: usize = 16_000;
/// The usual number of TNT bits in a key. More bits save look-ups.
pub const WIDE_GROUP: u32 = 10;
/// The number of TNT bits in a key for code that branches at random, which would need too many
/// paths with wide groups.
pub const NARROW_GROUP: u32 = 3;

/// The memory that a worker reuses for every run.
pub struct BatchBuffers {
    pub(super) run: PacketRun,
    pub(super) steps: Box<[u32; MAX_STEPS]>,
    /// The return stack at the start of the run, for the case that it cannot be followed.
    pub(super) saved_calls: Vec<BlockId>,
    /// This is set for good once wide groups have filled half of the path cache.
    pub(super) uses_narrow_groups: bool,
}

impl Default for BatchBuffers {
    fn default() -> Self {
        BatchBuffers {
            run: PacketRun::default(),
            steps: Box::new([0; MAX_STEPS]),
            saved_calls: Vec::new(),
            uses_narrow_groups: false,
        }
    }
}

/// How much of a run has been followed. The loop resumes from it after a path has been learned.
#[derive(Clone, Copy, Default)]
pub struct BatchProgress {
    /// The number of entries whose bits have been shifted into `bits`.
    pub entries: usize,
    pub bits: u64,
    /// The number of the newest of `bits` that are still to be followed.
    pub bits_left: u32,
    /// The target to follow after those bits, or [`PathKey::VACANT`].
    pub target: PathKey,
    /// The number of steps in the buffer.
    pub steps: usize,
    /// The number of instructions in those steps.
    pub instructions: u64,
}

/// The loop's state, from a start until it stops.
pub struct BatchLoop<'a, 'b> {
    pub cursor: PathCursor<'a, 'b>,
    pub steps: &'a mut [u32; MAX_STEPS],
    pub progress: BatchProgress,
}

impl BatchLoop<'_, '_> {
    /// Follows the rest of `run`, with up to `GROUP` bits in a key. The error is the first key that
    /// has no path, or whose step does not fit in the buffer.
    #[inline(always)]
    pub fn run<const GROUP: u32>(&mut self, run: &PacketRun) -> Result<(), PathKey> {
        let entries = run.entries();
        loop {
            while self.progress.bits_left >= GROUP {
                let oldest = self.progress.bits >> (self.progress.bits_left - GROUP);
                self.follow_bits::<GROUP>(TntBits(oldest), GROUP)?;
            }
            if self.progress.target != PathKey::VACANT {
                self.follow_target::<GROUP>()?;
            }
            let Some(entry) = entries.get(self.progress.entries) else {
                break;
            };
            self.progress.bits = self.progress.bits << entry.bit_count | entry.bits;
            self.progress.bits_left += entry.bit_count;
            self.progress.target = entry.target;
            self.progress.entries += 1;
        }
        while self.progress.bits_left != 0 {
            self.follow_bits::<GROUP>(TntBits(self.progress.bits), self.progress.bits_left)?;
        }
        Ok(())
    }

    /// Follows the remaining bits and then the target, which mostly takes one path.
    #[inline(always)]
    fn follow_target<const GROUP: u32>(&mut self) -> Result<(), PathKey> {
        loop {
            let bits = TntBits(self.progress.bits);
            // A key has no room for both a target and a block to return to.
            if self.cursor.last.next_returns() && self.progress.bits_left != 0 {
                self.follow_bits::<GROUP>(bits, self.progress.bits_left)?;
                continue;
            }
            let bits = bits.newest(self.progress.bits_left);
            let unused = self.follow_path::<GROUP>(self.progress.target.preceded_by(bits))?;
            // A target that was not reached counts as one.
            let Some(unused_bits) = unused.checked_sub(1) else {
                self.progress.bits_left = 0;
                self.progress.target = PathKey::VACANT;
                return Ok(());
            };
            self.progress.bits_left = unused_bits.into();
        }
    }

    /// Follows one path for the newest `count` of `bits`. It may use only some of them.
    #[inline(always)]
    fn follow_bits<const GROUP: u32>(&mut self, bits: TntBits, count: u32) -> Result<(), PathKey> {
        let bits = bits.newest(count);
        // Both `if`s must be real branches in the machine code. Then most look-ups wait neither for
        // the return stack, nor for the number of bits that the path before them left unused.
        let unused = if self.cursor.last.next_returns() {
            cold_path();
            self.follow_path::<GROUP>(PathKey::of_bits(bits, self.cursor.returns.top()))?
        } else {
            self.follow_path::<GROUP>(PathKey::of_bits(bits, ReturnStack::NOTHING))?
        };
        self.progress.bits_left -= count;
        if unused != 0 {
            cold_path();
            // Without `black_box` the compiler would always add, and the next key would wait.
            self.progress.bits_left += u32::from(black_box(unused));
        }
        Ok(())
    }

    /// Looks up the path for `key`, stores its step, and moves to its end. Returns
    /// [`Path::unused`](super::path::Path::unused).
    #[inline(always)]
    fn follow_path<const GROUP: u32>(&mut self, key: PathKey) -> Result<u8, PathKey> {
        let Some((slot, path)) = self.cursor.find(key) else {
            cold_path();
            return Err(key);
        };
        let Some(free_step) = self.steps.get_mut(self.progress.steps) else {
            cold_path();
            return Err(key);
        };
        *free_step = path.step;
        self.progress.steps += 1;
        // Where narrow groups are needed, no path says which will follow.
        if GROUP != NARROW_GROUP {
            self.cursor.prefetch_after(slot, path);
        }
        self.cursor.advance(path);
        Ok(path.unused)
    }
}
