//! Reads blocks of code, for the slow path and the fast path alike.

use ptframe_sdk::{BlockCache, BlockId, Exit, Host, Place, Shape, SharedCode, branch};
use ptframe_x86::read_block;

/// The [`branch`] flags that give the kind of a branch instruction.
pub const KIND_FLAGS: u32 = branch::BRANCH
    | branch::CALL
    | branch::RETURN
    | branch::CONDITIONAL
    | branch::SYSCALL
    | branch::INTERRUPT;

/// The `target_isa` of a block that [`leaves_its_space`], where the code at the target is not known.
/// The bits of the tag are all taken.
const UNKNOWN_ISA: u8 = u8::MAX;

/// Whether a shared block's direct branch leaves its space. The target may then be other code in
/// each real space.
#[inline]
pub fn leaves_its_space(shape: &Shape) -> bool {
    shape.target_isa == UNKNOWN_ISA
}

/// Returns a block's shape, and reads its code if this is the first use.
#[inline]
pub fn shape_of(blocks: &mut BlockCache, block: BlockId, host: &Host) -> Shape {
    if blocks[block].shape.exit == Exit::Unread {
        let shape = read_shape(host, blocks[block].place);
        blocks.fill(block, shape);
    }
    blocks[block].shape
}

fn read_shape(host: &Host, place: Place) -> Shape {
    let mut shape = read_block(host, place);
    // In 32-bit code a target wraps around, so it may only seem to lie outside a relocated file.
    if !place.is_relocated() && SharedCode::branches_out(host, place, &shape) {
        shape.target_isa = UNKNOWN_ISA;
        return SharedCode::confine_run(host, place, shape);
    }
    SharedCode::confine(host, place, shape)
}

/// The address of the branch instruction that ends a block.
#[inline]
pub fn branch_address(shape: &Shape) -> u64 {
    shape.end.wrapping_sub(shape.last_length.into())
}
