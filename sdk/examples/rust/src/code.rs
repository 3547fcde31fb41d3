//! Reads AArch64 code up to its next branch. Only the plain branches are known, not those that authenticate pointers.

use ptframe_sdk::branch::{BRANCH, CALL, CONDITIONAL, INDIRECT_JUMP, RETURN};
use ptframe_sdk::{Exit, Host, Place, Shape};

const MOST_INSTRUCTIONS: usize = 1024;

pub fn read_block(place: Place, host: &Host) -> Shape {
    let (words, _) = host
        .code(place.space, place.address)
        .from(place.address)
        .as_chunks();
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
    for &word in words.iter().take(MOST_INSTRUCTIONS) {
        let address = shape.end;
        shape.end = address.wrapping_add(4);
        shape.instructions += 1;
        if let Some((exit, flags, distance)) = classify(u32::from_le_bytes(word)) {
            let target = address.wrapping_add_signed(4 * i64::from(distance));
            return Shape {
                exit,
                target,
                flags: BRANCH | flags,
                last_length: 4,
                ..shape
            };
        }
    }
    shape
}

/// A branch's kind and flags, and its distance in instructions. The host builds call stacks from `CALL` and `RETURN`.
fn classify(word: u32) -> Option<(Exit, u32, i32)> {
    let is = |mask, pattern| word & mask == pattern;
    let signed = |low: u32, width: u32| (word << (32 - low - width)) as i32 >> (32 - width);
    Some(match word {
        _ if is(0xfc00_0000, 0x1400_0000) => (Exit::Direct, 0, signed(0, 26)), // B
        _ if is(0xfc00_0000, 0x9400_0000) => (Exit::Direct, CALL, signed(0, 26)), // BL
        _ if is(0xff00_0000, 0x5400_0000) => (Exit::Conditional, CONDITIONAL, signed(5, 19)), // B.cond
        _ if is(0x7e00_0000, 0x3400_0000) => (Exit::Conditional, CONDITIONAL, signed(5, 19)), // CBZ, CBNZ
        _ if is(0x7e00_0000, 0x3600_0000) => (Exit::Conditional, CONDITIONAL, signed(5, 14)), // TBZ, TBNZ
        _ if is(0xffff_fc1f, 0xd61f_0000) => (Exit::Indirect, INDIRECT_JUMP, 0),              // BR
        _ if is(0xffff_fc1f, 0xd63f_0000) => (Exit::Indirect, CALL, 0),                       // BLR
        _ if is(0xffff_fc1f, 0xd65f_0000) => (Exit::Indirect, RETURN, 0),                     // RET
        _ => return None,
    })
}
