//! What the two decoders of RISC-V trace share: instructions, privilege levels, settings, and the
//! walk from block to block.

#![forbid(unsafe_code)]

mod block;
#[cfg(feature = "capstone")]
mod capstone;
mod harts;
mod instruction;
mod privilege;
mod progress;
mod settings;
mod text;
mod walker;

pub use block::{Prefix, tag};
pub use harts::{Harts, queue_of_buffer};
pub use instruction::{Isa, classify, length};
pub use privilege::{LEVELS, Privilege};
pub use progress::Progress;
pub use settings::{Settings, flag_option, number_option, options};
pub use text::disassemble;
pub use walker::{Arrival, Owner, Trap, Walker, Worker};
