//! T32, with the loop instructions of Armv8.1-M.

use super::{Indirect, InstructionKind, Isa, field, sign_extend};

fn jump(address: u32, offset: i32, conditional: bool) -> InstructionKind {
    let target = address.wrapping_add(4).wrapping_add_signed(offset).into();
    InstructionKind::Direct {
        target,
        isa: Isa::T32,
        link: false,
        conditional,
    }
}

pub fn classify_narrow(address: u32, half: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| half & mask == bits;
    match () {
        () if is(0xff00, 0xdf00) => InstructionKind::SystemCall,
        () if is(0xff00, 0xde00) => InstructionKind::Plain, // UDF
        () if is(0xf000, 0xd000) => jump(address, sign_extend(field(half, 0, 8), 8) * 2, true),
        () if is(0xf800, 0xe000) => jump(address, sign_extend(field(half, 0, 11), 11) * 2, false),
        () if is(0xf500, 0xb100) => jump(
            address,
            (field(half, 9, 1) << 6 | field(half, 3, 5) << 1) as i32,
            true,
        ), // CBZ
        () if is(0xff80, 0x4780) => InstructionKind::Indirect(Indirect::Call), // BLX
        // BX LR, MOV PC, LR and POP {..., PC}.
        () if is(0xfff8, 0x4770) || half == 0x46f7 || is(0xff00, 0xbd00) => {
            InstructionKind::Indirect(Indirect::Return)
        }
        // BX, and MOV or ADD to the PC.
        () if is(0xff80, 0x4700) || is(0xfd87, 0x4487) => InstructionKind::Indirect(Indirect::Jump),
        () if is(0xffef, 0xbf20) => InstructionKind::Wait,
        () if is(0xff00, 0xbf00) && !is(0xf, 0) => {
            InstructionKind::IfThen(4 - half.trailing_zeros() as u8)
        }
        () => InstructionKind::Plain,
    }
}

/// `word` has the first halfword in its upper bits.
pub fn classify_wide(address: u32, word: u32) -> InstructionKind {
    let is = |mask: u32, bits: u32| word & mask == bits;
    let loop_offset = (field(word, 1, 10) << 2 | field(word, 11, 1) << 1) as i32;
    match () {
        () if is(0xf800_d000, 0xf000_8000) && !is(0x0380_0000, 0x0380_0000) => {
            jump(address, near_offset(word), true)
        }
        () if is(0xf800_d000, 0xf000_9000) => jump(address, far_offset(word), false),
        () if is(0xf800_d000, 0xf000_d000) => call(address, word, Isa::T32),
        () if is(0xf800_d001, 0xf000_c000) => call(address & !3, word, Isa::A32),
        () if is(0xffcf_f001, 0xf00f_c001) => {
            jump(address, -loop_offset, !is(0x0030_0000, 0x0020_0000))
        } // LE, LETP
        () if is(0xfff0_f001, 0xf040_c001) || is(0xffc0_f001, 0xf000_c001) => {
            jump(address, loop_offset, true)
        } // WLS
        // POP {..., PC} and LDR PC, [SP], #n.
        () if is(0xffff_8000, 0xe8bd_8000) || is(0xffff_ff00, 0xf85d_fb00) => {
            InstructionKind::Indirect(Indirect::Return)
        }
        () if writes_pc(word) => InstructionKind::Indirect(Indirect::Jump),
        () if is(0xffff_fff0, 0xf3bf_8f60) || is(0xffff_0fff, 0xee07_0f95) => {
            InstructionKind::Waypoint
        } // ISB
        () if is(0xffff_ffe0, 0xf3bf_8f40) || is(0xffff_0fdf, 0xee07_0f9a) => {
            InstructionKind::Barrier
        } // DSB, DMB
        () if is(0xffff_fffe, 0xf3af_8002) => InstructionKind::Wait,
        () => InstructionKind::Plain,
    }
}

fn call(base: u32, word: u32, isa: Isa) -> InstructionKind {
    let target = base
        .wrapping_add(4)
        .wrapping_add_signed(far_offset(word))
        .into();
    InstructionKind::Direct {
        target,
        isa,
        link: true,
        conditional: false,
    }
}

fn near_offset(word: u32) -> i32 {
    let high = field(word, 26, 1) << 2 | field(word, 11, 1) << 1 | field(word, 13, 1);
    sign_extend(
        high << 17 | field(word, 16, 6) << 11 | field(word, 0, 11),
        20,
    ) * 2
}

fn far_offset(word: u32) -> i32 {
    let sign = field(word, 26, 1);
    let high = sign << 2 | (field(word, 13, 1) ^ sign ^ 1) << 1 | (field(word, 11, 1) ^ sign ^ 1);
    sign_extend(
        high << 21 | field(word, 16, 10) << 11 | field(word, 0, 11),
        24,
    ) * 2
}

fn writes_pc(word: u32) -> bool {
    let is = |mask: u32, bits: u32| word & mask == bits;
    is(0xff70_f000, 0xf850_f000) // LDR
        || is(0xfff0_ffe0, 0xe8d0_f000) // TBB, TBH
        || is(0xffe0_d000, 0xf3c0_8000) // BXJ, SUBS PC, LR and ERET
        || is(0xfe50_8000, 0xe810_8000) // LDM, RFE
            && field(word, 16, 4) != 15 // CLRM
}
