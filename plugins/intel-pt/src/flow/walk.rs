//! The slow path, which follows TNT and TIP packets through the code one edge at a time.

use super::blocks::{KIND_FLAGS, branch_address, leaves_its_space};
use super::loop_guard::LoopGuard;
use super::position::Position;
use super::{Flow, FlowLost, FlowResult};
use crate::packet::{CompressedIp, Packet, Reader, TntBits};
use ptframe_sdk::{Exit, Link, Place, Shape, error};
use ptframe_x86::{count_until, tag};

impl Flow<'_, '_> {
    /// Follows and reports direct branches, up to a block whose branch needs a packet or for which
    /// `stop` returns true. Returns the shape of that block, which has not been reported yet.
    #[inline]
    pub(super) fn walk(
        &mut self,
        mut stop: impl FnMut(&mut Self, &Shape) -> bool,
    ) -> FlowResult<Shape> {
        self.refresh_block();
        let mut guard = LoopGuard::default();
        loop {
            let shape = self.shape();
            if stop(self, &shape) {
                return Ok(shape);
            }
            match shape.exit {
                Exit::Conditional | Exit::Indirect => return Ok(shape),
                Exit::Unread | Exit::NoCode => {
                    self.report_partial_block(shape.end, shape.instructions);
                    // These instructions do not count towards the estimated time of the error.
                    self.timer.instructions -= u64::from(shape.instructions);
                    return Err(FlowLost(error::NO_CODE));
                }
                Exit::Direct => {
                    if guard.detects_loop(shape.target) {
                        self.report_block_without_branch(&shape);
                        self.move_to(shape.target);
                        return Err(FlowLost(error::ENDLESS_LOOP));
                    }
                    self.follow_branch(&shape, true);
                    self.check_for_context_switch(shape.flags);
                }
                Exit::FallThrough => self.follow_branch(&shape, false),
            }
        }
    }

    /// Walks until the instruction at `address` is the next to run.
    pub(super) fn walk_to(&mut self, address: u64) -> FlowResult {
        let mut count = None;
        let shape = self.walk(|flow, shape| {
            count = flow.instructions_before(address, shape);
            count.is_some()
        })?;
        if let Some(count) = count {
            self.report_partial_block(address, count);
        } else if self.settings.errata.fup_after_branch
            && shape.exit == Exit::Indirect
            && shape.end == address
        {
            self.report_block_without_branch(&shape);
        } else {
            return Err(self.mismatch(&shape));
        }
        self.branch_flags = 0;
        Ok(())
    }

    /// The number of instructions of the current block that come before `address`, or `None` if no
    /// instruction of the block starts there.
    pub(super) fn instructions_before(&self, address: u64, shape: &Shape) -> Option<u32> {
        let place = self.real_place();
        if !(place.address..=shape.end).contains(&address) {
            return None;
        }
        count_until(self.host, place, address)
    }

    /// Handles the bits of a TNT. Each decides a conditional branch or a compressed return.
    pub(super) fn on_tnt(&mut self, mut bits: TntBits, reader: &mut Reader) -> FlowResult {
        while !bits.is_empty() {
            let mut after_ptwrite_marker = false;
            let shape = self.walk(|flow, shape| {
                if after_ptwrite_marker {
                    flow.report_emulated_ptwrite(bits, reader);
                }
                after_ptwrite_marker = shape.tag & tag::EMULATED_PTWRITE != 0;
                false
            })?;
            self.emit_timestamp();
            if shape.exit == Exit::Conditional {
                let taken = bits.next() == Some(true);
                self.follow_branch(&shape, taken);
            } else if shape.tag & tag::NEAR_RETURN != 0 && self.settings.compresses_returns {
                let Some(return_block) = self.returns.top() else {
                    return Err(self.return_without_call(&shape));
                };
                if bits.next() != Some(true) {
                    return Err(self.mismatch(&shape));
                }
                self.follow_indirect_branch(&shape, self.return_address(return_block));
            } else {
                self.follow_deferred_tip(&shape, reader)?;
            }
            bits = self.run_fast_path_on_long_tnt(bits);
        }
        Ok(())
    }

    /// Reads ahead for the TIP of an indirect branch in the middle of a TNT. The CPU may hold a TIP
    /// back until that TNT is full (SDM vol. 3C, "Deferred TIPs").
    fn follow_deferred_tip(&mut self, shape: &Shape, reader: &mut Reader) -> FlowResult {
        match self.next_flow_packet(reader)? {
            Some(Packet::Tip(ip)) if !ip.is_suppressed() => {
                self.follow_tip(shape, ip);
                Ok(())
            }
            Some(Packet::Ovf) => {
                self.report_block_without_branch(shape);
                Err(FlowLost(error::OVERFLOW))
            }
            _ => {
                reader.unread();
                Err(self.mismatch(shape))
            }
        }
    }

