//! Asks capstone for the text of an instruction, and corrects it.

use crate::instruction::{Isa, Operation};
use capstone::Capstone;
use capstone::arch::riscv::{ArchExtraMode, ArchMode};
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode};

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

/// The text of the instruction in `code`, which does `operation`, if capstone knows it.
pub fn text_of(isa: Isa, address: u64, code: &[u8], operation: Operation) -> Option<String> {
    let text = DISASSEMBLERS.with(|both| {
        let instructions = both[usize::from(isa.is_rv32())]
            .as_ref()?
            .disasm_count(code, address, 1)
            .ok()?;
        let first = instructions.first()?;
        Some(format!("{} {}", first.mnemonic()?, first.op_str()?))
    })?;
    // capstone takes the instructions of Zcmp and Zcmt for this one.
    if isa.0 & Isa::ZCMP != 0 && text.starts_with("c.fsdsp") {
        return None;
    }
    match (operation, text.rsplit_once(' ')) {
        // capstone ends these with the distance, where other tools have the target.
        (Operation::Branch { target } | Operation::Jump { target, .. }, Some((start, _))) => {
            Some(format!("{start} {target:#x}"))
        }
        _ => Some(text),
    }
}
