//! The code that Linux makes or maps at run time on arm64. The encodings are those of the Arm ARM,
//! "A64 Base Instruction Descriptions".

use crate::architecture::{EntryAlias, ModulePlt};
use crate::arm::A64_BRANCH_REACH;

// These are the 64-bit forms, without operands.
const MOVN: u32 = 0x9280_0000;
const MOVZ: u32 = 0xd280_0000;
const MOVK: u32 = 0xf280_0000;
const ADRP: u32 = 0x9000_0000;
const ADD_IMMEDIATE: u32 = 0x9100_0000;
const BR: u32 = 0xd61f_0000;
/// The bits that tell MOVN, MOVZ and MOVK from each other and from all else.
const MOVE_WIDE_OPCODE: u32 = 0xff80_0000;
/// The register that stubs may overwrite.
const X16: u32 = 16;

/// `ret_to_user` has about a hundred instructions, in all versions.
const MAX_INSTRUCTIONS_TO_JUMP: usize = 256;

/// KPTI's trampoline is mapped at `TRAMP_VALIAS`, in the fixmap. The macro `tramp_alias` in
/// `arch/arm64/kernel/entry.S` loads an address there on the way back to user space.
pub(crate) const ENTRY_ALIAS: EntryAlias = EntryAlias {
    start: "__entry_tramp_text_start",
    end: "__entry_tramp_text_end",
    jumper: "ret_to_user",
    target: "tramp_exit",
    address_in: first_kernel_address,
};

/// The source is `arch/arm64/kernel/module-plts.c`.
pub(crate) fn module_plt(linux_version: (u32, u32)) -> ModulePlt {
    // These versions have a second entry into ftrace, which saves the registers (`NR_FTRACE_PLTS`).
    let has_two_entries = ((5, 5)..=(6, 1)).contains(&linux_version);
    let plt = ModulePlt {
        reach: A64_BRANCH_REACH,
        alignment: 64,
        stub_size: 12,
        ftrace_stubs: if has_two_entries { 2 } else { 1 },
        stub: relative_stub,
    };
    if linux_version >= (5, 0) {
        return plt;
    }
    ModulePlt {
        stub_size: 16,
        stub: absolute_stub,
        ..plt
    }
}

/// `adrp x16, target; add x16, x16, :lo12:target; br x16`
fn relative_stub(address: u64, target: u64) -> Vec<u8> {
    let pages = (target >> 12).wrapping_sub(address >> 12) as u32;
    let in_page = target as u32 & 0xfff;
    let adrp = ADRP | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5 | X16;
    let add = ADD_IMMEDIATE | in_page << 10 | X16 << 5 | X16;
    [adrp, add, BR | X16 << 5].map(u32::to_le_bytes).concat()
}

/// `movn x16, ...; movk x16, ..., lsl 16; movk x16, ..., lsl 32; br x16`
fn absolute_stub(_address: u64, target: u64) -> Vec<u8> {
    let move_wide = |opcode: u32, value: u64, part: u32| {
        let immediate = (value >> (16 * part)) as u32 & 0xffff;
        opcode | part << 21 | immediate << 5 | X16
    };
    let instructions = [
        move_wide(MOVN, !target, 0),
        move_wide(MOVK, target, 1),
        move_wide(MOVK, target, 2),
        BR | X16 << 5,
    ];
    instructions.map(u32::to_le_bytes).concat()
}

/// The first kernel address that `code` builds with a MOVN or a MOVZ and the MOVKs after it.
fn first_kernel_address(code: &[u8]) -> Option<u64> {
    let (words, _) = code.as_chunks();
    let words = words.iter().take(MAX_INSTRUCTIONS_TO_JUMP);
    let mut instructions = words.map(|&word| u32::from_le_bytes(word)).peekable();
    let shift_of = |instruction: u32| 16 * (instruction >> 21 & 3);
    let bits_of = |instruction: u32| u64::from(instruction >> 5 & 0xffff) << shift_of(instruction);
    while let Some(first) = instructions.next() {
        let mut value = match first & MOVE_WIDE_OPCODE {
            MOVN => !bits_of(first),
            MOVZ => bits_of(first),
            _ => continue,
        };
        let mut parts = 1;
        while let Some(next) = instructions.next_if(|next| next & MOVE_WIDE_OPCODE == MOVK) {
            value = value & !(0xffff << shift_of(next)) | bits_of(next);
            parts += 1;
        }
        // A small negative number takes one instruction, and the macro always has three or four.
        if parts >= 3 && value >> 48 == 0xffff {
            return Some(value);
        }
    }
    None
}
