//! Follows atoms, each of which runs one block.

use ptframe_sdk::{BlockId, Exit, Link, Place, SharedCode, branch, error};

use super::Flow;
use super::code::{self, EXCEPTION_RETURN_TAG, Run, UNDEFINED_TAG};
use super::pending::Pending;
use crate::packets::CodeAddress;
use crate::unit::Protocol;

impl Flow<'_, '_> {
    /// Runs one block, whose last instruction has this outcome.
    #[inline]
    pub(super) fn atom(&mut self, taken: bool) {
        if let Some(id) = self.enter_block(taken) {
            self.leave_block(id, taken);
        }
    }

    /// Finds the block at the next address, and reports the pending run as leading to it. Returns
    /// `None` if the address or the block's code is missing, or the block cannot have this outcome.
    #[inline]
    fn enter_block(&mut self, taken: bool) -> Option<BlockId> {
        if self
            .next_address
            .is_some_and(|next| self.is_guest_switch(next))
        {
            self.switch_guest_thread();
        }
        let Some(place) = self.next_place() else {
            self.missing_address();
            return None;
        };
        // The link from a pending block saves a look-up by address.
        let link = match self.pending {
            Pending::Block { id, taken } => Some(self.link(id, taken, place)),
            _ => None,
        };
        let id = match link {
            Some(link) => link.to,
            None => self.cache.blocks.at(place),
        };
        self.read_block(id);
        let shape = &self.cache.blocks[id].shape;
        if shape.exit == Exit::NoCode {
            let edge = self.cache.blocks[id].edge_not_taken();
            self.missing_code(place, edge);
            return None;
        }
        if shape.tag == UNDEFINED_TAG || (!taken && code::always_branches(shape, place.isa)) {
            return self.enter_contradicted_block(id, place);
        }
        self.out.count_instructions(shape.instructions);
        if let Some(link) = link {
            self.out.step(link.step);
            self.pending = Pending::Nothing;
        }
        self.start_run(place);
        Some(id)
    }

    /// Reports that a block has undefined instructions, or else that an N atom has fallen on its
    /// unconditional branch. Returns the block if it is to be run all the same.
    #[cold]
    fn enter_contradicted_block(&mut self, id: BlockId, place: Place) -> Option<BlockId> {
        let edge = self.cache.blocks[id].edge_not_taken();
        self.reach_without_running(place);
        if self.cache.blocks[id].shape.tag == UNDEFINED_TAG {
            self.fail_at(error::NO_CODE, place.space, place.address);
        } else {
            self.fail_at(error::MISMATCH, place.space, edge.source());
        }
        if !self.config.walks_on_after_mismatch {
            return None;
        }
        self.out.count_instructions(edge.instructions);
        self.start_run(place);
        Some(id)
    }

    /// Makes a block pending, and works out the next address from the outcome of its atom.
    #[inline]
    fn leave_block(&mut self, id: BlockId, taken: bool) {
        let block = &self.cache.blocks[id];
        let shape = block.shape;
        let after_block = code::code_address(shape.end, block.place.isa);
        // A waypoint that is not a branch, such as ISB, also gets an E atom.
        let taken = taken && shape.exit != Exit::FallThrough;
        self.pending = Pending::Block { id, taken };
        self.next_address = if !taken {
            Some(after_block)
        } else if shape.exit == Exit::Indirect {
            None
        } else {
            Some(code::code_address(shape.target, shape.target_isa))
        };
        if taken && self.unit.has_return_stack {
            let is_indirect = shape.exit == Exit::Indirect;
            let is_call = shape.flags & branch::CALL != 0;
            self.return_stack
                .branch_taken(is_indirect, is_call.then_some(after_block));
        }
        // ETE has no Exception Return packet, so the instruction must tell.
        if taken && shape.tag == EXCEPTION_RETURN_TAG && self.unit.protocol == Protocol::Ete {
            self.exception_return();
        }
    }

    /// Reports a mismatch if the trace gives an address that the pending block cannot lead to. The
    /// atom before it then belongs to an indirect branch, which the code does not have there.
    pub(super) fn check_address(&mut self, traced: CodeAddress) {
        let Pending::Block { id, taken } = self.pending else {
            return;
        };
        let block = &self.cache.blocks[id];
        if taken && block.shape.exit == Exit::Indirect {
            return;
        }
        let last = block.edge_not_taken();
        let Some(expected) = self.next_address else {
            return;
        };
        if let Some(expected) = self.place_of(expected)
            && let Some(traced) = self.place_of(traced)
            && expected.address != traced.address
        {
            self.fail_at(error::MISMATCH, last.space, last.source());
        }
    }

    /// Returns the step from a block to `place`, and the block at `place`.
    #[inline]
    pub(super) fn link(&mut self, id: BlockId, taken: bool, place: Place) -> Link {
        let blocks = &mut self.cache.blocks;
        let host = &*self.out.host;
        if taken && blocks[id].shape.exit == Exit::Indirect {
            return blocks.jump(id, place, host);
        }
        let link = blocks.follow(id, taken, host);
        if blocks[link.to].place == place {
            return link;
        }
        // The trace gave another address or context than the code leads to.
        if taken {
            blocks.jump(id, place, host)
        } else {
            Link {
                to: blocks.at(place),
                ..link
            }
        }
    }

    /// Reads a block's code, unless that has been done.
    #[inline]
    pub(super) fn read_block(&mut self, id: BlockId) {
        if self.cache.blocks[id].shape.exit == Exit::Unread {
            self.fill_block(id);
        }
    }

    #[cold]
    fn fill_block(&mut self, id: BlockId) {
        let host = &*self.out.host;
        let place = self.cache.blocks[id].place;
        let mut shape = Run::read_block(host, place).shape();
        if shape.exit == Exit::NoCode && self.config.walks_on_after_mismatch {
            shape = Run::read_anything_until(host, place, Run::ends_in_waypoint).shape();
            shape.tag = UNDEFINED_TAG;
        }
        let shape = SharedCode::confine(host, place, shape);
        self.cache.blocks.fill(id, shape);
    }

    /// Returns the block that starts at `place`, with its code read.
    pub(super) fn block_at(&mut self, place: Place) -> BlockId {
        let id = self.cache.blocks.at(place);
        self.read_block(id);
        id
    }
}
