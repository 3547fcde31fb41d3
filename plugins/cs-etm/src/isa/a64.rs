//! A64, after "Branches, Exception Generating and System instructions" in the Arm ARM (DDI 0487).

use super::{Indirect, InstructionKind, Isa, field, sign_extend};

#[inline]
pub fn classify(address: u64, word: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| word & mask == bits;
    let direct = |low, width, link, conditional| {
        let offset = i64::from(sign_extend(field(word, low, width), width)) * 4;
        InstructionKind::Direct {
            target: address.wrapping_add_signed(offset),
            isa: Isa::A64,
            link,
            conditional,
        }
    };
    match () {
        () if !is(0x1c00_0000, 0x1400_0000) => InstructionKind::Plain,
        () if is(0x7c00_0000, 0x1400_0000) => direct(0, 26, word >> 31 != 0, false), // B, BL
        () if is(0xff00_0000, 0x5400_0000) => direct(5, 19, false, true), // B.cond, BC.cond
        () if is(0x7e00_0000, 0x3400_0000) => direct(5, 19, false, true), // CBZ, CBNZ
        () if is(0x7e00_0000, 0x3600_0000) => direct(5, 14, false, true), // TBZ, TBNZ
        () if is(0x7e00_0000, 0x7400_0000) => direct(5, 9, false, true), // CB<cc>, CBB<cc>, CBH<cc>
        () if is(0xfe1f_f000, 0xd61f_0000) => through_register(word),
        () if is(0xffc0_001f, 0x5500_001f) => InstructionKind::Indirect(Indirect::Return), // RETAASPPC, RETABSPPC
        () if is(0xffe0_001f, 0xd400_0001) => InstructionKind::SystemCall,
        () if is(0xffff_f0ff, 0xd503_30df) => InstructionKind::Waypoint, // ISB
        () if is(0xffff_ffe0, 0xd523_3060) => InstructionKind::Waypoint, // TSTART
        () if is(0xffff_ffdf, 0xd503_205f) => InstructionKind::Wait,     // WFE, WFI
        () if is(0xffff_ffc0, 0xd503_1000) => InstructionKind::Wait,     // WFET, WFIT
        () => InstructionKind::Plain,
    }
}

/// Each of these has forms that authenticate the pointer, which differ only in lower bits.
fn through_register(word: u32) -> InstructionKind {
    match field(word, 21, 4) {
        0b0000 | 0b1000 => InstructionKind::Indirect(Indirect::Jump),
        0b0001 | 0b1001 => InstructionKind::Indirect(Indirect::Call),
        0b0010 => InstructionKind::Indirect(Indirect::Return),
        0b0100 => InstructionKind::Indirect(Indirect::ExceptionReturn),
        0b0111 => InstructionKind::Indirect(Indirect::Jump), // TEXIT
        _ => InstructionKind::Plain,
    }
}
