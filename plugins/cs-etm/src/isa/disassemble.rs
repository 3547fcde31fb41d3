//! Prints instructions with capstone.

use std::fmt;

use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm, arm64};
use capstone::{Capstone, CsResult};

use super::{Isa, classify};

thread_local! {
    /// Opening capstone costs far more than one instruction does.
    static DISASSEMBLERS: [Vec<Capstone>; 3] = [Isa::A64, Isa::A32, Isa::T32].map(disassemblers);
}

/// One for each variant of the instruction set, in the order to try them.
fn disassemblers(isa: Isa) -> Vec<Capstone> {
    let arm = |mode, extra: &[arm::ArchExtraMode]| -> CsResult<Capstone> {
        Capstone::new()
            .arm()
            .mode(mode)
            .extra_mode(extra.iter().copied())
            .build()
    };
    let (a32, t32, v8) = (
        arm::ArchMode::Arm,
        arm::ArchMode::Thumb,
        [arm::ArchExtraMode::V8],
    );
    let variants = match isa {
        Isa::A64 => vec![Capstone::new().arm64().mode(arm64::ArchMode::Arm).build()],
        Isa::A32 => vec![arm(a32, &[]), arm(a32, &v8)],
        Isa::T32 => vec![
            arm(t32, &[]),
            arm(t32, &v8),
            arm(t32, &[arm::ArchExtraMode::MClass]),
        ],
    };
    variants.into_iter().flatten().collect()
}

/// Writes the instruction at the start of `code`; one that capstone does not know appears as its encoding.
pub fn disassemble(isa: Isa, address: u64, code: &[u8], out: &mut dyn fmt::Write) -> fmt::Result {
    let Some(instruction) = classify(isa, address, code) else {
        return Ok(());
    };
    let code = &code[..instruction.length.into()];
    let text = |capstone: &Capstone| {
        let instructions = capstone.disasm_count(code, address, 1).ok()?;
        let first = instructions.first()?;
        Some(format!("{} {}", first.mnemonic()?, first.op_str()?))
    };
    match DISASSEMBLERS.with(|all| all[isa as usize].iter().find_map(text)) {
        Some(text) => out.write_str(text.trim_end()),
        None => {
            let word = code
                .iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | u32::from(byte));
            let word = if isa == Isa::T32 && code.len() == 4 {
                word.rotate_left(16)
            } else {
                word
            };
            write!(out, ".inst 0x{word:0width$x}", width = code.len() * 2)
        }
    }
}
