//! A32, where most instructions that write a register can write the PC.

use super::{Indirect, InstructionKind, Isa, field, sign_extend};

const ALWAYS: u32 = 0xe;
const UNCONDITIONAL_SPACE: u32 = 0xf;

pub fn classify(address: u32, word: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| word & mask == bits;
    let target = address
        .wrapping_add(8)
        .wrapping_add_signed(sign_extend(field(word, 0, 24), 24) * 4);
    let (condition, bit_24) = (word >> 28, field(word, 24, 1));
    match () {
        () if is(0xfe00_0000, 0xfa00_0000) => {
            let target = target.wrapping_add(bit_24 * 2).into();
            InstructionKind::Direct {
                target,
                isa: Isa::T32,
                link: true,
                conditional: false,
            } // BLX
        }
        () if is(0xfe50_0000, 0xf810_0000) => InstructionKind::Indirect(Indirect::Jump), // RFE
        () if is(0xffff_fff0, 0xf57f_f060) => InstructionKind::Waypoint,                 // ISB
        () if is(0xffff_ffe0, 0xf57f_f040) => InstructionKind::Barrier,                  // DSB, DMB
        () if condition == UNCONDITIONAL_SPACE => InstructionKind::Plain,
        () if is(0x0e00_0000, 0x0a00_0000) => InstructionKind::Direct {
            target: target.into(),
            isa: Isa::A32,
            link: bit_24 != 0,
            conditional: condition != ALWAYS,
        },
        () if is(0x0ff0_00f0, 0x0120_0030) => InstructionKind::Indirect(Indirect::Call), // BLX
        () if returns(word) => InstructionKind::Indirect(Indirect::Return),
        () if writes_pc(word) => InstructionKind::Indirect(Indirect::Jump),
        () if is(0x0f00_0000, 0x0f00_0000) => InstructionKind::SystemCall,
        () if is(0x0fff_fffe, 0x0320_f002) => InstructionKind::Wait,
        // The barriers of Armv6, which are writes to coprocessor 15.
        () if is(0x0fff_0fff, 0x0e07_0f95) => InstructionKind::Waypoint,
        () if is(0x0fff_0fdf, 0x0e07_0f9a) => InstructionKind::Barrier,
        () => InstructionKind::Plain,
    }
}

fn returns(word: u32) -> bool {
    let is = |mask: u32, bits: u32| word & mask == bits;
    is(0x0fff_ffff, 0x012f_ff1e) // BX LR
        || is(0x0fff_ffff, 0x01a0_f00e) // MOV PC, LR
        || is(0x0e5f_8000, 0x081d_8000) // LDM SP, {..., PC}
        || is(0x0fff_f000, 0x049d_f000) // LDR PC, [SP], #n
}

fn writes_pc(word: u32) -> bool {
    let is = |mask: u32, bits: u32| word & mask == bits;
    let to_pc = field(word, 12, 4) == 15;
    match field(word, 25, 3) {
        // Comparisons, and the system instructions that use their encodings.
        0b000 | 0b001 if is(0x0180_0000, 0x0100_0000) => {
            is(0x0ff0_00f0, 0x0120_0010) // BX
                || is(0x0ff0_00f0, 0x0120_0020) // BXJ
                || is(0x0ff0_00f0, 0x0160_0060) // ERET
        }
        // Multiplications and the rarer loads and stores have other uses for the field.
        0b000 => to_pc && !is(0x90, 0x90),
        0b001 => to_pc,
        0b010 => to_pc && is(0x0050_0000, 0x0010_0000), // LDR with an immediate
        0b011 => to_pc && is(0x0050_0010, 0x0010_0000), // LDR with a register
        0b100 => is(0x0010_8000, 0x0010_8000),          // LDM
        _ => false,
    }
}
