//! Asks capstone for the text of an instruction.

use capstone::Capstone;
use capstone::arch::arm::{ArchExtraMode, ArchMode};
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm64};

use super::instruction::Isa;

thread_local! {
    /// The disassemblers of each [`Isa`]. They are kept because opening one costs far more than
    /// printing an instruction does.
    static DISASSEMBLERS: [Vec<Capstone>; 3] =
        [Isa::A64, Isa::A32, Isa::T32].map(open_disassemblers);
}

/// The text of the instruction in `code`, if any variant of the instruction set has it.
pub fn text_of(isa: Isa, address: u64, code: &[u8]) -> Option<String> {
    let try_with = |capstone: &Capstone| {
        let instructions = capstone.disasm_count(code, address, 1).ok()?;
        let first = instructions.first()?;
        Some(format!("{} {}", first.mnemonic()?, first.op_str()?))
    };
    DISASSEMBLERS.with(|all| all[isa as usize].iter().find_map(try_with))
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
