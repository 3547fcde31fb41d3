//! Classifies A64 instructions. The encodings are those of "Branches, Exception Generating and
//! System instructions" in the Arm ARM (DDI 0487).

use super::bits::{field, sign_extend};
use super::instruction::{Indirect, InstructionKind, Isa};

/// Classifies the instruction `word`, which lies at `address`.
#[inline]
pub fn classify(address: u64, word: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| word & mask == bits;
    // `low` and `width` locate the offset, which counts instructions.
    let direct = |low, width, link, conditional| {
        let offset = i64::from(sign_extend(field(word, low, width), width)) * 4;
        InstructionKind::Direct {
            target: address.wrapping_add_signed(offset),
            isa: Isa::A64,
            link,
            conditional,
        }
    };
    let conditional = |offset_width| direct(5, offset_width, false, true);

    if !is(0x1c00_0000, 0x1400_0000) {
        // Most instructions are outside this group of encodings.
        InstructionKind::Plain
    } else if is(0x7c00_0000, 0x1400_0000) {
        let link = word >> 31 != 0;
        direct(0, 26, link, false) // B, BL
    } else if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) {
        conditional(19) // B.cond, BC.cond; CBZ, CBNZ
    } else if is(0x7e00_0000, 0x3600_0000) {
        conditional(14) // TBZ, TBNZ
    } else if is(0x7e00_0000, 0x7400_0000) {
        conditional(9) // CB<cc>, CBB<cc>, CBH<cc>
    } else if is(0xfe1f_f000, 0xd61f_0000) {
        classify_branch_to_register(word)
    } else if is(0xffc0_001f, 0x5500_001f) {
        InstructionKind::Indirect(Indirect::Return) // RETAASPPC, RETABSPPC
    } else if is(0xffe0_001f, 0xd400_0001) {
        InstructionKind::SystemCall // SVC
    } else if is(0xffff_f0ff, 0xd503_30df) || is(0xffff_ffe0, 0xd523_3060) {
        InstructionKind::Waypoint // ISB; TSTART
    } else if is(0xffff_ffdf, 0xd503_205f) || is(0xffff_ffc0, 0xd503_1000) {
        InstructionKind::Wait // WFE, WFI; WFET, WFIT
    } else {
        InstructionKind::Plain
    }
}

/// Classifies an "Unconditional branch (register)" by its `opc` field. That also covers the forms
/// with pointer authentication, which differ only in lower bits.
fn classify_branch_to_register(word: u32) -> InstructionKind {
    match field(word, 21, 4) {
        0b0000 | 0b1000 => InstructionKind::Indirect(Indirect::Jump), // BR
        0b0001 | 0b1001 => InstructionKind::Indirect(Indirect::Call), // BLR
        0b0010 => InstructionKind::Indirect(Indirect::Return),        // RET
        0b0100 => InstructionKind::Indirect(Indirect::ExceptionReturn), // ERET
        0b0111 => InstructionKind::Indirect(Indirect::Jump),          // TEXIT
        _ => InstructionKind::Plain,
    }
}
