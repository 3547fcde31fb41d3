//! Chooses the packet parser for a trace unit's protocol.

use super::cursor::{Cursor, PacketError};
use super::element::Element;
use super::{etm3, etm4};
use crate::unit::{Protocol, TraceUnit};

/// Returns the bytes of an A-sync packet. No other packets can imitate them, so a search for them
/// finds a packet boundary.
pub fn a_sync_bytes(protocol: Protocol) -> &'static [u8] {
    if protocol.is_etm4_family() {
        &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80]
    } else {
        &[0, 0, 0, 0, 0, 0x80]
    }
}

/// Returns whether a byte between packets is padding: a zero, or an Ignore packet. Linux's TRBE
/// driver starts each buffer with 256 Ignore packets on cores with certain errata.
pub fn is_padding(protocol: Protocol, byte: u8) -> bool {
    let ignore = if protocol.is_etm4_family() {
        etm4::IGNORE
    } else {
        etm3::IGNORE
    };
    byte == 0 || byte == ignore
}

/// A parser for one trace unit's packets. It holds the values that later packets are compressed
/// against.
#[derive(Clone)]
pub enum Parser<'a> {
    /// The parser for ETMv3 and PTM.
    Etm3(etm3::Parser<'a>),
    /// The parser for ETMv4 and ETE.
    Etm4(etm4::Parser<'a>),
}

impl<'a> Parser<'a> {
    /// Makes a parser for the packets that follow an A-sync.
    pub fn new(unit: &'a TraceUnit) -> Self {
        if unit.protocol.is_etm4_family() {
            Parser::Etm4(etm4::Parser::new(unit))
        } else {
            Parser::Etm3(etm3::Parser::new(unit))
        }
    }

    /// Reads the packet at the start of `bytes`, replaces `elements` with the packet's elements,
    /// and returns its length.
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
