//! Parses one packet of any kind.

use super::compressed_ip::CompressedIp;
use super::opcode::{self, PSB, extended};
use super::tnt_bits::TntBits;
use super::types::Packet;

/// The reason why some bytes are not a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The bytes end inside the packet.
    Truncated,
    /// No packet has this encoding.
    Unknown,
}

/// A packet and its length in bytes.
type Parsed = Result<(Packet, usize), ParseError>;

/// Parses the packet at the start of `bytes`, and returns it with its length.
///
/// Inside a block of PEBS items, some bytes that would be a TNT start an item. `item_size` carries
/// that state from one call to the next, and is 0 outside a block.
#[inline]
pub fn parse(bytes: &[u8], item_size: &mut u8) -> Parsed {
    let header = *bytes.first().ok_or(ParseError::Truncated)?;
    let (packet, length) = match header {
        opcode::PAD => (Packet::Pad, 1),
        opcode::EXTENDED => parse_extended(bytes)?,
        _ if *item_size != 0 && header & opcode::BIP_MASK == opcode::BIP => {
            let id = header >> 3;
            let size = usize::from(*item_size);
            with_payload(bytes, 1, size, |value| Packet::Bip { id, value })?
        }
        _ if header & 1 == 0 => (Packet::Tnt(TntBits(u64::from(header >> 1))), 1),
        _ if header & opcode::CYC_MASK == opcode::CYC => parse_cyc(bytes)?,
        opcode::TSC => with_payload(bytes, 1, 7, Packet::Tsc)?,
        opcode::MTC => with_payload(bytes, 1, 1, |ctc| Packet::Mtc(ctc as u8))?,
        opcode::MODE => parse_mode(read_le(bytes, 1, 1)? as u8)?,
        opcode::TRIG => parse_trig(bytes)?,
        _ => parse_ip_packet(header, bytes)?,
    };
    if let Packet::Bbp {
        item_size: size, ..
    } = packet
    {
        *item_size = size;
    } else if *item_size != 0 && ends_pebs_block(&packet) {
        *item_size = 0;
    }
    Ok((packet, length))
}

/// Whether `packet` cannot come inside a block of PEBS items.
fn ends_pebs_block(packet: &Packet) -> bool {
    use Packet::*;
    !packet.is_timing()
        && !matches!(
            packet,
            Pad | Fup(_) | Mnt(_) | Exstop { .. } | Pwre(_) | Pwrx(_) | Bip { .. }
        )
}

