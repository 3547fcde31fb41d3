//! Prints instructions with capstone.

use std::fmt;

use capstone::Capstone;
use capstone::arch::arm::{ArchExtraMode, ArchMode};
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm64};

use super::classify::classify;
use super::instruction::Isa;

thread_local! {
    /// The disassemblers of each [`Isa`]. They are kept because opening one costs far more than
    /// printing an instruction does.
    static DISASSEMBLERS: [Vec<Capstone>; 3] =
        [Isa::A64, Isa::A32, Isa::T32].map(open_disassemblers);
}

/// Writes the instruction at the start of `code`, or its encoding if capstone does not know it.
pub fn disassemble(isa: Isa, address: u64, code: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    let Some(instruction) = classify(isa, address, code) else {
        return Ok(());
    };
    let code = &code[..instruction.length.into()];
    let try_with = |capstone: &Capstone| {
        let instructions = capstone.disasm_count(code, address, 1).ok()?;
        let first = instructions.first()?;
        Some(format!("{} {}", first.mnemonic()?, first.op_str()?))
    };
    match DISASSEMBLERS.with(|all| all[isa as usize].iter().find_map(try_with)) {
        Some(text) => out.write_str(text.trim_end()),
        None => write_encoding(isa, code, out),
    }
}

/// Opens a disassembler for each variant of the instruction set, in the order to try them.
fn open_disassemblers(isa: Isa) -> Vec<Capstone> {
    let open_arm = |mode, extra: &[ArchExtraMode]| {
        let builder = Capstone::new().arm().mode(mode);
        builder.extra_mode(extra.iter().copied()).build()
    };
    let variants = match isa {
        Isa::A64 => vec![Capstone::new().arm64().mode(arm64::ArchMode::Arm).build()],
        Isa::A32 => vec![
            open_arm(ArchMode::Arm, &[]),
            open_arm(ArchMode::Arm, &[ArchExtraMode::V8]),
        ],
        Isa::T32 => vec![
            open_arm(ArchMode::Thumb, &[]),
            open_arm(ArchMode::Thumb, &[ArchExtraMode::V8]),
            open_arm(ArchMode::Thumb, &[ArchExtraMode::MClass]),
        ],
    };
    variants.into_iter().flatten().collect()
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
