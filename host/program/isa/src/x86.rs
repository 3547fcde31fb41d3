//! x86 and x86-64.

use std::ops::Range;

use crate::architecture::{Architecture, BranchPatcher, EntryTrampolines, PltForm, PltSizes};

pub(crate) const EM_386: u16 = 3;
pub(crate) const EM_X86_64: u16 = 62;

pub(crate) const MAX_INSTRUCTION_BYTES: usize = 15;

const R_X86_64_PC32: u32 = 2;
const R_X86_64_PLT32: u32 = 4;
const R_X86_64_IRELATIVE: u32 = 37;

const PAUSE_LFENCE: &[u8] = &[0xf3, 0x90, 0x0f, 0xae, 0xe8];
const LFENCE_JMP: &[u8] = &[0x0f, 0xae, 0xe8, 0xeb];
const CALL_REL32: u8 = 0xe8;
const JMP_REL32: u8 = 0xe9;
const NOP5: &[u8] = &[0x0f, 0x1f, 0x44, 0, 0];
const INT3: &[u8] = &[0xcc];
const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const BND_PREFIX: &[u8] = &[0xf2];
/// `jmp *disp32(%rip)`, without the displacement.
const JMP_RIP_RELATIVE: &[u8] = &[0xff, 0x25];

const PLT_FORM: PltForm = PltForm {
    // Relocations for IFUNC resolvers come last in the table, but their stubs do not.
    in_slot_order: true,
    // Programs that are built for indirect branch tracking have it.
    second_section: Some(".plt.sec"),
    eager_section: Some(".plt.got"),
};

/// 32-bit x86.
pub(crate) struct X86;

impl Architecture for X86 {
    fn plt_form(&self) -> PltForm {
        PLT_FORM
    }

    fn plt_sizes(&self, entry_size: u64, alignment: u64) -> Option<PltSizes> {
        Some(plt_sizes(entry_size, alignment))
    }
}

/// x86-64, which includes x32.
pub(crate) struct X86_64;

impl Architecture for X86_64 {
    fn bitness(&self, _is_64_bit_file: bool) -> u8 {
        // x32 programs are 32-bit files of 64-bit code.
        64
    }

    fn plt_form(&self) -> PltForm {
        PLT_FORM
    }

    fn plt_sizes(&self, entry_size: u64, alignment: u64) -> Option<PltSizes> {
        Some(plt_sizes(entry_size, alignment))
    }

    /// Reads `[endbr64] [bnd] jmp *slot(%rip)`.
    fn distance_to_got_slot(&self, stub: &[u8]) -> Option<i64> {
        let code = stub.strip_prefix(ENDBR64).unwrap_or(stub);
        let code = code.strip_prefix(BND_PREFIX).unwrap_or(code);
        let (displacement, rest) = code.strip_prefix(JMP_RIP_RELATIVE)?.split_first_chunk()?;
        let end_of_jump = (stub.len() - rest.len()) as i64;
        Some(end_of_jump + i64::from(i32::from_le_bytes(*displacement)))
    }

    fn is_ifunc_relocation(&self, relocation_type: u32) -> bool {
        relocation_type == R_X86_64_IRELATIVE
    }

    fn branch_patcher(&self, relocation_type: u32) -> Option<BranchPatcher> {
        match relocation_type {
            R_X86_64_PC32 | R_X86_64_PLT32 => Some(patch_rel32),
            _ => None,
        }
    }

    /// The same relocations serve `%rip`-relative operands. Their ModRM byte is none of these
    /// opcodes.
    fn branch_at(&self, code: &[u8], place: usize) -> Option<Range<usize>> {
        let opcode_size = match code.get(..place)? {
            [.., CALL_REL32 | JMP_REL32] => 1,
            [.., 0x0f, 0x80..=0x8f] => 2,
            _ => return None,
        };
        Some(place - opcode_size..place + size_of::<i32>())
    }

    fn no_op_for_call(&self) -> &'static [u8] {
        NOP5
    }

    /// Linux 4.14 to 4.19 have them, at fixed places in each CPU's entry area
    /// (`arch/x86/include/asm/cpu_entry_area.h` in 4.19).
    fn entry_trampolines(&self) -> Option<EntryTrampolines> {
        Some(EntryTrampolines {
            symbols: &[
                "_entry_trampoline",
                "__entry_trampoline_start",
                "entry_SYSCALL_64_trampoline",
            ],
            first_address: 0xffff_fe00_0000_6000,
            stride: 0x2_c000,
            size: 4096,
        })
    }
}

/// The header and each stub have 8 or 16 bytes. If `sh_entsize` is neither, the alignment tells.
fn plt_sizes(entry_size: u64, alignment: u64) -> PltSizes {
    let size = if matches!(entry_size, 8 | 16) {
        entry_size
    } else if alignment == 8 {
        8
    } else {
        16
    };
    PltSizes {
        header: size,
        stub: size,
    }
}

/// Fills in a signed 32-bit displacement.
fn patch_rel32(code: &mut [u8], distance: i64) {
    if let Some(field) = code.first_chunk_mut()
        && let Ok(displacement) = i32::try_from(distance)
    {
        *field = displacement.to_le_bytes();
    }
}

pub(crate) fn is_profiling_hook(symbol: &[u8]) -> bool {
    matches!(symbol, b"__fentry__" | b"mcount")
}

pub(crate) fn is_entry_trampoline(name: &[u8]) -> bool {
    name == b"__entry_SYSCALL_64_trampoline"
}

pub(crate) fn is_speculation_trap(skipped: &[u8]) -> bool {
    // The padding after a call that never returns is INT3 too, but longer.
    skipped == INT3 || skipped == PAUSE_LFENCE || skipped.starts_with(LFENCE_JMP)
}

pub(crate) fn is_thunk(symbol: &str) -> bool {
    const PREFIXES: [&str; 3] = [
        "__x86_indirect_",
        "__llvm_retpoline_",
        "__llvm_external_retpoline_",
    ];
    symbol.ends_with("_return_thunk") || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}

pub(crate) fn always_branches(disassembly: &str) -> bool {
    const PREFIXES: [&str; 4] = ["bnd", "notrack", "rep", "repz"];
    const BRANCHES: [&str; 6] = ["jmp", "call", "ret", "sys", "iret", "int"];
    let mut words = disassembly.split_whitespace();
    let Some(mnemonic) = words.find(|word| !PREFIXES.contains(word)) else {
        return false;
    };
    BRANCHES.iter().any(|start| mnemonic.starts_with(start))
}
