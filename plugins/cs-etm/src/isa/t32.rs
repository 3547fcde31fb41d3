//! Classifies T32 instructions, including the loop instructions of Armv8.1-M.

use super::bits::{field, sign_extend};
use super::instruction::{Indirect, InstructionKind, Isa};

/// The number of the register that is the PC.
const PC: u32 = 15;
/// The PC reads as the instruction's address plus this.
const PC_OFFSET: u32 = 4;

/// Classifies the 16-bit instruction `half`, which lies at `address`.
pub fn classify_narrow(address: u32, half: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| half & mask == bits;
    if is(0xff00, 0xdf00) {
        InstructionKind::SystemCall // SVC
    } else if is(0xff00, 0xde00) {
        InstructionKind::Plain // UDF
    } else if is(0xf000, 0xd000) {
        jump(address, sign_extend(field(half, 0, 8), 8) * 2, true) // B<cc>
    } else if is(0xf800, 0xe000) {
        jump(address, sign_extend(field(half, 0, 11), 11) * 2, false) // B
    } else if is(0xf500, 0xb100) {
        let offset = field(half, 9, 1) << 6 | field(half, 3, 5) << 1;
        jump(address, offset as i32, true) // CBZ, CBNZ
    } else if is(0xff80, 0x4780) {
        InstructionKind::Indirect(Indirect::Call) // BLX (register)
    } else if is(0xfff8, 0x4770) || half == 0x46f7 || is(0xff00, 0xbd00) {
        InstructionKind::Indirect(Indirect::Return) // BX LR; MOV PC, LR; POP {..., PC}
    } else if is(0xff80, 0x4700) || is(0xfd87, 0x4487) {
        InstructionKind::Indirect(Indirect::Jump) // BX; MOV or ADD to the PC
    } else if is(0xffef, 0xbf20) {
        InstructionKind::Wait // WFE, WFI
    } else if is(0xff00, 0xbf00) && !is(0xf, 0) {
        InstructionKind::IfThen(4 - half.trailing_zeros() as u8) // IT
    } else {
        InstructionKind::Plain
    }
}

/// Classifies the 32-bit instruction at `address`. `word` has the first halfword in its upper bits.
pub fn classify_wide(address: u32, word: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| word & mask == bits;
    let loop_offset = (field(word, 1, 10) << 2 | field(word, 11, 1) << 1) as i32;
    if is(0xf800_d000, 0xf000_8000) && !is(0x0380_0000, 0x0380_0000) {
        jump(address, conditional_offset(word), true) // B<cc>
    } else if is(0xf800_d000, 0xf000_9000) {
        jump(address, unconditional_offset(word), false) // B
    } else if is(0xf800_d000, 0xf000_d000) {
        call(address, word, Isa::T32) // BL
    } else if is(0xf800_d001, 0xf000_c000) {
        call(address & !3, word, Isa::A32) // BLX (immediate)
    } else if is(0xffcf_f001, 0xf00f_c001) {
        let loops_for_ever = is(0x0030_0000, 0x0020_0000);
        jump(address, -loop_offset, !loops_for_ever) // LE, LETP
    } else if is(0xfff0_f001, 0xf040_c001) || is(0xffc0_f001, 0xf000_c001) {
        jump(address, loop_offset, true) // WLS; WLSTP
    } else if is(0xffff_8000, 0xe8bd_8000) || is(0xffff_ff00, 0xf85d_fb00) {
        InstructionKind::Indirect(Indirect::Return) // POP {..., PC}; LDR PC, [SP], #n
    } else if writes_pc(word) {
        InstructionKind::Indirect(Indirect::Jump)
    } else if is(0xffff_fff0, 0xf3bf_8f60) || is(0xffff_0fff, 0xee07_0f95) {
        InstructionKind::Waypoint // ISB; its form as a write to coprocessor 15
    } else if is(0xffff_ffe0, 0xf3bf_8f40) || is(0xffff_0fdf, 0xee07_0f9a) {
        InstructionKind::Barrier // DSB, DMB; their forms as writes to coprocessor 15
    } else if is(0xffff_fffe, 0xf3af_8002) {
        InstructionKind::Wait // WFE, WFI
    } else {
        InstructionKind::Plain
    }
}

/// Describes a direct branch without link.
fn jump(address: u32, offset: i32, conditional: bool) -> InstructionKind {
    let target = address.wrapping_add(PC_OFFSET).wrapping_add_signed(offset);
    InstructionKind::Direct {
        target: target.into(),
        isa: Isa::T32,
        link: false,
        conditional,
    }
}

/// Describes a BL or BLX to code in `isa`. `base` is its address, aligned as `isa` requires.
fn call(base: u32, word: u32, isa: Isa) -> InstructionKind {
    let offset = unconditional_offset(word);
    let target = base.wrapping_add(PC_OFFSET).wrapping_add_signed(offset);
    InstructionKind::Direct {
        target: target.into(),
        isa,
        link: true,
        conditional: false,
    }
}

/// Returns the offset of a 32-bit conditional branch, which is `S:J2:J1:imm6:imm11:0`.
fn conditional_offset(word: u32) -> i32 {
    let high = field(word, 26, 1) << 2 | field(word, 11, 1) << 1 | field(word, 13, 1);
    let halfwords = high << 17 | field(word, 16, 6) << 11 | field(word, 0, 11);
    sign_extend(halfwords, 20) * 2
}

/// Returns the offset of a 32-bit B, BL or BLX, which is `S:I1:I2:imm10:imm11:0`.
fn unconditional_offset(word: u32) -> i32 {
    let sign = field(word, 26, 1);
    let i1 = field(word, 13, 1) ^ sign ^ 1;
    let i2 = field(word, 11, 1) ^ sign ^ 1;
    let high = sign << 2 | i1 << 1 | i2;
    let halfwords = high << 21 | field(word, 16, 10) << 11 | field(word, 0, 11);
    sign_extend(halfwords, 24) * 2
}

/// Returns whether a 32-bit instruction writes a computed or loaded value to the PC.
fn writes_pc(word: u32) -> bool {
    let is = |mask: u32, bits: u32| word & mask == bits;
    is(0xff70_f000, 0xf850_f000) // LDR
        || is(0xfff0_ffe0, 0xe8d0_f000) // TBB, TBH
        || is(0xffe0_d000, 0xf3c0_8000) // BXJ, SUBS PC, LR and ERET
        || (is(0xfe50_8000, 0xe810_8000) && field(word, 16, 4) != PC) // LDM and RFE, but not CLRM
}
