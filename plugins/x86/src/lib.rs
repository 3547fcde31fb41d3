//! Classifies and prints x86 instructions for the Intel decoders.
//!
//! An `isa` is the width of the code: 16, 32 or 64. Any other number counts as 64.

mod classify;
mod fallback;
mod instruction;
mod text;
mod walk;

pub use classify::tag;
pub use instruction::{Instruction, MAX_LENGTH, instruction_length};
pub use text::disassemble;
pub use walk::{Instructions, MAX_BLOCK_INSTRUCTIONS, count_until, instruction_at, read_block};
