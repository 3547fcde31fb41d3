//! Walks the code that the host lends.

use crate::classify::{classify, tag};
use crate::instruction::{Instruction, MAX_LENGTH, decoder};
use ptframe_sdk::{Exit, Host, Place, Shape};

/// A longer run is cut, so that a jump into a field of zeros costs little.
pub const MAX_BLOCK_INSTRUCTIONS: u32 = 4096;

/// What an emulated `ptwrite` jumps over (perf-intel-pt(1), "Emulated PTWRITE").
const PTWRITE_MARKER: &[u8; 16] = b"\x0f\x0bperf,ptwrite  ";

/// The instructions from a place on, in order of address and past any branch, until the code ends or does not decode.
pub struct Instructions<'h, 'a> {
    host: &'h Host<'a>,
    /// Of the next instruction.
    place: Place,
    decoder: iced_x86::Decoder<'a>,
    decoded: iced_x86::Instruction,
}

impl<'h, 'a> Instructions<'h, 'a> {
    #[inline]
    pub fn new(host: &'h Host<'a>, place: Place) -> Self {
        let code = host.code(place.space, place.address).from(place.address);
        Instructions {
            host,
            place,
            decoder: decoder(place.isa, place.address, code),
            decoded: Default::default(),
        }
    }

    /// Takes an instruction that lies in the next region, straddles two, or is new to iced-x86.
    #[cold]
    fn next_unusual(&mut self) -> Option<Instruction> {
        let found = instruction_at(self.host, self.place);
        let address = found.map_or(self.place.address, |instruction| instruction.end());
        *self = Instructions::new(
            self.host,
            Place {
                address,
                ..self.place
            },
        );
        found
    }
}

impl Iterator for Instructions<'_, '_> {
    type Item = Instruction;

    #[inline]
    fn next(&mut self) -> Option<Instruction> {
        self.decoder.decode_out(&mut self.decoded);
        if self.decoded.is_invalid() {
            return self.next_unusual();
        }
        self.place.address = self.decoded.next_ip();
        Some(classify(&self.decoded))
    }
}

/// The one instruction at `place`.
pub fn instruction_at(host: &Host, place: Place) -> Option<Instruction> {
    Instruction::decode(
        place.isa,
        place.address,
        host.read(place.space, place.address, &mut [0; MAX_LENGTH]),
    )
}

/// Reads from `place` up to and including the first branch.
pub fn read_block(host: &Host, place: Place) -> Shape {
    let mut shape = Shape {
        end: place.address,
        target_isa: place.isa,
        exit: Exit::NoCode,
        ..Shape::default()
    };
    for instruction in Instructions::new(host, place) {
        shape.end = instruction.end();
        shape.instructions += 1;
        shape.tag |= instruction.tag;
        if instruction.is_branch() {
            if skips_ptwrite_marker(host, place.space, &instruction) {
                shape.tag |= tag::EMULATED_PTWRITE;
            }
            let Instruction {
                target,
                flags,
                length,
                exit,
                ..
            } = instruction;
            return Shape {
                target,
                flags,
                last_length: length,
                exit,
                ..shape
            };
        }
        if shape.instructions == MAX_BLOCK_INSTRUCTIONS {
            return Shape {
                exit: Exit::FallThrough,
                ..shape
            };
        }
    }
    shape
}

/// How many instructions of the block at `place` come before `stop`. `None` if `stop` is inside an instruction or
/// lies after the block's branch. The end of a block without a branch counts as within it.
pub fn count_until(host: &Host, place: Place, stop: u64) -> Option<u32> {
    if stop == place.address {
        return Some(0);
    }
    Instructions::new(host, place)
        .take_while(|instruction| !instruction.is_branch() && instruction.end() <= stop)
        .zip(1..=MAX_BLOCK_INSTRUCTIONS)
        .find_map(|(instruction, count)| (instruction.end() == stop).then_some(count))
}

fn skips_ptwrite_marker(host: &Host, space: u32, branch: &Instruction) -> bool {
    branch.exit == Exit::Direct
        && branch.target.wrapping_sub(branch.end()) == PTWRITE_MARKER.len() as u64
        && host.read(space, branch.end(), &mut [0; PTWRITE_MARKER.len()]) == PTWRITE_MARKER
}
