//! Fetches an instruction and passes it to the classifier of its instruction set.

use super::instruction::{Instruction, InstructionKind, Isa};
use super::{a32, a64, t32};
use ptframe_sdk::branch;

/// A T32 instruction is 32 bits long if its first halfword is at least this.
const MIN_WIDE_HALFWORD: u16 = 0xe800;
/// An A32 instruction is conditional if its highest byte is below this.
const MIN_UNCONDITIONAL_BYTE: u8 = 0xe0;

/// Classifies the instruction at the start of `code`. Returns `None` if `code` ends inside it.
#[inline]
pub fn classify(isa: Isa, address: u64, code: &[u8]) -> Option<Instruction> {
    let word = || code.first_chunk().copied().map(u32::from_le_bytes);
    let kind = match isa {
        Isa::A64 => a64::classify(address, word()?),
        Isa::A32 => a32::classify(address as u32, word()?),
        Isa::T32 => {
            let halfword = u16::from_le_bytes(*code.first_chunk()?);
            if halfword < MIN_WIDE_HALFWORD {
                let kind = t32::classify_narrow(address as u32, halfword.into());
                return Some(Instruction { kind, length: 2 });
            }
            t32::classify_wide(address as u32, word()?.rotate_left(16))
        }
    };
    Some(Instruction { kind, length: 4 })
}

/// Classifies an instruction for the host.
pub fn describe(isa: Isa, address: u64, code: &[u8]) -> Option<ptframe_sdk::Instruction> {
    let Instruction { kind, length } = classify(isa, address, code)?;
    let mut flags = kind.flags();
    if flags != 0 && isa == Isa::A32 && code[3] < MIN_UNCONDITIONAL_BYTE {
        flags |= branch::CONDITIONAL;
    }
    let target = match kind {
        InstructionKind::Direct { target, .. } => target,
        _ => 0,
    };
    Some(ptframe_sdk::Instruction {
        target,
        length: length.into(),
        flags,
    })
}
