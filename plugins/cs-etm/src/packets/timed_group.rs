//! Parses packet groups that have timing packets among their atoms.
//!
//! Linux asks a per-CPU trace for as many timestamps as it has room for, so one may follow every
//! atom. For example, `f7 02 05 f6 02 06 f7 02 06 95 04` is the atoms E, N and E with a timestamp
//! after each, and an address. Without its timestamps, that is the [`PacketGroup`]
//! `f7 f6 f7 95 04`.

use super::address_history::AddressFormat;
use super::cursor::CONTINUATION;
use super::etm4::{MIN_ATOM_HEADER, Parser, TIMESTAMP, TimingPacket};
use super::packet_group::PacketGroup;

/// How many Atom packets fit in [`PacketGroup::atom_packets`].
const MAX_ATOM_PACKETS: u8 = 4;

/// A [`PacketGroup`] that may have timing packets after any of its own.
pub struct TimedGroup {
    /// The group, whose length includes the timing packets.
    pub group: PacketGroup,
    /// The index of the Address packet, if there is one.
    pub address_start: usize,
    /// The newest timestamp at the end of the group.
    pub timestamp: u64,
    /// Whether the group has any timing packet.
    pub has_timing: bool,
}

impl TimedGroup {
    /// Reads the group that starts with the Atom packet at the start of `bytes`. Returns `None`
    /// unless another Atom packet follows the group within `bytes`.
    ///
    /// `accept` gets each timing packet and the number of Atom packets before it. It can refuse the
    /// group by returning false.
    #[inline(always)]
    pub fn read(
        parser: &Parser,
        bytes: &[u8],
        accept: impl FnMut(TimingPacket, u8) -> bool,
    ) -> Option<TimedGroup> {
        let mut reader = Reader {
            parser,
            bytes,
            index: 0,
            atom_count: 0,
            timestamp: parser.timestamp,
            has_timing: false,
            accept,
        };
        let mut atom_packets = 0;
        let mut header = *bytes.first()?;
        while header >= MIN_ATOM_HEADER && reader.atom_count < MAX_ATOM_PACKETS {
            atom_packets |= u32::from(header) << (8 * reader.atom_count);
            reader.index += 1;
            reader.atom_count += 1;
            header = reader.read_timing_packets()?;
        }
        let address_start = reader.index;
        let mut address = None;
        if header < MIN_ATOM_HEADER {
            let payload = u64::from_le_bytes(*bytes.get(address_start + 1..)?.first_chunk()?);
            let format = AddressFormat::of(header, payload as u8);
            address = Some((format, payload));
            reader.index += usize::from(format.length);
            if reader.read_timing_packets()? < MIN_ATOM_HEADER {
                return None;
            }
        }
        Some(TimedGroup {
            group: PacketGroup {
                atom_packets,
                address,
                length: reader.index,
            },
            address_start,
            timestamp: reader.timestamp,
            has_timing: reader.has_timing,
        })
    }
}

/// The state of reading one group.
struct Reader<'a, F> {
    parser: &'a Parser<'a>,
    bytes: &'a [u8],
    /// The index of the next packet.
    index: usize,
    /// How many Atom packets have been read.
    atom_count: u8,
    timestamp: u64,
    has_timing: bool,
    accept: F,
}

impl<F: FnMut(TimingPacket, u8) -> bool> Reader<'_, F> {
    /// Reads up to the next Atom or Address packet, and returns its header. Returns `None` if
    /// anything but accepted timing packets comes first.
    #[inline(always)]
    fn read_timing_packets(&mut self) -> Option<u8> {
        loop {
            let header = *self.bytes.get(self.index)?;
            let packet = match header {
                TIMESTAMP => self.read_timestamp()?,
                MIN_ATOM_HEADER.. | 0x90..=0x9f => return Some(header),
                _ => self.read_with_parser()?,
            };
            self.has_timing = true;
            if !(self.accept)(packet, self.atom_count) {
                return None;
            }
        }
    }

    /// Reads a Timestamp packet. Where they are dense, most replace only the low 7 or 14 bits.
    #[inline(always)]
    fn read_timestamp(&mut self) -> Option<TimingPacket> {
        let low = *self.bytes.get(self.index + 1)?;
        if low & CONTINUATION == 0 {
            self.timestamp = self.timestamp & !0x7f | u64::from(low);
            self.index += 2;
            return Some(TimingPacket::Timestamp(self.timestamp));
        }
        let high = *self.bytes.get(self.index + 2)?;
        if high & CONTINUATION != 0 {
            return self.read_with_parser();
        }
        let bits = u64::from(high) << 7 | u64::from(low & !CONTINUATION);
        self.timestamp = self.timestamp & !0x3fff | bits;
        self.index += 3;
        Some(TimingPacket::Timestamp(self.timestamp))
    }

    #[inline(always)]
    fn read_with_parser(&mut self) -> Option<TimingPacket> {
        let rest = &self.bytes[self.index..];
        let (packet, length) = self.parser.peek_timing_packet(rest, self.timestamp)?;
        if let TimingPacket::Timestamp(ticks) = packet {
            self.timestamp = ticks;
        }
        self.index += length;
        Some(packet)
    }
}
