//! A cursor over packets.

use super::common::CommonPacket;
use super::opcode;
use super::parse::{ParseError, parse};
use super::types::Packet;
use crate::settings::Errata;
use std::ops::Range;

/// Reads the packets of some bytes in order, and drops those that errata have corrupted. To look
/// ahead, read from a copy.
#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    pub bytes: &'a [u8],
    /// The offset at which the next packet starts.
    pub position: usize,
    /// The offset at which the latest packet started, even if it was a bad one.
    pub packet_start: usize,
    /// The size of an item inside a block of PEBS items, and 0 outside one.
    pub item_size: u8,
    errata: Errata,
}

impl<'a> Reader<'a> {
    /// A reader at the start of `bytes`.
    pub fn new(bytes: &'a [u8], errata: Errata) -> Self {
        Reader {
            bytes,
            errata,
            ..Reader::default()
        }
    }

    /// Reads the next packet that is not padding, or returns `None` at the end. It does not move
    /// past a bad packet.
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
                        && rest[1..].starts_with(&opcode::OVF) =>
                {
                    self.position += 1;
                }
                // A corrupt TMA has reserved bits set, and is one byte too long.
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

    /// A faster [`Reader::read`] for callers that only keep time. For a run of TNT, TIP and CYC
    /// packets it returns one CYC with the sum, and then the run's last packet if that is no CYC.
    pub fn read_for_timing(&mut self) -> Result<Option<Packet>, ParseError> {
        if self.item_size != 0 {
            return self.read();
        }
        let mut position = self.position;
        let mut last_branch_start = self.position;
        let mut last_cyc_end = 0;
        let mut cycles = 0;
        while let Some((packet, length)) = CommonPacket::at(self.bytes, position) {
            match packet {
                CommonPacket::Tnt(_) | CommonPacket::Tip(_) => last_branch_start = position,
                CommonPacket::Cyc(count) => {
                    last_cyc_end = position + length;
                    cycles += count;
                }
                CommonPacket::Pad => {}
                CommonPacket::Mtc(_) => break,
            }
            position += length;
        }
        if last_cyc_end == 0 {
            self.position = last_branch_start;
            return self.read();
        }
        self.position = last_cyc_end;
        Ok(Some(Packet::Cyc(cycles)))
    }

    /// A reader of the same bytes, whose next packet starts at `position`.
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

    /// Goes back to the start of the latest packet, so that it is read again.
    pub fn unread(&mut self) {
        self.position = self.packet_start;
    }

    /// Whether the bytes ended before the latest packet, or in the middle of it.
    pub fn ran_out(mut self) -> bool {
        self.unread();
        matches!(self.read(), Ok(None) | Err(ParseError::Truncated))
    }

    /// The packets from here up to the end or the first bad packet.
    #[inline]
    pub fn ahead(mut self) -> impl Iterator<Item = Packet> {
        std::iter::from_fn(move || self.read().ok().flatten())
    }

    /// The same packets as [`Reader::ahead`], as [`Reader::read_for_timing`] returns them.
    #[inline]
    pub fn ahead_for_timing(mut self) -> impl Iterator<Item = Packet> {
        std::iter::from_fn(move || self.read_for_timing().ok().flatten())
    }

    /// The next packet that is not a [status](Packet::is_status) packet.
    pub fn peek(self) -> Option<Packet> {
        self.ahead().find(|packet| !packet.is_status())
    }

    /// Whether only padding lies between the offset `end` and the latest packet.
    #[inline]
    pub fn follows(&self, end: usize) -> bool {
        self.bytes
            .get(end..self.packet_start)
            .is_some_and(|between| between.iter().all(|&byte| byte == opcode::PAD))
    }
}
