//! Follows TNT and TIP packets through the code, one edge at a time.

use super::{Flow, FlowLost, FlowResult};
use crate::packet::{CompressedIp, Packet, Reader, TntBits};
use ptframe_sdk::{BlockCache, BlockId, Edge, Exit, Host, Link, Shape, error};
use ptframe_x86::{count_until, read_block, tag};

/// What a block holds, read on first use.
#[inline]
pub fn shape_of(blocks: &mut BlockCache, block: BlockId, host: &Host) -> Shape {
    if blocks[block].shape.exit == Exit::Unread {
        blocks.fill(block, read_block(host, blocks[block].place));
    }
    blocks[block].shape
}

impl Flow<'_, '_> {
    pub(super) fn shape(&mut self) -> Shape {
        shape_of(self.blocks, self.block, self.host)
    }

    /// Follows direct branches up to a block whose branch needs a packet, or one at which `stop` says so.
    #[inline]
    pub(super) fn walk(
        &mut self,
        mut stop: impl FnMut(&mut Self, &Shape) -> bool,
    ) -> FlowResult<Shape> {
        self.settle();
        let mut guard = LoopGuard::default();
        loop {
            let shape = self.shape();
            if stop(self, &shape) {
                return Ok(shape);
            }
            match shape.exit {
                Exit::Conditional | Exit::Indirect => return Ok(shape),
                Exit::Unread | Exit::NoCode => {
                    self.cut(shape.end, shape.instructions);
                    self.timer.instructions -= u64::from(shape.instructions);
                    return Err(FlowLost(error::NO_CODE));
                }
                Exit::Direct if guard.is_stuck(shape.target) => {
                    self.cut_before_branch(&shape);
                    self.move_to(shape.target);
                    return Err(FlowLost(error::ENDLESS_LOOP));
                }
                Exit::Direct => {
                    self.branch(&shape, true);
                    self.watch_for_switch(shape.flags);
                }
                Exit::FallThrough => self.branch(&shape, false),
            }
        }
    }

    /// Walks until `address` is the next instruction to run.
    pub(super) fn walk_to(&mut self, address: u64) -> FlowResult {
        let mut count = None;
        let shape = self.walk(|flow, shape| {
            count = flow.instructions_before(address, shape);
            count.is_some()
        })?;
        match count {
            Some(count) => self.cut(address, count),
            None if self.settings.errata.fup_after_branch
                && shape.exit == Exit::Indirect
                && shape.end == address =>
            {
                self.cut_before_branch(&shape);
            }
            None => return Err(self.mismatch(&shape)),
        }
        self.branch_flags = 0;
        Ok(())
    }

    /// How many instructions of the current block run before the one at `address`, if that is one of them.
    pub(super) fn instructions_before(&self, address: u64, shape: &Shape) -> Option<u32> {
        let place = self.blocks[self.block].place;
        (place.address..=shape.end)
            .contains(&address)
            .then(|| count_until(self.host, place, address))?
    }

    pub(super) fn follow_outcomes(
        &mut self,
        mut outcomes: TntBits,
        reader: &mut Reader,
    ) -> FlowResult {
        while !outcomes.is_empty() {
            let mut after_marker = false;
            let shape = self.walk(|flow, shape| {
                if std::mem::replace(&mut after_marker, shape.tag & tag::EMULATED_PTWRITE != 0) {
                    flow.emulated_payload(outcomes, reader);
                }
                false
            })?;
            self.emit_timestamp();
            if shape.exit == Exit::Conditional {
                self.branch(&shape, outcomes.next() == Some(true));
            } else if shape.tag & tag::NEAR_RETURN != 0 && self.settings.compresses_returns {
                let site = self.returns.top().filter(|_| outcomes.next() == Some(true));
                let Some(site) = site else {
                    return Err(self.mismatch(&shape));
                };
                self.jump(&shape, self.blocks[site].place.address);
            } else {
                self.follow_deferred_target(&shape, reader)?;
            }
            outcomes = self.run_fast_path_on_long_tnt(outcomes);
        }
        Ok(())
    }

    /// The CPU may hold back a TIP until the TNT that it interrupts is full (SDM vol. 3C, "Deferred TIPs").
    fn follow_deferred_target(&mut self, shape: &Shape, reader: &mut Reader) -> FlowResult {
        match self.next_flow_packet(reader)? {
            Some(Packet::Tip(ip)) if !ip.is_suppressed() => {
                self.take_target(shape, ip);
                Ok(())
            }
            Some(Packet::Ovf) => {
                self.cut_before_branch(shape);
                Err(FlowLost(error::OVERFLOW))
            }
            _ => {
                reader.unread();
                Err(self.mismatch(shape))
            }
        }
    }

