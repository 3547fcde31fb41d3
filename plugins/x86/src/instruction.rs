//! One instruction, as far as the flow of execution cares.

use crate::{classify::classify, fallback};
use iced_x86::{Decoder, DecoderOptions};
use ptframe_sdk::Exit;

/// The most bytes that an instruction can have.
pub const MAX_LENGTH: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    /// Of a direct or conditional branch, wrapped to the operand size; otherwise 0.
    pub target: u64,
    /// Bits from [`branch`](ptframe_sdk::branch), without `TAKEN`; 0 if it is not a branch.
    pub flags: u32,
    pub length: u8,
    /// `FallThrough` if it is not a branch.
    pub exit: Exit,
    /// Bits from [`tag`](crate::tag).
    pub tag: u8,
}

impl Instruction {
    /// Classifies the instruction at the start of `code`, unless it is cut off or undefined.
    pub fn decode(isa: u8, address: u64, code: &[u8]) -> Option<Instruction> {
        match known(isa, address, code) {
            Some(decoded) => Some(classify(&decoded)),
            None => fallback::decode(isa, address, code),
        }
    }

    /// The address of the next instruction.
    #[inline]
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.length.into())
    }

    #[inline]
    pub fn is_branch(&self) -> bool {
        self.exit != Exit::FallThrough
    }

    #[inline]
    pub(crate) fn plain(address: u64, length: usize) -> Instruction {
        Instruction {
            address,
            target: 0,
            flags: 0,
            length: length as u8,
            exit: Exit::FallThrough,
            tag: 0,
        }
    }
}

/// The length of the instruction at the start of `code`.
pub fn instruction_length(isa: u8, code: &[u8]) -> Option<usize> {
    Instruction::decode(isa, 0, code).map(|instruction| instruction.length.into())
}

pub(crate) fn bitness(isa: u8) -> u32 {
    if matches!(isa, 16 | 32) {
        isa.into()
    } else {
        64
    }
}

/// The trace proves that the code ran, so odd prefixes and reserved bits are no reason to reject it.
#[inline]
pub(crate) fn decoder(isa: u8, address: u64, code: &[u8]) -> Decoder<'_> {
    Decoder::with_ip(
        bitness(isa),
        code,
        address,
        DecoderOptions::NO_INVALID_CHECK,
    )
}

/// The instruction at the start of `code`, if iced-x86 knows it.
pub(crate) fn known(isa: u8, address: u64, code: &[u8]) -> Option<iced_x86::Instruction> {
    Some(decoder(isa, address, code).decode()).filter(|decoded| !decoded.is_invalid())
}
