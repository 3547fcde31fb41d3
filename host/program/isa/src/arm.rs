//! Arm: A64, A32 and T32.

use std::ops::Range;

use crate::architecture::{Architecture, BranchPatcher, EntryAlias, ModulePlt, PltSizes};
use crate::arm64_linux;

pub(crate) const EM_ARM: u16 = 40;
pub(crate) const EM_AARCH64: u16 = 183;

const R_AARCH64_JUMP26: u32 = 282;
const R_AARCH64_CALL26: u32 = 283;

/// The bit of a function symbol's value which says that the function is T32 (Thumb) code.
const THUMB_BIT: u64 = 1;

const A64_NOP: &[u8] = &[0x1f, 0x20, 0x03, 0xd5];
const A64_BRANCH_TO_SELF: &[u8] = &[0, 0, 0, 0x14];
/// The field of `B` and `BL` that holds the distance to the target, in 4-byte words.
const A64_IMM26: u32 = 0x03ff_ffff;
/// How far `B` and `BL` reach in either direction.
pub(crate) const A64_BRANCH_REACH: i64 = 128 << 20;

/// 32-bit Arm, with A32 and T32 code.
pub(crate) struct Arm;

impl Architecture for Arm {
    fn has_mapping_symbols(&self) -> bool {
        true
    }

    fn is_mapping_symbol(&self, name: &[u8]) -> bool {
        is_mapping_symbol(name)
    }

    fn function_address(&self, symbol_value: u64) -> u64 {
        symbol_value & !THUMB_BIT
    }

    fn plt_sizes(&self, _entry_size: u64, _alignment: u64) -> Option<PltSizes> {
        Some(PltSizes {
            header: 20,
            stub: 12,
        })
    }
}

/// AArch64.
pub(crate) struct Arm64;

impl Architecture for Arm64 {
    fn bitness(&self, _is_64_bit_file: bool) -> u8 {
        // ILP32 programs are 32-bit files of A64 code.
        64
    }

    fn has_mapping_symbols(&self) -> bool {
        true
    }

    fn is_mapping_symbol(&self, name: &[u8]) -> bool {
        is_mapping_symbol(name)
    }

    fn plt_sizes(&self, _entry_size: u64, _alignment: u64) -> Option<PltSizes> {
        Some(PltSizes {
            header: 32,
            stub: 16,
        })
    }

    fn branch_patcher(&self, relocation_type: u32) -> Option<BranchPatcher> {
        match relocation_type {
            R_AARCH64_CALL26 | R_AARCH64_JUMP26 => Some(patch_imm26),
            _ => None,
        }
    }

    fn branch_at(&self, _code: &[u8], place: usize) -> Option<Range<usize>> {
        Some(place..place + size_of::<u32>())
    }

    fn no_op_for_call(&self) -> &'static [u8] {
        A64_NOP
    }

    fn module_plt(&self, linux_version: (u32, u32)) -> Option<ModulePlt> {
        Some(arm64_linux::module_plt(linux_version))
    }

    fn entry_alias(&self) -> Option<EntryAlias> {
        Some(arm64_linux::ENTRY_ALIAS)
    }
}

/// `$a`, `$t`, `$x` and `$d` mark where A32, T32, A64 and data begin. A dot and more may follow.
fn is_mapping_symbol(name: &[u8]) -> bool {
    let [b'$', b'a' | b't' | b'x' | b'd', suffix @ ..] = name else {
        return false;
    };
    matches!(suffix, [] | [b'.', ..])
}

/// Fills in the target of a `B` or a `BL`.
fn patch_imm26(code: &mut [u8], distance: i64) {
    // A farther target is reached through a stub that the module loader makes.
    if !(-A64_BRANCH_REACH..A64_BRANCH_REACH).contains(&distance) {
        return;
    }
    let Some(instruction) = code.first_chunk_mut() else {
        return;
    };
    let opcode = u32::from_le_bytes(*instruction) & !A64_IMM26;
    let words = (distance >> 2) as u32 & A64_IMM26;
    *instruction = (opcode | words).to_le_bytes();
}

#[inline]
pub(crate) fn may_be_mapping_symbol(symbol: &str) -> bool {
    symbol.starts_with('$')
}

pub(crate) fn is_profiling_hook(symbol: &[u8]) -> bool {
    symbol == b"_mcount"
}

pub(crate) fn is_speculation_trap(skipped: &[u8]) -> bool {
    skipped == A64_BRANCH_TO_SELF
}

pub(crate) fn is_thunk(symbol: &str) -> bool {
    symbol.starts_with("__llvm_slsblr_")
}

pub(crate) fn always_branches(disassembly: &str) -> bool {
    const BRANCHES: [&str; 7] = ["b", "bl", "br", "blr", "bx", "blx", "svc"];
    let Some(mnemonic) = disassembly.split_whitespace().next() else {
        return false;
    };
    BRANCHES.contains(&mnemonic) || mnemonic.starts_with("ret")
}
