//! The current block, and the state of the CPU that decides how its code is read and reported.
//!
//! Blocks are cached in the host's shared spaces where possible, and may have other addresses
//! there. The slow path does not see that: the methods here take and give real addresses and spaces.

use super::Flow;
use super::blocks::shape_of;
use ptframe_sdk::{Block, BlockId, Exit, NO_LEVEL, Place, Shape, branch};

/// The block that runs next, and what it takes to find its real place.
#[derive(Clone, Copy)]
pub struct Position {
    pub block: BlockId,
    /// What has been added to the block's real address.
    pub bias: u64,
    /// The block's real space.
    pub space: u32,
}

impl Flow<'_, '_> {
    /// The address of the next instruction to run, or 0 if it is unknown.
    pub(super) fn address(&self) -> u64 {
        self.real_place().address
    }

    /// The real place of the current block.
    #[inline]
    pub(super) fn real_place(&self) -> Place {
        let cached = self.blocks[self.position.block].place;
        Place {
            address: cached.address.wrapping_sub(self.position.bias),
            space: self.position.space,
            ..cached
        }
    }

    /// A copy of the current block, as it is at its real place.
    pub(super) fn real_block(&self) -> Block {
        let mut block = self.blocks[self.position.block].clone();
        block.place = self.real_place();
        block.shape = self.real_shape(block.shape);
        block
    }

    /// The shape of the current block.
    pub(super) fn shape(&mut self) -> Shape {
        let shape = shape_of(self.blocks, self.position.block, self.host);
        if shape.exit == Exit::NoCode && self.blocks[self.position.block].place.is_shared() {
            return self.leave_shared_code();
        }
        self.real_shape(shape)
    }

    #[inline]
    fn real_shape(&self, mut shape: Shape) -> Shape {
        shape.end = shape.end.wrapping_sub(self.position.bias);
        if matches!(shape.exit, Exit::Direct | Exit::Conditional) {
            shape.target = shape.target.wrapping_sub(self.position.bias);
        }
        shape
    }

    /// Goes on in the current block's real space, because the shared one lacks its code.
    #[cold]
    fn leave_shared_code(&mut self) -> Shape {
        // A missing file is missing in every process, and none needs blocks of its own for that.
        let Place { space, address, .. } = self.real_place();
        if self.host.code(space, address).from(address).is_empty() {
            return self.real_shape(self.blocks[self.position.block].shape);
        }
        self.shared.count_crossing(self.position.space);
        self.move_to_real_place()
    }

    /// Replaces the current block with the same one in its real space, and returns its shape.
    pub(super) fn move_to_real_place(&mut self) -> Shape {
        self.position.block = self.blocks.at(self.real_place());
        self.position.bias = 0;
        shape_of(self.blocks, self.position.block, self.host)
    }

    /// The real address of a block on the return stack.
    pub(super) fn return_address(&self, block: BlockId) -> u64 {
        let place = self.blocks[block].place;
        place.address.wrapping_sub(self.bias_of(place))
    }

    /// What has been added to the real address of a place in the selected space.
    #[inline]
    pub(super) fn bias_of(&self, place: Place) -> u64 {
        if !place.is_relocated() {
            return 0;
        }
        self.shared.bias_at(place.address).unwrap_or(0)
    }

    /// The flags that the CPU's state adds to every edge and event.
    pub(super) fn state_flags(&self) -> u32 {
        let mut flags = 0;
        if self.settings.has_interrupt_flag && self.mode.interrupts_enabled == Some(false) {
            flags |= branch::INTERRUPTS_DISABLED;
        }
        if self.in_transaction {
            flags |= branch::IN_TRANSACTION;
        }
        flags
    }

    /// The place of `address` in the current scope and mode. If the trace has not given the width
    /// of the code yet, the image at `address` sets it.
    pub(super) fn place(&mut self, address: u64) -> Place {
        let space = self.scope.space(address);
        if self.mode.width == 0 && address != 0 {
            let is_32_bit = self.host.code(space, address).bitness == 32;
            self.mode.width = if is_32_bit { 32 } else { 64 };
            if self.next_mode.width == 0 {
                self.next_mode.width = self.mode.width;
            }
        }
        Place {
            address,
            space,
            isa: self.mode.width,
            level: NO_LEVEL,
            flags: self.state_flags() as u16,
        }
    }

    /// Makes the block at `address` the current one, without reporting an edge.
    pub(super) fn move_to(&mut self, address: u64) {
        let real = self.place(address);
        let cached = self.shared.place(self.host, real);
        let block = self.blocks.at(cached);
        self.set_position(Position {
            block,
            bias: cached.address.wrapping_sub(address),
            space: real.space,
        });
    }

    /// Makes a block the current one.
    #[inline]
    pub(super) fn set_position(&mut self, position: Position) {
        if position.bias != 0 && self.shared.selected() != Some(position.space) {
            self.select_space(position.space);
        }
        self.position = position;
    }

    /// Changes the space whose addresses are relocated. The CPU's return stack outlasts a change of
    /// process, so the calls that were made in the old space get their real addresses back.
    #[cold]
    fn select_space(&mut self, space: u32) {
        if let Some(old_space) = self.shared.selected() {
            let mut calls = self.returns.newest_calls().to_vec();
            for call in &mut calls {
                let cached = self.blocks[*call].place;
                if cached.is_relocated() {
                    let address = self.return_address(*call);
                    *call = self.blocks.at(Place {
                        address,
                        space: old_space,
                        ..cached
                    });
                }
            }
            self.returns.restore(&calls);
        }
        self.shared.select(space);
    }

    /// Looks the current block up again if the scope or the mode has changed since it was reached.
    #[inline]
    pub(super) fn refresh_block(&mut self) {
        let current = self.real_place();
        if self.place(current.address) != current {
            self.move_to(current.address);
        }
    }

    /// Records that tracing was turned on or off.
    pub(super) fn set_tracing(&mut self, on: bool) {
        self.tracing = on;
        self.timer.set_tracing(on);
    }

    /// Applies the announced width and interrupt flag, where no far branch does.
    pub(super) fn apply_mode_exec(&mut self) {
        self.mode.width = self.next_mode.width;
        self.mode.interrupts_enabled = self.next_mode.interrupts_enabled;
    }
}