    pub(super) fn follow_target(&mut self, ip: CompressedIp) -> FlowResult {
        // The address counts for compression even if the walk fails.
        self.last_ip.update(ip);
        let shape = self.walk(|_, _| false)?;
        self.emit_timestamp();
        if shape.exit != Exit::Indirect {
            return Err(self.mismatch(&shape));
        }
        self.take_target(&shape, ip);
        Ok(())
    }

    fn take_target(&mut self, shape: &Shape, ip: CompressedIp) {
        match self.last_ip.update(ip) {
            Some(target)
                if self.mode == self.next_mode && self.rules().is_near(self.address(), target) =>
            {
                self.jump(shape, target);
            }
            target => self.leave_block(shape, target, 0),
        }
    }

    /// Reports the current block, up to its direct or conditional branch.
    #[inline]
    fn branch(&mut self, shape: &Shape, taken: bool) {
        let link = self.blocks.follow(self.block, taken, self.host);
        self.cross(shape, link);
    }

    /// Reports the current block, up to an indirect branch that changes nothing but the address.
    fn jump(&mut self, shape: &Shape, target: u64) {
        let place = self.place(target);
        let link = self.blocks.jump(self.block, place, self.host);
        self.cross(shape, link);
    }

    #[inline]
    fn cross(&mut self, shape: &Shape, link: Link) {
        self.account_for(shape);
        self.host.step(link.step);
        self.block = link.to;
    }

    /// Does what running the whole of the current block does to the decoder's state.
    #[inline]
    pub(super) fn account_for(&mut self, shape: &Shape) {
        self.timer.instructions += u64::from(shape.instructions);
        self.branch_flags = shape.flags & super::fast_path::KIND_FLAGS;
        if shape.tag & tag::PUSHES_RETURN != 0 {
            self.returns.push(self.blocks.after(self.block));
        } else if shape.tag & tag::NEAR_RETURN != 0 {
            self.returns.pop();
        }
    }

    /// Reports the first `instructions` of the current block, which end at `end`, and moves there.
    pub(super) fn cut(&mut self, end: u64, instructions: u32) {
        if instructions != 0 {
            let block = &self.blocks[self.block];
            let flags = block.place.flags.into();
            self.host.edge(&Edge {
                end,
                target: end,
                instructions,
                flags,
                last_length: 0,
                ..block.edge_not_taken()
            });
            self.timer.instructions += u64::from(instructions);
            self.move_to(end);
        }
    }

    fn cut_before_branch(&mut self, shape: &Shape) {
        self.cut(
            shape.end.wrapping_sub(shape.last_length.into()),
            shape.instructions - 1,
        );
        self.timer.instructions += 1;
    }

    /// The branch of the current block is not the kind that the packet in hand decides.
    pub(super) fn mismatch(&mut self, shape: &Shape) -> FlowLost {
        self.account_for(shape);
        self.timer.instructions -= u64::from(shape.instructions);
        if self.settings.recovers_as_perf {
            self.cut_before_branch(shape);
        } else {
            // Intel's decoder counts the branch as reached, and so as run.
            self.cut(shape.end, shape.instructions);
            self.move_to(shape.end.wrapping_sub(shape.last_length.into()));
        }
        FlowLost(error::MISMATCH)
    }
}

/// Notices a loop of direct branches, which no packet can leave, by comparing targets with ever older ones.
#[derive(Default)]
struct LoopGuard {
    jumps: u32,
    remembered: u64,
    /// The count of jumps at which to remember a newer target, and how long the present one has been kept by then.
    renewal: u32,
    span: u32,
}

impl LoopGuard {
    /// perf's limit, which ends a loop too long to be noticed soon.
    const MAX_JUMPS: u32 = 100_000;

    #[inline]
    fn is_stuck(&mut self, target: u64) -> bool {
        self.jumps += 1;
        if self.jumps > 2 && target == self.remembered || self.jumps > Self::MAX_JUMPS + 1 {
            return true;
        }
        if self.jumps >= self.renewal.max(2) {
            self.span += 1;
            (self.remembered, self.renewal) = (target, self.jumps + self.span);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_of_any_length_is_noticed_and_a_chain_is_not() {
        let jumps_until_stuck = |length: u64| {
            let mut guard = LoopGuard::default();
            (0..1000_u64).position(|jump| guard.is_stuck(jump % length))
        };
        assert_eq!(
            [1, 2, 3, 1000].map(jumps_until_stuck),
            [Some(2), Some(4), Some(7), None]
        );
    }
}
