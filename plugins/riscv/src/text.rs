//! Prints instructions with capstone.

use crate::instruction::{Isa, Operation, decode};
use capstone::Capstone;
use capstone::arch::riscv::{ArchExtraMode, ArchMode};
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode};
use std::fmt;

thread_local! {
    /// The disassemblers of RV64 and RV32. Opening one costs far more than printing an instruction.
    static DISASSEMBLERS: [Option<Capstone>; 2] = [ArchMode::RiscV64, ArchMode::RiscV32].map(open);
}

fn open(mode: ArchMode) -> Option<Capstone> {
    let builder = Capstone::new().riscv().mode(mode);
    builder
        .extra_mode([ArchExtraMode::RiscVC].into_iter())
        .build()
        .ok()
}

/// Writes the instruction at the start of `code`, or its encoding if capstone does not know it.
pub fn disassemble(isa: Isa, address: u64, code: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    let Some((operation, length)) = decode(isa, address, code) else {
        return Ok(());
    };
    let code = &code[..length];
    let text = DISASSEMBLERS.with(|both| {
        let instructions = both[usize::from(isa.is_rv32())]
            .as_ref()?
            .disasm_count(code, address, 1)
            .ok()?;
        let first = instructions.first()?;
        Some(format!("{} {}", first.mnemonic()?, first.op_str()?))
    });
    let text = match text {
        // capstone takes the instructions of Zcmp and Zcmt for this one.
        Some(text) if isa.0 & Isa::ZCMP == 0 || !text.starts_with("c.fsdsp") => text,
        _ => {
            write!(out, ".insn {length}, 0x")?;
            return code
                .iter()
                .rev()
                .try_for_each(|byte| write!(out, "{byte:02x}"));
        }
    };
    match (operation, text.rsplit_once(' ')) {
        // capstone ends these with the distance, where other tools have the target.
        (Operation::Branch { target } | Operation::Jump { target, .. }, Some((start, _))) => {
            write!(out, "{start} {target:#x}")
        }
        _ => out.write_str(text.trim_end()),
    }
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
