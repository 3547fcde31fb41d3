//! The five packets that make up nearly all of a trace, read with few branches.

use super::CompressedIp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommonPacket {
    /// A one-byte TNT, with its outcomes below a leading 1.
    Tnt(u8),
    /// With an address. The payload holds stray bits above it.
    Tip(CompressedIp),
    /// Of one or two bytes.
    Cyc(u64),
    Mtc(u8),
    Pad,
}

impl CommonPacket {
    /// The packet at `position` outside a block of PEBS items, and its length. It gives up near the end of `bytes`.
    #[inline(always)]
    pub fn at(bytes: &[u8], position: usize) -> Option<(CommonPacket, usize)> {
        let &[header, ref payload @ ..] = bytes.array_windows::<9>().nth(position)?;
        let payload = u64::from_le_bytes(*payload);
        if header & 1 == 0 && header > 2 {
            Some((CommonPacket::Tnt(header >> 1), 1))
        } else if header & 3 == 3 {
            // One byte or two, at random, so no branch tells them apart. 02 F3 may be an OVF (erratum SKD007).
            let is_long = u64::from(header >> 2 & 1);
            let count = u64::from(header >> 3) | (payload & 0xfe) << 4 & is_long.wrapping_neg();
            let is_short = is_long & (payload | u64::from(payload as u16 == 0xf302)) == 0;
            is_short.then_some((CommonPacket::Cyc(count), 1 + is_long as usize))
        } else if header & 0x1f == 0x0d {
            let size = CompressedIp::SIZES[usize::from(header >> 5)];
            let ip = CompressedIp {
                form: header >> 5,
                payload,
            };
            (size != 0).then_some((CommonPacket::Tip(ip), 1 + usize::from(size)))
        } else if header == 0x59 {
            Some((CommonPacket::Mtc(payload as u8), 2))
        } else {
            (header == 0).then_some((CommonPacket::Pad, 1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::{Packet, TntBits, parse};

    #[test]
    fn every_common_packet_is_what_the_full_parser_finds() {
        let mut found = 0;
        for [first, second] in (0..=u16::MAX).map(u16::to_le_bytes) {
            let bytes = [first, second, 0xf3, 4, 5, 6, 7, 8, 9];
            let Some((common, length)) = CommonPacket::at(&bytes, 0) else {
                continue;
            };
            let packet = match common {
                CommonPacket::Tnt(outcomes) => Packet::Tnt(TntBits(outcomes.into())),
                CommonPacket::Tip(ip) => Packet::Tip(CompressedIp {
                    payload: ip.payload & u64::MAX >> (72 - 8 * length),
                    ..ip
                }),
                CommonPacket::Cyc(count) => Packet::Cyc(count),
                CommonPacket::Mtc(mtc) => Packet::Mtc(mtc),
                CommonPacket::Pad => Packet::Pad,
            };
            assert_eq!(parse(&bytes, &mut 0), Ok((packet, length)));
            found += 1;
        }
        assert_eq!(found, (126 + 5 + 32 + 2) * 256 + 32 * 127);
    }
}
