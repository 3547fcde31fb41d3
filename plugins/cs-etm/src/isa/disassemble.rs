//! Prints instructions.

use std::fmt;

use super::classify::classify;
use super::instruction::Isa;

/// Writes the instruction at the start of `code`, or its encoding if capstone does not know it.
pub fn disassemble(isa: Isa, address: u64, code: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    let Some(instruction) = classify(isa, address, code) else {
        return Ok(());
    };
    let code = &code[..instruction.length.into()];
    #[cfg(feature = "capstone")]
    if let Some(text) = super::capstone::text_of(isa, address, code) {
        return out.write_str(text.trim_end());
    }
    write_encoding(isa, code, out)?;
    #[cfg(not(feature = "capstone"))]
    out.write_str(" // built without the cargo feature capstone")?;
    Ok(())
}

/// Writes one instruction as an `.inst` directive.
fn write_encoding(isa: Isa, code: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    let mut word = 0u32;
    for &byte in code.iter().rev() {
        word = word << 8 | u32::from(byte);
    }
    if isa == Isa::T32 && code.len() == 4 {
        // The first halfword is written first.
        word = word.rotate_left(16);
    }
    write!(out, ".inst 0x{word:0width$x}", width = code.len() * 2)
}
