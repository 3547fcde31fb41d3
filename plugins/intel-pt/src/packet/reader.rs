//! A cursor over packets.

use super::{CommonPacket, Packet, ParseError, parse};
use crate::settings::Errata;
use std::ops::Range;

/// Copy it to look ahead.
#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    pub bytes: &'a [u8],
    /// Where the next packet starts.
    pub position: usize,
    /// Where the latest packet, or the latest fault, started.
    pub packet_start: usize,
    /// Not 0 inside a block of PEBS items.
    pub item_size: u8,
    errata: Errata,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], errata: Errata) -> Self {
        Reader {
            bytes,
            errata,
            ..Reader::default()
        }
    }

    /// The next packet other than padding, or `None` at the end. A fault stays where it is.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Packet>, ParseError> {
        loop {
            self.packet_start = self.position;
            let rest = &self.bytes[self.position..];
            if rest.is_empty() {
                return Ok(None);
            }
            let (packet, length) = parse(rest, &mut self.item_size)?;
            match packet {
                Packet::Pad => self.position += 1,
                Packet::Cyc(_)
                    if self.errata.overflow_cuts_cyc
                        && length > 1
                        && rest[1..].starts_with(&[2, 0xf3]) =>
                {
                    self.position += 1;
                }
                Packet::Tma { .. } if self.errata.corrupt_tma && (rest[4] != 0 || rest[6] > 1) => {
                    self.position += rest.len().min(length + 1);
                }
                _ => {
                    self.position += length;
                    return Ok(Some(packet));
                }
            }
        }
    }

    /// Like [`Reader::read`], for those who only keep time. Of a run of TNT, TIP and CYC packets it gives one CYC with
    /// the sum, and then the last packet if that is another.
    pub fn read_for_timing(&mut self) -> Result<Option<Packet>, ParseError> {
        if self.item_size != 0 {
            return self.read();
        }
        let (mut position, mut last_start, mut cyc_end, mut cycles) =
            (self.position, self.position, 0, 0);
        while let Some((packet, length)) = CommonPacket::at(self.bytes, position) {
            match packet {
                CommonPacket::Tnt(_) | CommonPacket::Tip(_) => last_start = position,
                CommonPacket::Cyc(count) => (cyc_end, cycles) = (position + length, cycles + count),
                CommonPacket::Pad => {}
                CommonPacket::Mtc(_) => break,
            }
            position += length;
        }
        if cyc_end == 0 {
            self.position = last_start;
            return self.read();
        }
        self.position = cyc_end;
        Ok(Some(Packet::Cyc(cycles)))
    }

    /// A reader of the same bytes, at another packet.
    pub fn at(&self, position: usize) -> Self {
        Reader {
            position,
            item_size: 0,
            ..*self
        }
    }

    /// A reader of the same bytes that has just read the packet in `range`.
    #[inline]
    pub fn after(&self, range: Range<usize>) -> Self {
        Reader {
            packet_start: range.start,
            ..self.at(range.end)
        }
    }

    /// Puts the latest packet back.
    pub fn unread(&mut self) {
        self.position = self.packet_start;
    }

    /// The packets from here to the end or the first fault.
    #[inline]
    pub fn ahead(mut self) -> impl Iterator<Item = Packet> {
        std::iter::from_fn(move || self.read().ok().flatten())
    }

    /// The same as [`Reader::read_briefly`] gives them.
    #[inline]
    pub fn ahead_for_timing(mut self) -> impl Iterator<Item = Packet> {
        std::iter::from_fn(move || self.read_for_timing().ok().flatten())
    }

    /// The next packet that is more than [status](Packet::is_status).
    pub fn peek(self) -> Option<Packet> {
        self.ahead().find(|packet| !packet.is_status())
    }

    /// Whether only padding lies between `end` and the latest packet.
    #[inline]
    pub fn follows(&self, end: usize) -> bool {
        self.bytes
            .get(end..self.packet_start)
            .is_some_and(|between| between.iter().all(|&byte| byte == 0))
    }
}
