//! Questions for callers that do not know the machine. Each one asks every instruction set.

use crate::{arm, x86};

/// The length of the longest instruction of any instruction set, which is x86's.
pub const MAX_INSTRUCTION_BYTES: usize = x86::MAX_INSTRUCTION_BYTES;

/// The most bytes that [`is_speculation_trap`] looks at.
pub const SPECULATION_TRAP_BYTES: usize = 5;

/// Whether `skipped`, the first bytes that a short call jumps over, are there only to catch
/// speculation. Such a call is the first half of a retpoline.
pub fn is_speculation_trap(skipped: &[u8]) -> bool {
    x86::is_speculation_trap(skipped) || arm::is_speculation_trap(skipped)
}

/// Whether a symbol names a thunk: a function that stands for one indirect jump or one return.
pub fn is_thunk(symbol: &str) -> bool {
    x86::is_thunk(symbol) || arm::is_thunk(symbol)
}

/// Whether an instruction always branches, by its disassembly. This is for plugins that tell an
/// instruction's length and text, but not its kind.
pub fn always_branches(disassembly: &str) -> bool {
    x86::always_branches(disassembly) || arm::always_branches(disassembly)
}

/// Whether a name in kallsyms looks like a mapping symbol, and so names no function. See
/// [`crate::Architecture::is_mapping_symbol`].
#[inline]
pub fn may_be_mapping_symbol(symbol: &str) -> bool {
    arm::may_be_mapping_symbol(symbol)
}

/// Whether a symbol is the hook that `-pg` makes every function call on entry.
pub fn is_profiling_hook(symbol: &[u8]) -> bool {
    x86::is_profiling_hook(symbol) || arm::is_profiling_hook(symbol)
}

/// Whether this is the name that kallsyms and perf give to one of the
/// [`crate::EntryTrampolines`].
pub fn is_entry_trampoline(name: &[u8]) -> bool {
    x86::is_entry_trampoline(name)
}
