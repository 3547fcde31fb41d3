//! Walks the code as far as the counts and histories of messages lead.
//!
//! History is used as soon as it arrives, and counts only when a message ends the run. For example,
//! a full history may lead through 300 halfwords. If the next branch message counts 310, ten are
//! left to walk.

use crate::message::History;
use ptframe_riscv::{Arrival, Prefix, Walker, tag};
use ptframe_sdk::{Exit, Shape, error};
use std::collections::VecDeque;

/// An encoder keeps at most 32 return addresses.
const MAX_RETURNS: usize = 64;
/// The most halfwords that one message counts: 22 bits and one for overflow.
const MAX_COUNT: u64 = 1 << 23;
/// More direct jumps in a row than this, on the way to a conditional branch, are an endless loop.
const MAX_DIRECT_JUMPS: u32 = 1 << 15;

/// One of the kinds in [`error`], or [`UNKNOWN_RETURN`].
pub type Lost = u64;
/// A return was left out of the trace, and its call is not known.
pub const UNKNOWN_RETURN: Lost = u64::MAX;

/// Where a run has ended.
#[derive(Clone, Copy)]
pub enum End {
    /// With the branch of the walker's block, which has not been followed yet.
    Branch(Shape),
    /// After this part of the walker's block.
    Inside(Prefix),
}

pub struct Run<'a, 'h> {
    pub walker: Walker<'a, 'h>,
    /// The addresses that implicit returns go to. Keeping them does no harm if there are none.
    returns: VecDeque<u64>,
    /// The halfwords that messages have counted and that have been walked, since the run began.
    counted: u64,
    walked: u64,
    /// Whether the trace is known to have a bit for every conditional branch.
    has_history: bool,
}

impl<'a, 'h> Run<'a, 'h> {
    pub fn new(walker: Walker<'a, 'h>) -> Self {
        Run {
            walker,
            returns: VecDeque::new(),
            counted: 0,
            walked: 0,
            has_history: false,
        }
    }

    /// Forgets all that the encoder forgets at a synchronizing message.
    pub fn reset(&mut self) {
        self.returns.clear();
        self.counted = 0;
        self.walked = 0;
        self.has_history = false;
    }

    pub fn add_full_counter(&mut self, count: u64) -> Result<(), Lost> {
        if count > MAX_COUNT {
            return Err(error::BAD_PACKET);
        }
        self.counted += count;
        Ok(())
    }

    /// Walks through a conditional branch for each outcome.
    #[inline]
    pub fn follow_history(&mut self, history: History) -> Result<(), Lost> {
        self.has_history = true;
        for taken in history.outcomes() {
            let limit = self.walked.max(self.counted) + MAX_COUNT;
            let mut direct_jumps = 0;
            loop {
                let shape = self.walker.shape();
                self.walked += self.halfwords(&shape);
                if shape.exit == Exit::Conditional {
                    self.walker.follow(taken);
                    break;
                }
                self.infer(&shape)?;
                direct_jumps = if shape.exit == Exit::Direct {
                    direct_jumps + 1
                } else {
                    0
                };
                if self.walked > limit || direct_jumps > MAX_DIRECT_JUMPS {
                    return Err(error::ENDLESS_LOOP);
                }
            }
        }
        Ok(())
    }

    /// Walks to the end of the run, of which a message has given the last count and history.
    #[inline]
    pub fn finish(&mut self, count: u64, history: Option<History>) -> Result<End, Lost> {
        if let Some(history) = history {
            self.follow_history(history)?;
        }
        let limit = self.counted + MAX_COUNT;
        let counted = std::mem::take(&mut self.counted).saturating_add(count);
        let mut left = counted.wrapping_sub(std::mem::take(&mut self.walked));
        if left > limit {
            return Err(error::MISMATCH);
        }
        while left != 0 {
            let shape = self.walker.shape();
            let size = self.halfwords(&shape);
            if left == size && shape.last_length != 0 {
                return Ok(End::Branch(shape));
            }
            if left <= size {
                break;
            }
            left -= size;
            self.infer(&shape)?;
        }
        let end = self.walker.address().wrapping_add(left * 2);
        self.walker
            .prefix_until(end)
            .map(End::Inside)
            .ok_or(error::MISMATCH)
    }

    /// Walks what full counters have counted, where the trace breaks off. That ends at a
    /// conditional branch, whose outcome may have been waiting in the history.
    pub fn cut_short(&mut self) {
        let mut left = self.counted.saturating_sub(self.walked);
        self.counted = 0;
        while left != 0 {
            let shape = self.walker.shape();
            let size = self.halfwords(&shape);
            if left < size || shape.exit == Exit::Conditional {
                let end = self.walker.address() + 2 * left.min(size);
                if let Some(prefix) = self.walker.prefix_until(end) {
                    self.walker.cut(prefix);
                }
                return;
            }
            left -= size;
            if self.infer(&shape).is_err() {
                return;
            }
        }
    }

    /// Passes a branch that ends a run without being the cause of its message.
    pub fn settle(&mut self, end: End) -> Result<Prefix, Lost> {
        match end {
            End::Inside(prefix) => Ok(prefix),
            End::Branch(shape) if shape.tag & tag::ECALL != 0 => Ok(Prefix {
                end: shape.end,
                instructions: shape.instructions,
            }),
            End::Branch(shape) => {
                self.infer(&shape)?;
                Ok(Prefix {
                    end: self.walker.address(),
                    instructions: 0,
                })
            }
        }
    }

    /// Takes the block's branch to where a message says.
    #[inline]
    pub fn branch(&mut self, shape: &Shape, to: &Arrival) {
        self.track_returns(shape);
        self.walker.branch(to);
    }

    /// Passes a block of whose branch the trace says nothing.
    #[inline]
    fn infer(&mut self, shape: &Shape) -> Result<(), Lost> {
        let return_address = self.track_returns(shape);
        match shape.exit {
            Exit::Direct => self.walker.follow(true),
            Exit::Conditional if self.has_history => return Err(error::MISMATCH),
            Exit::Conditional | Exit::FallThrough => self.walker.follow(false),
            Exit::Indirect if shape.tag & tag::SEQUENTIAL != 0 => self.walker.jump(shape.target),
            Exit::Indirect if shape.tag & tag::POPS != 0 => {
                self.walker.jump(return_address.ok_or(UNKNOWN_RETURN)?)
            }
            Exit::Indirect => return Err(error::MISMATCH),
            Exit::NoCode | Exit::Unread => {
                self.walker.cut(Prefix {
                    end: shape.end,
                    instructions: shape.instructions,
                });
                return Err(error::NO_CODE);
            }
        }
        Ok(())
    }

    /// Does to the return stack what a block's branch does, and returns the address that it pops.
    #[inline]
    fn track_returns(&mut self, shape: &Shape) -> Option<u64> {
        let popped = if shape.tag & tag::POPS != 0 {
            self.returns.pop_back()
        } else {
            None
        };
        if shape.tag & tag::PUSHES != 0 {
            if self.returns.len() == MAX_RETURNS {
                self.returns.pop_front();
            }
            self.returns.push_back(shape.end);
        }
        popped
    }

    #[inline]
    fn halfwords(&self, shape: &Shape) -> u64 {
        (shape.end - self.walker.address()) / 2
    }
}
