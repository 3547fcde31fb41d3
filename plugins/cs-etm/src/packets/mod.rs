//! Turns the packets of all four protocols into the same [`Element`]s. Nothing here reads code.

pub mod address_history;
mod cursor;
mod element;
mod etm3;
pub mod etm4;
mod names;

use cursor::Cursor;
pub use cursor::PacketError;
pub use element::{Atoms, CodeAddress, Context, Element, Exception, ExceptionKind};
pub use names::name;

use crate::unit::{Protocol, TraceUnit};

/// The bytes of an A-sync packet, which no other packets can imitate.
pub fn sync_pattern(protocol: Protocol) -> &'static [u8] {
    const LONG: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80];
    if protocol.is_etm4_family() {
        LONG
    } else {
        &LONG[6..]
    }
}

/// Holds what later packets are compressed against.
#[derive(Clone)]
pub enum Parser<'a> {
    Etm3(etm3::Parser<'a>),
    Etm4(etm4::Parser<'a>),
}

impl<'a> Parser<'a> {
    /// A parser for what follows an A-sync packet.
    pub fn new(unit: &'a TraceUnit) -> Self {
        match unit.protocol.is_etm4_family() {
            true => Parser::Etm4(etm4::Parser::new(unit)),
            false => Parser::Etm3(etm3::Parser::new(unit)),
        }
    }

    /// Replaces `elements` with those of the packet at the start of `bytes`, and returns its length.
    #[inline]
    pub fn read(
        &mut self,
        bytes: &[u8],
        elements: &mut Vec<Element>,
    ) -> Result<usize, PacketError> {
        let mut cursor = Cursor::new(bytes);
        elements.clear();
        match self {
            Parser::Etm3(parser) => parser.read(&mut cursor, elements)?,
            Parser::Etm4(parser) => parser.read(&mut cursor, elements)?,
        }
        Ok(bytes.len() - cursor.rest().len())
    }
}
