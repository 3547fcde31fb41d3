//! Reads AArch64 code up to its next branch. It knows only the plain branches, and not those that
//! authenticate pointers.

use ptframe_sdk::branch::{BRANCH, CALL, CONDITIONAL, INDIRECT_JUMP, RETURN};
use ptframe_sdk::{Exit, Host, Place, Shape};

const INSTRUCTION_BYTES: u8 = 4;
/// A longer run without a branch is cut into several blocks.
const MAX_BLOCK_INSTRUCTIONS: usize = 1024;

/// What a branch instruction does.
struct Branch {
    exit: Exit,
    /// The flags besides `BRANCH`. The host builds call stacks from `CALL` and `RETURN`.
    flags: u32,
    /// The distance to the target in instructions, or 0 if the branch is indirect.
    distance: i32,
}

/// Reads the block of instructions that starts at `place`.
pub fn read_block(place: Place, host: &Host) -> Shape {
    let region = host.code(place.space, place.address);
    let (words, _) = region.from(place.address).as_chunks();
    let exit = if words.is_empty() {
        Exit::NoCode
    } else {
        Exit::FallThrough
    };
    let mut shape = Shape {
        end: place.address,
        exit,
        ..Shape::default()
    };
    for &word in words.iter().take(MAX_BLOCK_INSTRUCTIONS) {
        let address = shape.end;
        shape.end = address.wrapping_add(INSTRUCTION_BYTES.into());
        shape.instructions += 1;
        if let Some(branch) = classify(u32::from_le_bytes(word)) {
            let distance = i64::from(branch.distance) * i64::from(INSTRUCTION_BYTES);
            return Shape {
                exit: branch.exit,
                target: address.wrapping_add_signed(distance),
                flags: BRANCH | branch.flags,
                last_length: INSTRUCTION_BYTES,
                ..shape
            };
        }
    }
    shape
}

/// Returns what an instruction does, if it is a branch.
fn classify(word: u32) -> Option<Branch> {
    let is = |mask, pattern| word & mask == pattern;
    let branch = |exit, flags, distance| {
        Some(Branch {
            exit,
            flags,
            distance,
        })
    };
    if is(0xfc00_0000, 0x1400_0000) {
        // B
        branch(Exit::Direct, 0, signed_field(word, 0, 26))
    } else if is(0xfc00_0000, 0x9400_0000) {
        // BL
        branch(Exit::Direct, CALL, signed_field(word, 0, 26))
    } else if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) {
        // B.cond, or CBZ and CBNZ
        branch(Exit::Conditional, CONDITIONAL, signed_field(word, 5, 19))
    } else if is(0x7e00_0000, 0x3600_0000) {
        // TBZ and TBNZ
        branch(Exit::Conditional, CONDITIONAL, signed_field(word, 5, 14))
    } else if is(0xffff_fc1f, 0xd61f_0000) {
        // BR
        branch(Exit::Indirect, INDIRECT_JUMP, 0)
    } else if is(0xffff_fc1f, 0xd63f_0000) {
        // BLR
        branch(Exit::Indirect, CALL, 0)
    } else if is(0xffff_fc1f, 0xd65f_0000) {
        // RET
        branch(Exit::Indirect, RETURN, 0)
    } else {
        None
    }
}

/// Returns the `width` bits of `word` that start at bit `low`, as a signed number.
fn signed_field(word: u32, low: u32, width: u32) -> i32 {
    let at_top = word << (32 - low - width);
    at_top.cast_signed() >> (32 - width)
}