/// Reads the little-endian number in the `size` bytes at `start`.
#[inline]
fn read_le(bytes: &[u8], start: usize, size: usize) -> Result<u64, ParseError> {
    let field = bytes
        .get(start..start + size)
        .ok_or(ParseError::Truncated)?;
    Ok(field
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Parses a packet that ends with a payload of `size` bytes at `start`.
#[inline]
fn with_payload(
    bytes: &[u8],
    start: usize,
    size: usize,
    packet: impl FnOnce(u64) -> Packet,
) -> Parsed {
    let payload = read_le(bytes, start, size)?;
    Ok((packet(payload), start + size))
}

/// Parses a TIP, TIP.PGE, TIP.PGD or FUP.
#[inline]
fn parse_ip_packet(header: u8, bytes: &[u8]) -> Parsed {
    let form = header >> opcode::IP_FORM_SHIFT;
    if CompressedIp::is_reserved(form) {
        return Err(ParseError::Unknown);
    }
    let packet = match header & opcode::IP_MASK {
        opcode::TIP => Packet::Tip,
        opcode::TIP_PGE => Packet::TipPge,
        opcode::TIP_PGD => Packet::TipPgd,
        opcode::FUP => Packet::Fup,
        _ => return Err(ParseError::Unknown),
    };
    let size = CompressedIp::SIZES[usize::from(form)].into();
    with_payload(bytes, 1, size, |payload| {
        packet(CompressedIp { form, payload })
    })
}

/// Parses a CYC. Its first byte has 5 bits of the count, and each later one has 7. The bit below
/// them says whether another byte follows.
#[inline]
fn parse_cyc(bytes: &[u8]) -> Parsed {
    let mut count = u64::from(bytes[0] >> 3);
    let mut has_more = bytes[0] & 4 != 0;
    let mut length = 1;
    while has_more {
        let shift = 5 + 7 * (length - 1);
        if shift >= 64 {
            return Err(ParseError::Unknown);
        }
        let byte = *bytes.get(length).ok_or(ParseError::Truncated)?;
        count |= u64::from(byte >> 1) << shift;
        has_more = byte & 1 != 0;
        length += 1;
    }
    Ok((Packet::Cyc(count), length))
}

/// Parses the second byte of a MODE packet.
fn parse_mode(bits: u8) -> Parsed {
    const EXEC_LEAF: u8 = 0;
    const TSX_LEAF: u8 = 1;
    /// The width of the code for each value of the bits CS.D and CS.L.
    const WIDTHS: [u8; 3] = [16, 64, 32];
    const INTERRUPT_FLAG: u8 = 4;
    const IN_TRANSACTION: u8 = 1;
    const ABORTED: u8 = 2;

    let state = bits & 3;
    if state == 3 {
        return Err(ParseError::Unknown);
    }
    let packet = match bits >> 5 {
        EXEC_LEAF => Packet::ModeExec {
            width: WIDTHS[usize::from(state)],
            interrupts_enabled: bits & INTERRUPT_FLAG != 0,
        },
        TSX_LEAF => Packet::ModeTsx {
            in_transaction: state == IN_TRANSACTION,
            aborted: state == ABORTED,
        },
        _ => return Err(ParseError::Unknown),
    };
    Ok((packet, 2))
}

/// Parses a TRIG, which may end with a count of instructions.
fn parse_trig(bytes: &[u8]) -> Parsed {
    const MULTIPLE: u8 = 0x20;
    const HAS_COUNT: u8 = 0x40;
    const HAS_IP: u8 = 0x80;

    let [flags, triggers] = (read_le(bytes, 1, 2)? as u16).to_le_bytes();
    let has_count = flags & HAS_COUNT != 0;
    let count_size = if has_count { 2 } else { 0 };
    with_payload(bytes, 3, count_size, |count| Packet::Trig {
        triggers,
        instructions: has_count.then_some(count as u16),
        multiple: flags & MULTIPLE != 0,
        has_ip: flags & HAS_IP != 0,
    })
}

/// Parses a packet whose opcode is in its second byte.
fn parse_extended(bytes: &[u8]) -> Parsed {
    let opcode = read_le(bytes, 1, 1)? as u8;
    let has_ip = opcode & extended::IP_BIT != 0;
    match opcode {
        extended::PSB if bytes.starts_with(&PSB) => Ok((Packet::Psb, PSB.len())),
        extended::PSB if PSB.starts_with(bytes) => Err(ParseError::Truncated),
        extended::PSB_END => Ok((Packet::PsbEnd, 2)),
        extended::TRACE_STOP => Ok((Packet::TraceStop, 2)),
        extended::OVF => Ok((Packet::Ovf, 2)),
        extended::EXSTOP | extended::EXSTOP_IP => Ok((Packet::Exstop { has_ip }, 2)),
        extended::BEP | extended::BEP_IP => Ok((Packet::Bep { has_ip }, 2)),
        // A payload without the leading 1 counts as empty.
        extended::LONG_TNT => with_payload(bytes, 2, 6, |bits| Packet::Tnt(TntBits(bits.max(1)))),
        extended::PIP => with_payload(bytes, 2, 6, |bits| Packet::Pip {
            cr3: bits >> 1 << 5,
            non_root: bits & 1 != 0,
        }),
        extended::CBR => with_payload(bytes, 2, 2, |bits| Packet::Cbr {
            ratio: bits as u8,
            reserved: (bits >> 8) as u8,
        }),
        extended::VMCS => with_payload(bytes, 2, 5, Packet::Vmcs),
        extended::TMA => with_payload(bytes, 2, 5, |bits| Packet::Tma {
            ctc: bits as u16,
            fast_counter: (bits >> 24) as u16 & 0x1ff,
        }),
        extended::MNT if read_le(bytes, 2, 1)? == extended::MNT_THIRD_BYTE => {
            with_payload(bytes, 3, 8, Packet::Mnt)
        }
        extended::PTW_32 | extended::PTW_32_IP => {
            with_payload(bytes, 2, 4, |payload| Packet::Ptw { payload, has_ip })
        }
        extended::PTW_64 | extended::PTW_64_IP => {
            with_payload(bytes, 2, 8, |payload| Packet::Ptw { payload, has_ip })
        }
        extended::MWAIT => with_payload(bytes, 2, 8, Packet::Mwait),
        extended::PWRE => with_payload(bytes, 2, 2, Packet::Pwre),
        extended::PWRX => with_payload(bytes, 2, 5, Packet::Pwrx),
        extended::BBP => with_payload(bytes, 2, 1, |bits| Packet::Bbp {
            kind: bits as u8 & 0x1f,
            item_size: if bits & 0x80 != 0 { 4 } else { 8 },
        }),
        extended::CFE => with_payload(bytes, 2, 2, |bits| Packet::Cfe {
            kind: bits as u8 & 0x1f,
            vector: (bits >> 8) as u8,
            has_ip: bits & 0x80 != 0,
        }),
        extended::EVD => with_payload(bytes, 3, 8, |payload| Packet::Evd {
            kind: bytes[2] & 0x3f,
            payload,
        }),
        _ => Err(ParseError::Unknown),
    }
}
