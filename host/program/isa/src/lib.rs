//! What the host knows of each instruction set, with one module for each.
//!
//! Plugins classify and disassemble instructions. The facts here are about how compilers, linkers
//! and Linux use an instruction set. There are two ways to ask:
//!
//! - Where an ELF file says what it is for, [`Machine::architecture`] gives its [`Architecture`].
//! - Where there is only a name or some bytes, a function such as [`is_thunk`] asks every
//!   instruction set.
//!
//! To add an architecture, write a module like `arm` that implements [`Architecture`], and list it
//! in `machine` and in `any_machine`. No other crate matches on the machine.

#![deny(missing_docs)]

mod any_machine;
mod architecture;
mod arm;
mod arm64_linux;
mod machine;
mod register_names;
mod riscv;
mod x86;

pub use any_machine::{
    MAX_INSTRUCTION_BYTES, SPECULATION_TRAP_BYTES, always_branches, is_entry_trampoline,
    is_profiling_hook, is_speculation_trap, is_thunk, may_be_mapping_symbol,
};
pub use architecture::{
    Architecture, BranchPatcher, EntryAlias, EntryTrampolines, ModulePlt, PltForm, PltSizes,
};
pub use machine::Machine;
pub use register_names::register_name;
