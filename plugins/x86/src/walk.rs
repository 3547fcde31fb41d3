//! Reads instructions and blocks from the code that the host lends.

use crate::classify::classify;
use crate::instruction::{Instruction, MAX_LENGTH};
use crate::{iced, tag};
use iced_x86::Code;
use ptframe_sdk::{Exit, Host, Place, Shape};

/// A block ends after this many instructions even without a branch, so that a jump into a page of
/// data costs little.
pub const MAX_BLOCK_INSTRUCTIONS: u32 = 4096;

/// Zeros decode as `add %al,(%rax)`, but no program has that twice in a row. They are a hole in an
/// image, such as the place of a module that was loaded after kcore was copied.
const HOLE: [u8; 4] = [0; 4];

/// The bytes that an emulated `ptwrite` jumps over (perf-intel-pt(1), "Emulated PTWRITE").
const PTWRITE_MARKER: &[u8; 16] = b"\x0f\x0bperf,ptwrite  ";

/// An iterator over the instructions from a place on, in the order of their addresses. It goes past
/// branches, and ends where the code ends, does not decode, or is only zeros.
pub struct Instructions<'h, 'a> {
    host: &'h Host<'a>,
    /// The place of the next instruction.
    place: Place,
    decoder: iced_x86::Decoder<'a>,
    /// A buffer for the decoder's result.
    decoded: iced_x86::Instruction,
}

impl<'h, 'a> Instructions<'h, 'a> {
    /// Starts at `place`.
    #[inline]
    pub fn new(host: &'h Host<'a>, place: Place) -> Self {
        let code = host.code(place.space, place.address).from(place.address);
        Instructions {
            host,
            place,
            decoder: iced::decoder(place.isa, place.address, code),
            decoded: Default::default(),
        }
    }

    /// Reads an instruction that lies in the next region of code, straddles two regions, is unknown
    /// to iced-x86, or may be zeros. Then it starts the decoder again after it.
    #[cold]
    fn next_unusual(&mut self) -> Option<Instruction> {
        let found = instruction_at(self.host, self.place);
        if let Some(instruction) = found {
            self.place.address = instruction.end();
        }
        *self = Instructions::new(self.host, self.place);
        found
    }
}

impl Iterator for Instructions<'_, '_> {
    type Item = Instruction;

    #[inline]
    fn next(&mut self) -> Option<Instruction> {
        self.decoder.decode_out(&mut self.decoded);
        if matches!(self.decoded.code(), Code::INVALID | Code::Add_rm8_r8) {
            return self.next_unusual();
        }
        self.place.address = self.decoded.next_ip();
        Some(classify(&self.decoded))
    }
}

/// Reads the one instruction at `place`.
pub fn instruction_at(host: &Host, place: Place) -> Option<Instruction> {
    let mut buffer = [0; MAX_LENGTH];
    let code = host.read(place.space, place.address, &mut buffer);
    if code.starts_with(&HOLE) {
        return None;
    }
    Instruction::decode(place.isa, place.address, code)
}

/// Reads the block that starts at `place`, up to and including the first branch.
///
/// A `ud2` or its like ends the code, because execution can reach it but never gets past it.
pub fn read_block(host: &Host, place: Place) -> Shape {
    let mut shape = Shape {
        end: place.address,
        target_isa: place.isa,
        exit: Exit::NoCode,
        ..Shape::default()
    };
    for instruction in Instructions::new(host, place) {
        if instruction.tag & tag::UNDEFINED != 0 {
            break;
        }
        shape.end = instruction.end();
        shape.instructions += 1;
        shape.tag |= instruction.tag;
        if instruction.is_branch() {
            if skips_ptwrite_marker(host, place.space, &instruction) {
                shape.tag |= tag::EMULATED_PTWRITE;
            }
            shape.target = instruction.target;
            shape.flags = instruction.flags;
            shape.last_length = instruction.length;
            shape.exit = instruction.exit;
            return shape;
        }
        if shape.instructions == MAX_BLOCK_INSTRUCTIONS {
            shape.exit = Exit::FallThrough;
            return shape;
        }
    }
    shape
}

/// Counts the instructions of the block at `place` that come before the address `stop`.
///
/// The result is `None` if `stop` is inside an instruction, or lies after the block's branch. If
/// the block has no branch, `stop` may be its end.
pub fn count_until(host: &Host, place: Place, stop: u64) -> Option<u32> {
    if stop == place.address {
        return Some(0);
    }
    Instructions::new(host, place)
        .take_while(|instruction| !instruction.is_branch() && instruction.end() <= stop)
        .take_while(|instruction| instruction.tag & tag::UNDEFINED == 0)
        .zip(1..=MAX_BLOCK_INSTRUCTIONS)
        .find_map(|(instruction, count)| (instruction.end() == stop).then_some(count))
}

/// Whether `branch` is the jump with which an emulated `ptwrite` starts.
fn skips_ptwrite_marker(host: &Host, space: u32, branch: &Instruction) -> bool {
    branch.exit == Exit::Direct
        && branch.target.wrapping_sub(branch.end()) == PTWRITE_MARKER.len() as u64
        && host.read(space, branch.end(), &mut [0; PTWRITE_MARKER.len()]) == PTWRITE_MARKER
}
