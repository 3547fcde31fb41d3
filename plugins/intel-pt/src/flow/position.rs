//! The current block, and the state of the CPU that decides how its code is read and reported.

use super::Flow;
use super::blocks::shape_of;
use ptframe_sdk::{NO_LEVEL, Place, Shape, branch};

impl Flow<'_, '_> {
    /// The address of the next instruction to run, or 0 if it is unknown.
    pub(super) fn address(&self) -> u64 {
        self.blocks[self.block].place.address
    }

    /// The shape of the current block.
    pub(super) fn shape(&mut self) -> Shape {
        shape_of(self.blocks, self.block, self.host)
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
        let place = self.place(address);
        self.block = self.blocks.at(place);
    }

    /// Looks the current block up again if the scope or the mode has changed since it was reached.
    #[inline]
    pub(super) fn refresh_block(&mut self) {
        let current = self.blocks[self.block].place;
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
