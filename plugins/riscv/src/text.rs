//! Prints instructions.

use crate::instruction::{Isa, decode};
use std::fmt;

/// Writes the instruction at the start of `code`, or its encoding if capstone does not know it.
#[cfg_attr(not(feature = "capstone"), expect(unused_variables))]
pub fn disassemble(isa: Isa, address: u64, code: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    let Some((operation, length)) = decode(isa, address, code) else {
        return Ok(());
    };
    let code = &code[..length];
    #[cfg(feature = "capstone")]
    if let Some(text) = crate::capstone::text_of(isa, address, code, operation) {
        return out.write_str(text.trim_end());
    }
    write!(out, ".insn {length}, 0x")?;
    for byte in code.iter().rev() {
        write!(out, "{byte:02x}")?;
    }
    #[cfg(not(feature = "capstone"))]
    out.write_str(" # built without the cargo feature capstone")?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(isa: u8, code: &[u8]) -> String {
        let mut text = String::new();
        disassemble(Isa(isa), 0x1000, code, &mut text).unwrap();
        text
    }

    #[test]
    fn branches_show_their_targets_and_unknown_instructions_their_encodings() {
        assert_eq!(text(0, &[0x63, 0x04, 0xb5, 0x00]), "beq a0, a1, 0x1008");
        assert_eq!(text(Isa::RV32, &[0x11, 0x20]), "c.jal 0x1004");
        assert_eq!(text(Isa::ZCMP, &[0x42, 0xbe]), ".insn 2, 0xbe42");
    }
}
