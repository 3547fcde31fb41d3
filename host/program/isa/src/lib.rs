//! What the host knows of each instruction set, with one module for each.
//!
//! Plugins classify and disassemble instructions. The facts here are about how compilers and
//! linkers use an instruction set.

mod arm;
mod x86;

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

/// Whether an instruction always branches, by its disassembly. Plugin ABI 1 tells an instruction's
/// length and text, but not its kind.
pub fn always_branches(disassembly: &str) -> bool {
    x86::always_branches(disassembly) || arm::always_branches(disassembly)
}
