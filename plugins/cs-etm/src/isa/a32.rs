//! Classifies A32 instructions. Most of those that write a register can write the PC.

use super::bits::{field, sign_extend};
use super::instruction::{Indirect, InstructionKind, Isa};

/// The condition code AL.
const ALWAYS: u32 = 0xe;
/// In place of a condition code, this selects the encodings of the unconditional instructions.
const UNCONDITIONAL_SPACE: u32 = 0xf;
/// The number of the register that is the PC.
const PC: u32 = 15;
/// The PC reads as the instruction's address plus this.
const PC_OFFSET: u32 = 8;

/// Classifies the instruction `word`, which lies at `address`.
pub fn classify(address: u32, word: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| word & mask == bits;
    let offset = sign_extend(field(word, 0, 24), 24) * 4;
    let target = address.wrapping_add(PC_OFFSET).wrapping_add_signed(offset);
    let condition = word >> 28;

    if is(0xfe00_0000, 0xfa00_0000) {
        // BLX (immediate). Bit 24 selects a halfword of the target.
        InstructionKind::Direct {
            target: target.wrapping_add(field(word, 24, 1) * 2).into(),
            isa: Isa::T32,
            link: true,
            conditional: false,
        }
    } else if is(0xfe50_0000, 0xf810_0000) {
        InstructionKind::Indirect(Indirect::Jump) // RFE
    } else if is(0xffff_fff0, 0xf57f_f060) {
        InstructionKind::Waypoint // ISB
    } else if is(0xffff_ffe0, 0xf57f_f040) {
        InstructionKind::Barrier // DSB, DMB
    } else if condition == UNCONDITIONAL_SPACE {
        InstructionKind::Plain
    } else if is(0x0e00_0000, 0x0a00_0000) {
        // B, or BL if bit 24 is set.
        InstructionKind::Direct {
            target: target.into(),
            isa: Isa::A32,
            link: field(word, 24, 1) != 0,
            conditional: condition != ALWAYS,
        }
    } else if is(0x0ff0_00f0, 0x0120_0030) {
        InstructionKind::Indirect(Indirect::Call) // BLX (register)
    } else if is_return(word) {
        InstructionKind::Indirect(Indirect::Return)
    } else if writes_pc(word) {
        InstructionKind::Indirect(Indirect::Jump)
    } else if is(0x0f00_0000, 0x0f00_0000) {
        InstructionKind::SystemCall // SVC
    } else if is(0x0fff_fffe, 0x0320_f002) {
        InstructionKind::Wait // WFE, WFI
    } else if is(0x0fff_0fff, 0x0e07_0f95) {
        InstructionKind::Waypoint // Armv6's ISB, which is a write to coprocessor 15
    } else if is(0x0fff_0fdf, 0x0e07_0f9a) {
        InstructionKind::Barrier // Armv6's DSB and DMB, likewise
    } else {
        InstructionKind::Plain
    }
}

/// Returns whether `word` is one of the usual ways to return from a function.
fn is_return(word: u32) -> bool {
    let is = |mask: u32, bits: u32| word & mask == bits;
    is(0x0fff_ffff, 0x012f_ff1e) // BX LR
        || is(0x0fff_ffff, 0x01a0_f00e) // MOV PC, LR
        || is(0x0e5f_8000, 0x081d_8000) // LDM SP, {..., PC}
        || is(0x0fff_f000, 0x049d_f000) // LDR PC, [SP], #n
}

/// Returns whether `word` writes a computed or loaded value to the PC.
fn writes_pc(word: u32) -> bool {
    let is = |mask: u32, bits: u32| word & mask == bits;
    let destination_is_pc = field(word, 12, 4) == PC;
    match field(word, 25, 3) {
        // Comparisons, and the system instructions that use their encodings.
        0b000 | 0b001 if is(0x0180_0000, 0x0100_0000) => {
            is(0x0ff0_00f0, 0x0120_0010) // BX
                || is(0x0ff0_00f0, 0x0120_0020) // BXJ
                || is(0x0ff0_00f0, 0x0160_0060) // ERET
        }
        // Data processing. Multiplications and the rarer loads and stores share these encodings,
        // but have other uses for the destination field.
        0b000 => destination_is_pc && !is(0x90, 0x90),
        0b001 => destination_is_pc,
        0b010 => destination_is_pc && is(0x0050_0000, 0x0010_0000), // LDR (immediate)
        0b011 => destination_is_pc && is(0x0050_0010, 0x0010_0000), // LDR (register)
        0b100 => is(0x0010_8000, 0x0010_8000),                      // LDM
        _ => false,
    }
}