    /// Handles a TIP, which gives the target of the next indirect branch.
    pub(super) fn on_tip(&mut self, ip: CompressedIp) -> FlowResult {
        // Later addresses are compressed against this one, even if the walk fails.
        self.last_ip.update(ip);
        let shape = self.walk(|_, _| false)?;
        self.emit_timestamp();
        if shape.exit != Exit::Indirect {
            return Err(self.mismatch(&shape));
        }
        self.follow_tip(&shape, ip);
        Ok(())
    }

    /// Reports the current block, whose indirect branch goes to `ip`.
    fn follow_tip(&mut self, shape: &Shape, ip: CompressedIp) {
        let target = self.last_ip.update(ip);
        if let Some(target) = target
            && self.mode == self.next_mode
            && self.path_rules().keeps_context(self.address(), target)
        {
            self.follow_indirect_branch(shape, target);
        } else {
            self.transfer_from_block(shape, target, 0);
        }
    }

    /// Reports the current block, which ends in a direct or conditional branch or falls through.
    #[inline]
    fn follow_branch(&mut self, shape: &Shape, taken: bool) {
        if taken && leaves_its_space(shape) {
            let address = shape.target;
            return self.jump(
                shape,
                Place {
                    address,
                    ..self.real_place()
                },
            );
        }
        let link = self.blocks.follow(self.position.block, taken, self.host);
        self.follow_link(shape, link);
    }

    /// Reports the current block, whose indirect branch changes nothing but the address.
    fn follow_indirect_branch(&mut self, shape: &Shape, target: u64) {
        let real = self.place(target);
        self.jump(shape, real);
    }

    /// Reports the current block, whose branch leads to a place that may be cached in any space.
    fn jump(&mut self, shape: &Shape, real: Place) {
        // After a context switch, a relocated address would stand for the new thread's code.
        let cached = if real.space == self.scope.space(real.address) {
            self.shared.place(self.host, real)
        } else {
            real
        };
        if cached.space != self.blocks[self.position.block].place.space {
            self.shared.count_crossing(real.space);
        }
        let link = self.blocks.jump(self.position.block, cached, self.host);
        self.follow_link(shape, link);
        self.set_position(Position {
            block: link.to,
            bias: cached.address.wrapping_sub(real.address),
            space: real.space,
        });
    }

    /// Reports the edge of `link`, and moves to the block that it leads to.
    #[inline]
    fn follow_link(&mut self, shape: &Shape, link: Link) {
        self.apply_block_effects(shape);
        self.host.step(link.step);
        self.position.block = link.to;
    }

    /// Updates the count of instructions, the latest branch's kind and the return stack, for a run
    /// of the whole current block.
    #[inline]
    pub(super) fn apply_block_effects(&mut self, shape: &Shape) {
        self.timer.instructions += u64::from(shape.instructions);
        self.branch_flags = shape.flags & KIND_FLAGS;
        if shape.tag & tag::PUSHES_RETURN != 0 {
            self.returns.push(self.blocks.after(self.position.block));
        } else if shape.tag & tag::NEAR_RETURN != 0 {
            self.returns.pop();
        }
    }

    /// Reports the first `instructions` of the current block, which end at `end`, and moves there.
    pub(super) fn report_partial_block(&mut self, end: u64, instructions: u32) {
        if instructions == 0 {
            return;
        }
        self.host
            .edge(&self.real_block().edge_until(end, instructions));
        self.timer.instructions += u64::from(instructions);
        self.move_to(end);
    }

    /// Reports the current block up to its branch, and moves to the branch. The branch still counts
    /// towards estimates of time.
    fn report_block_without_branch(&mut self, shape: &Shape) {
        self.report_partial_block(branch_address(shape), shape.instructions - 1);
        self.timer.instructions += 1;
    }

    /// Reports what ran of the current block, whose branch is not of the kind that the current
    /// packet decides. Returns the error for that.
    pub(super) fn mismatch(&mut self, shape: &Shape) -> FlowLost {
        self.apply_block_effects(shape);
        // Both reports below count the instructions again.
        self.timer.instructions -= u64::from(shape.instructions);
        if self.settings.recovers_as_perf {
            self.report_block_without_branch(shape);
        } else {
            // Intel's decoder counts the branch as reached, and so as run.
            self.report_partial_block(shape.end, shape.instructions);
            self.move_to(branch_address(shape));
        }
        FlowLost(error::MISMATCH)
    }
}
