//! A parser with few branches, for the five packets that make up nearly all of a trace.

use super::compressed_ip::CompressedIp;
use super::opcode;

/// A packet of one of the five frequent kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommonPacket {
    /// A one-byte TNT, with its bits below a leading 1.
    Tnt(u8),
    /// A TIP with an address. Above its payload are bytes of the packets after it.
    Tip(CompressedIp),
    /// A CYC of one or two bytes.
    Cyc(u64),
    Mtc(u8),
    Pad,
}

impl CommonPacket {
    /// Parses the packet at `position`, which must be outside a block of PEBS items, and returns it
    /// with its length. The result is `None` for any other packet, and in the last 8 bytes.
    #[inline(always)]
    pub fn at(bytes: &[u8], position: usize) -> Option<(CommonPacket, usize)> {
        let &[header, ref payload @ ..] = bytes.windows(9).nth(position)?.first_chunk::<9>()?;
        let payload = u64::from_le_bytes(*payload);
        if header & 1 == 0 && header > opcode::EXTENDED {
            Some((CommonPacket::Tnt(header >> 1), 1))
        } else if header & opcode::CYC_MASK == opcode::CYC {
            // CYCs of one and two bytes come at random, so a mask tells them apart, not a branch.
            let has_second_byte = u64::from(header >> 2 & 1);
            let upper_bits = (payload & 0xfe) << 4 & has_second_byte.wrapping_neg();
            let count = u64::from(header >> 3) | upper_bits;
            // Bit 0 of the second byte announces a third. And what looks like a second byte may be
            // the start of an OVF (erratum SKD007).
            let may_be_ovf = u64::from(payload as u16 == u16::from_le_bytes(opcode::OVF));
            let is_common = has_second_byte & (payload | may_be_ovf) == 0;
            is_common.then_some((CommonPacket::Cyc(count), 1 + has_second_byte as usize))
        } else if header & opcode::IP_MASK == opcode::TIP {
            let form = header >> opcode::IP_FORM_SHIFT;
            let size = CompressedIp::SIZES[usize::from(form)];
            let ip = CompressedIp { form, payload };
            (size != 0).then_some((CommonPacket::Tip(ip), 1 + usize::from(size)))
        } else if header == opcode::MTC {
            Some((CommonPacket::Mtc(payload as u8), 2))
        } else {
            (header == opcode::PAD).then_some((CommonPacket::Pad, 1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::parse::parse;
    use crate::packet::{Packet, TntBits};

    #[test]
    fn every_common_packet_is_what_the_full_parser_finds() {
        let mut found = 0;
        for [first, second] in (0..=u16::MAX).map(u16::to_le_bytes) {
            let bytes = [first, second, 0xf3, 4, 5, 6, 7, 8, 9];
            let Some((common, length)) = CommonPacket::at(&bytes, 0) else {
                continue;
            };
            let packet = match common {
                CommonPacket::Tnt(bits) => Packet::Tnt(TntBits(bits.into())),
                CommonPacket::Tip(ip) => {
                    let payload_bits = 8 * (length - 1);
                    let payload = ip.payload & (u64::MAX >> (64 - payload_bits));
                    Packet::Tip(CompressedIp { payload, ..ip })
                }
                CommonPacket::Cyc(count) => Packet::Cyc(count),
                CommonPacket::Mtc(mtc) => Packet::Mtc(mtc),
                CommonPacket::Pad => Packet::Pad,
            };
            assert_eq!(parse(&bytes, &mut 0), Ok((packet, length)));
            found += 1;
        }
        // These are the TNTs, TIPs, one-byte CYCs, MTC and PAD, and then the two-byte CYCs.
        assert_eq!(found, (126 + 5 + 32 + 2) * 256 + 32 * 127);
    }
}
