//! The fastest way, for when no branch needs a time: follows a [`Stretch`] without regard to its packets.
//!
//! TNT packets divide the same run of branches differently each time, and each way needs its own paths. Here outcomes
//! are grouped from the last target or return, so far fewer are needed. Since that forgets where packets lie, a stretch
//! is decoded on trial, and left to the other ways if anything in it is unusual.

use super::cache::PathCache;
use super::cursor::PathCursor;
use super::packet_run::{PacketRun, RunBoundary};
use super::path::PathKey;
use crate::flow::Flow;
use crate::packet::TntBits;
use crate::state::ReturnStack;
use std::hint::cold_path;

/// Their calls fit in an open return stack.
const MAX_STEPS: usize = 16_000;
/// The outcomes in a key. A wide group saves look-ups, but code that branches at random needs too many paths for it.
const WIDE: u32 = 10;
const NARROW: u32 = 4;

pub struct BatchBuffers {
    stretch: PacketRun,
    steps: Box<[u32; MAX_STEPS]>,
    is_narrow: bool,
}

impl Default for BatchBuffers {
    fn default() -> Self {
        BatchBuffers {
            stretch: PacketRun::default(),
            steps: Box::new([0; _]),
            is_narrow: false,
        }
    }
}

/// How much of a stretch has been followed.
#[derive(Clone, Copy, Default)]
struct BatchProgress {
    /// The pieces whose outcomes have been taken in. The newest `left` of those are still to follow, and then `target`.
    pieces: usize,
    outcomes: u64,
    left: u32,
    target: PathKey,
    steps: usize,
    instructions: u64,
}

impl Flow<'_, '_> {
    /// Decodes the stretches from `position` on, and returns where they end.
    pub(super) fn run_tnt_batches(&mut self, bytes: &[u8], mut position: usize) -> usize {
        let (split, until) = (self.scope.split, self.scope.until);
        let near = if self.address() < split {
            0..split
        } else {
            split..u64::MAX
        };
        while position >= self.batch_resumes_at && self.timer.coarse < until {
            let mut border = RunBoundary {
                position,
                last_ip: self.last_ip,
                timer: self.timer.clone(),
            };
            let gathered = self
                .batch
                .stretch
                .gather(bytes, &mut border, near.clone(), until);
            let Some(done) = (border.position != position)
                .then(|| self.try_stretch())
                .flatten()
            else {
                self.batch_resumes_at = gathered.read_to;
                break;
            };
            self.host.steps(&self.batch.steps[..done.steps]);
            (position, self.last_ip, self.timer) = (border.position, border.last_ip, border.timer);
            self.timer.instructions += if gathered.is_timed {
                0
            } else {
                done.instructions
            };
        }
        position
    }

    /// Changes nothing if part of the stretch has no path.
    fn try_stretch(&mut self) -> Option<BatchProgress> {
        let (block, branch_flags, calls) =
            (self.block, self.branch_flags, self.returns.calls().to_vec());
        if !self.batch.is_narrow && self.paths.is_half_full() {
            (*self.paths, self.batch.is_narrow) = (PathCache::default(), true);
        }
        let mut done = BatchProgress::default();
        loop {
            let (result, last_slot) = match self.batch.is_narrow {
                true => self.follow_known_paths::<NARROW>(&mut done),
                false => self.follow_known_paths::<WIDE>(&mut done),
            };
            self.move_past(last_slot);
            match result {
                Ok(()) => return Some(done),
                Err(key)
                    if done.steps < MAX_STEPS && (self.relink(last_slot) || self.learn(key)) => {}
                Err(_) => break,
            }
        }
        (self.block, self.branch_flags) = (block, branch_flags);
        self.returns.restore(&calls);
        None
    }

    /// Also returns the slot of the last path that it took.
    #[inline(never)]
    fn follow_known_paths<const GROUP: u32>(
        &mut self,
        done: &mut BatchProgress,
    ) -> (Result<(), PathKey>, Option<usize>) {
        let start = self.path_to_here();
        self.returns.open(|returns| {
            let cursor = PathCursor::new(self.paths.slots(), &start, returns, done.instructions);
            let mut follower = BatchLoop {
                cursor,
                steps: &mut self.batch.steps,
                done: *done,
            };
            let result = follower.run::<GROUP>(&self.batch.stretch);
            *done = BatchProgress {
                instructions: follower.cursor.instructions,
                ..follower.done
            };
            (result, follower.cursor.last_slot())
        })
    }
}

struct BatchLoop<'a, 'b> {
    cursor: PathCursor<'a, 'b>,
    steps: &'a mut [u32; MAX_STEPS],
    done: BatchProgress,
}

impl BatchLoop<'_, '_> {
    /// Stops at a key that has no path, or no room for its step.
    #[inline(always)]
    fn run<const GROUP: u32>(&mut self, stretch: &PacketRun) -> Result<(), PathKey> {
        let pieces = stretch.pieces();
        loop {
            while self.done.left >= GROUP {
                self.take_outcomes(
                    TntBits(self.done.outcomes >> (self.done.left - GROUP)),
                    GROUP,
                )?;
            }
            if self.done.target != PathKey::VACANT {
                self.take_target()?;
            }
            let Some(piece) = pieces.get(self.done.pieces) else {
                break;
            };
            self.done.outcomes = self.done.outcomes << piece.count | piece.outcomes;
            (self.done.left, self.done.target) = (self.done.left + piece.count, piece.target);
            self.done.pieces += 1;
        }
        while self.done.left != 0 {
            self.take_outcomes(TntBits(self.done.outcomes), self.done.left)?;
        }
        Ok(())
    }

    /// Takes the last outcomes and the target, mostly as one path.
    #[inline(always)]
    fn take_target(&mut self) -> Result<(), PathKey> {
        loop {
            let outcomes = TntBits(self.done.outcomes);
            // A key has no room for both a target and a return site.
            if self.cursor.last.next_returns() && self.done.left != 0 {
                self.take_outcomes(outcomes, self.done.left)?;
                continue;
            }
            let Some(left) = self
                .take(self.done.target.after(outcomes.newest(self.done.left)))?
                .checked_sub(1)
            else {
                (self.done.left, self.done.target) = (0, PathKey::VACANT);
                return Ok(());
            };
            self.done.left = left.into();
        }
    }

    /// Takes a path for the newest `count` of `outcomes`.
    #[inline(always)]
    fn take_outcomes(&mut self, outcomes: TntBits, count: u32) -> Result<(), PathKey> {
        let outcomes = outcomes.newest(count);
        // Branches, so that most look-ups wait neither for the return stack nor for what the last one left.
        let left = if self.cursor.last.next_returns() {
            cold_path();
            self.take(PathKey::of_outcomes(outcomes, self.cursor.returns.top()))?
        } else {
            self.take(PathKey::of_outcomes(outcomes, ReturnStack::NOTHING))?
        };
        self.done.left -= count;
        if left != 0 {
            cold_path();
            // Hidden from the compiler, which would make it an addition that the next key must wait for.
            self.done.left += u32::from(std::hint::black_box(left));
        }
        Ok(())
    }

    /// Returns how many outcomes the path leaves.
    #[inline(always)]
    fn take(&mut self, key: PathKey) -> Result<u8, PathKey> {
        let (Some(found @ (_, path)), Some(step)) =
            (self.cursor.find(key), self.steps.get_mut(self.done.steps))
        else {
            cold_path();
            return Err(key);
        };
        (*step, self.done.steps) = (path.step, self.done.steps + 1);
        self.cursor.advance(found);
        Ok(path.left)
    }
}
