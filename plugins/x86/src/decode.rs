//! Decodes one instruction from bytes.

use crate::classify::classify;
use crate::instruction::Instruction;
use crate::{fallback, iced};

impl Instruction {
    /// Classifies the instruction at the start of `code`, unless it is cut off or undefined.
    pub fn decode(isa: u8, address: u64, code: &[u8]) -> Option<Instruction> {
        match iced::decode(isa, address, code) {
            Some(decoded) => Some(classify(&decoded)),
            None => fallback::decode(isa, address, code),
        }
    }
}

/// The length of the instruction at the start of `code`, unless it is cut off or undefined.
pub fn instruction_length(isa: u8, code: &[u8]) -> Option<usize> {
    Instruction::decode(isa, 0, code).map(|instruction| instruction.length.into())
}
