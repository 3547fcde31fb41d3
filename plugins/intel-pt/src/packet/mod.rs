//! The packets of Intel PT (SDM vol. 3C, "Trace Packets and Data Types").
//!
//! - `types`, `tnt_bits` and `compressed_ip`: what packets hold.
//! - `opcode`: the bytes with which they start.
//! - `parse`: the full parser. `common` is a faster one for the five most frequent packets.
//! - `reader`: a cursor over the packets of an interval.
//! - `text`: prints packets as perf does.

mod common;
mod compressed_ip;
mod opcode;
mod parse;
mod reader;
mod text;
mod tnt_bits;
mod types;

pub use common::CommonPacket;
pub use compressed_ip::CompressedIp;
pub use opcode::PSB;
pub use reader::Reader;
pub use text::{dump, write_line};
pub use tnt_bits::TntBits;
pub use types::Packet;
