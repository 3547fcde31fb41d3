//! Turns the packets of all four protocols into the same [`Element`]s. Nothing here reads code.

pub mod address_history;
mod cursor;
mod element;
mod etm3;
pub mod etm4;
mod names;
mod parser;

pub use cursor::PacketError;
pub use element::{Atoms, CodeAddress, Context, Element, Exception, ExceptionKind};
pub use names::packet_name;
pub use parser::{Parser, a_sync_bytes, is_padding};
