//! Turns the packets of all four protocols into the same [`Element`]s. Nothing here reads code.

pub mod address_history;
mod cursor;
mod element;
mod etm3;
pub mod etm4;
mod names;
mod packet_group;
mod parser;
mod timed_group;

pub use cursor::PacketError;
pub use element::{Atoms, CodeAddress, Context, Element, Exception, ExceptionKind};
pub use names::packet_name;
pub use packet_group::PacketGroup;
pub use parser::{Parser, a_sync_bytes, is_padding};
pub use timed_group::TimedGroup;
