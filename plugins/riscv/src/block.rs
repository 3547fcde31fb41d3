//! Reads basic blocks.

use crate::instruction::{Isa, Operation, decode, is_link};
use ptframe_sdk::{Exit, Host, Place, Shape, branch};

/// The bits of a [`Shape::tag`], which say how a trace may leave out the block's last branch.
pub mod tag {
    /// It is a call, so an encoder's return stack gets the block's end.
    pub const PUSHES: u8 = 1 << 0;
    /// It is a return. A swap of coroutines first pops, and then pushes.
    pub const POPS: u8 = 1 << 1;
    /// The instruction before it has loaded its target, which is in the shape.
    pub const SEQUENTIAL: u8 = 1 << 2;
    /// It is an `ecall`.
    pub const ECALL: u8 = 1 << 3;
}

/// Bounds the work for one block, where damage has led into data.
const MAX_INSTRUCTIONS: u32 = 1 << 16;
pub(crate) const MAX_INSTRUCTION_BYTES: usize = 8;

/// The start of a block, up to one of its instructions or to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub end: u64,
    pub instructions: u32,
}

/// The instructions from a place on, each with the address after it, as far as there is code.
fn instructions<'a>(host: &'a Host, place: Place) -> impl Iterator<Item = (Operation, u64)> + 'a {
    let isa = Isa(place.isa);
    let mut address = place.address;
    let mut region = host.code(place.space, address);
    std::iter::from_fn(move || {
        let (operation, length) = decode(isa, address, region.from(address)).or_else(|| {
            // The instruction may straddle two regions.
            region = host.code(place.space, address);
            let mut buffer = [0; MAX_INSTRUCTION_BYTES];
            decode(isa, address, host.read(place.space, address, &mut buffer))
        })?;
        address = address.checked_add(length as u64)?;
        Some((operation, address))
    })
}

pub(crate) fn read_block(host: &Host, place: Place) -> Shape {
    let mut shape = Shape {
        end: place.address,
        target_isa: place.isa,
        exit: Exit::NoCode,
        ..Shape::default()
    };
    let mut previous = Operation::Other;
    for (operation, end) in instructions(host, place) {
        let length = (end - shape.end) as u8;
        shape.end = end;
        shape.instructions += 1;
        shape.flags = operation.flags();
        if shape.flags != 0 {
            shape.last_length = length;
            set_exit(&mut shape, operation, previous);
            break;
        }
        if shape.instructions == MAX_INSTRUCTIONS {
            shape.exit = Exit::FallThrough;
            break;
        }
        previous = operation;
    }
    shape
}

fn set_exit(shape: &mut Shape, last: Operation, previous: Operation) {
    shape.exit = Exit::Indirect;
    if shape.flags & (branch::CALL | branch::SYSCALL) == branch::CALL {
        shape.tag = tag::PUSHES;
    }
    match last {
        Operation::Branch { target } => {
            shape.exit = Exit::Conditional;
            shape.target = target;
        }
        Operation::Jump { target, .. } => {
            shape.exit = Exit::Direct;
            shape.target = target;
        }
        Operation::JumpRegister { rd, rs1, offset } => {
            if is_link(rs1) && rs1 != rd {
                shape.tag = tag::POPS | if is_link(rd) { tag::PUSHES } else { 0 };
            }
            if let Operation::LoadConstant { rd: loaded, value } = previous
                && loaded == rs1
                && rs1 != 0
            {
                shape.tag |= tag::SEQUENTIAL;
                shape.target = Isa(shape.target_isa).wrap(value.wrapping_add(offset)) & !1;
                // This is how a far call or tail call is made, whatever register it uses.
                shape.flags = Operation::Jump {
                    rd,
                    target: shape.target,
                }
                .flags();
            }
        }
        Operation::EnvironmentCall => shape.tag = tag::ECALL,
        _ => {}
    }
}

/// The instructions from a place up to the address `end`, unless that lies inside one.
pub(crate) fn prefix_until(host: &Host, place: Place, end: u64) -> Option<Prefix> {
    let mut prefix = Prefix {
        end: place.address,
        instructions: 0,
    };
    let mut ends = instructions(host, place).map(|(_, end)| end);
    while prefix.end < end {
        prefix.end = ends.next()?;
        prefix.instructions += 1;
    }
    (prefix.end == end).then_some(prefix)
}
