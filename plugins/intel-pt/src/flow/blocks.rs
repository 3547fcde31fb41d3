//! Reads blocks of code, for the slow path and the fast path alike.

use ptframe_sdk::{BlockCache, BlockId, Exit, Host, Shape, SharedCode, branch};
use ptframe_x86::read_block;

/// The [`branch`] flags that give the kind of a branch instruction.
pub const KIND_FLAGS: u32 = branch::BRANCH
    | branch::CALL
    | branch::RETURN
    | branch::CONDITIONAL
    | branch::SYSCALL
    | branch::INTERRUPT;

/// Returns a block's shape, and reads its code if this is the first use.
#[inline]
pub fn shape_of(blocks: &mut BlockCache, block: BlockId, host: &Host) -> Shape {
    if blocks[block].shape.exit == Exit::Unread {
        let place = blocks[block].place;
        blocks.fill(
            block,
            SharedCode::confine(host, place, read_block(host, place)),
        );
    }
    blocks[block].shape
}

/// The address of the branch instruction that ends a block.
#[inline]
pub fn branch_address(shape: &Shape) -> u64 {
    shape.end.wrapping_sub(shape.last_length.into())
}
