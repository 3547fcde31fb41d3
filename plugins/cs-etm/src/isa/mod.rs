//! Classifies Arm instructions with masks, which is over a thousand times faster than a
//! disassembler.

mod a32;
mod a64;
mod bits;
#[cfg(feature = "capstone")]
mod capstone;
mod classify;
mod disassemble;
mod instruction;
mod mode;
mod t32;
mod undefined;

pub use classify::{classify, describe};
pub use disassemble::disassemble;
pub use instruction::{Indirect, Instruction, InstructionKind, Isa};
pub use mode::{IsaMode, OptionalWaypoints};
pub use undefined::is_undefined;
