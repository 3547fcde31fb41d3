//! Fetches an instruction and passes it to the classifier of its instruction set.

use super::instruction::{Instruction, Isa};
use super::{a32, a64, t32};

/// A T32 instruction is 32 bits long if its first halfword is at least this.
const MIN_WIDE_HALFWORD: u16 = 0xe800;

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
