//! What the Intel decoders share. Most of it classifies and prints x86 instructions.
//!
//! An `isa` is the width of the code: 16, 32 or 64. Any other number counts as 64.
//!
//! - `instruction` and `tag`: what a decoder needs to know about an instruction.
//! - `iced`: sets up iced-x86, which decodes nearly all instructions.
//! - `classify`: says what kind of branch such an instruction is.
//! - `fallback`: finds the length of an instruction that is newer than iced-x86.
//! - `decode`: decodes one instruction, with iced-x86 or else the fallback.
//! - `walk`: reads instructions and blocks from the host's code.
//! - `text`: the disassembler.
//! - `full_buffers`: where the kernel lost trace.

mod classify;
mod decode;
mod fallback;
mod full_buffers;
mod iced;
mod instruction;
pub mod tag;
mod text;
mod walk;

pub use decode::instruction_length;
pub use full_buffers::FullBuffers;
pub use instruction::{Instruction, MAX_LENGTH};
pub use text::disassemble;
pub use walk::{Instructions, MAX_BLOCK_INSTRUCTIONS, count_until, instruction_at, read_block};
