//! From bytes to one packet.

use super::{CompressedIp, PSB, Packet, TntBits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The bytes end inside the packet.
    Cut,
    Unknown,
}

type Parsed = Result<(Packet, usize), ParseError>;

/// The packet at the start of `bytes`, and its length.
///
/// Inside a block of PEBS items some TNT headers mean an item. `item_size` tracks that, and is 0 outside a block.
#[inline]
pub fn parse(bytes: &[u8], item_size: &mut u8) -> Parsed {
    let (packet, length) = match *bytes.first().ok_or(ParseError::Cut)? {
        0 => (Packet::Pad, 1),
        2 => extended(bytes)?,
        header if *item_size != 0 && header & 7 == 4 => {
            field(bytes, 1, usize::from(*item_size), |value| Packet::Bip {
                id: header >> 3,
                value,
            })?
        }
        header if header & 1 == 0 => (Packet::Tnt(TntBits(u64::from(header >> 1))), 1),
        header if header & 3 == 3 => cycles(bytes)?,
        0x19 => field(bytes, 1, 7, Packet::Tsc)?,
        0x59 => field(bytes, 1, 1, |ctc| Packet::Mtc(ctc as u8))?,
        0x99 => mode(number(bytes, 1, 1)? as u8)?,
        0xd9 => trigger(bytes)?,
        header => address(header, bytes)?,
    };
    if let Packet::Bbp {
        item_size: size, ..
    } = packet
    {
        *item_size = size;
    } else if *item_size != 0 && ends_block(&packet) {
        *item_size = 0;
    }
    Ok((packet, length))
}

fn ends_block(packet: &Packet) -> bool {
    use Packet::*;
    !packet.is_timing()
        && !matches!(
            packet,
            Pad | Fup(_) | Mnt(_) | Exstop { .. } | Pwre(_) | Pwrx(_) | Bip { .. }
        )
}

/// The little-endian number in `size` bytes at `start`.
#[inline]
fn number(bytes: &[u8], start: usize, size: usize) -> Result<u64, ParseError> {
    let field = bytes.get(start..start + size).ok_or(ParseError::Cut)?;
    Ok(field
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// A packet that ends with one field.
#[inline]
fn field(bytes: &[u8], start: usize, size: usize, packet: impl FnOnce(u64) -> Packet) -> Parsed {
    Ok((packet(number(bytes, start, size)?), start + size))
}

#[inline]
fn address(header: u8, bytes: &[u8]) -> Parsed {
    let form = header >> 5;
    let packet = match header & 0x1f {
        _ if form == 5 || form == 7 => return Err(ParseError::Unknown),
        0x0d => Packet::Tip,
        0x11 => Packet::TipPge,
        0x01 => Packet::TipPgd,
        0x1d => Packet::Fup,
        _ => return Err(ParseError::Unknown),
    };
    field(
        bytes,
        1,
        CompressedIp::SIZES[usize::from(form)].into(),
        |payload| packet(CompressedIp { form, payload }),
    )
}

#[inline]
fn cycles(bytes: &[u8]) -> Parsed {
    let (mut count, mut more, mut length) = (u64::from(bytes[0] >> 3), bytes[0] & 4 != 0, 1);
    while more {
        let shift = 7 * length - 2;
        if shift >= 64 {
            return Err(ParseError::Unknown);
        }
        let byte = *bytes.get(length).ok_or(ParseError::Cut)?;
        count |= u64::from(byte >> 1) << shift;
        more = byte & 1 != 0;
        length += 1;
    }
    Ok((Packet::Cyc(count), length))
}

fn mode(bits: u8) -> Parsed {
    let packet = match (bits >> 5, usize::from(bits & 3)) {
        (0, width @ 0..3) => Packet::ModeExec {
            width: [16, 64, 32][width],
            interrupts_enabled: bits & 4 != 0,
        },
        (1, state @ 0..3) => Packet::ModeTsx {
            in_transaction: state == 1,
            aborted: state == 2,
        },
        _ => return Err(ParseError::Unknown),
    };
    Ok((packet, 2))
}

fn trigger(bytes: &[u8]) -> Parsed {
    let [flags, triggers] = (number(bytes, 1, 2)? as u16).to_le_bytes();
    let counted = flags & 0x40 != 0;
    field(bytes, 3, if counted { 2 } else { 0 }, |count| {
        Packet::Trig {
            triggers,
            instructions: counted.then_some(count as u16),
            multiple: flags & 0x20 != 0,
            has_ip: flags & 0x80 != 0,
        }
    })
}

fn extended(bytes: &[u8]) -> Parsed {
    let opcode = number(bytes, 1, 1)? as u8;
    let has_ip = opcode & 0x80 != 0;
    match opcode {
        0x82 if bytes.starts_with(&PSB) => Ok((Packet::Psb, PSB.len())),
        0x82 if PSB.starts_with(bytes) => Err(ParseError::Cut),
        0x23 => Ok((Packet::PsbEnd, 2)),
        0x83 => Ok((Packet::TraceStop, 2)),
        0xf3 => Ok((Packet::Ovf, 2)),
        0x62 | 0xe2 => Ok((Packet::Exstop { has_ip }, 2)),
        0x33 | 0xb3 => Ok((Packet::Bep { has_ip }, 2)),
        0xa3 => field(bytes, 2, 6, |bits| Packet::Tnt(TntBits(bits.max(1)))),
        0x43 => field(bytes, 2, 6, |bits| Packet::Pip {
            cr3: bits >> 1 << 5,
            non_root: bits & 1 != 0,
        }),
        0x03 => field(bytes, 2, 2, |bits| Packet::Cbr {
            ratio: bits as u8,
            reserved: (bits >> 8) as u8,
        }),
        0xc8 => field(bytes, 2, 5, Packet::Vmcs),
        0x73 => field(bytes, 2, 5, |bits| Packet::Tma {
            ctc: bits as u16,
            fast_counter: (bits >> 24) as u16 & 0x1ff,
        }),
        0xc3 if number(bytes, 2, 1)? == 0x88 => field(bytes, 3, 8, Packet::Mnt),
        0x12 | 0x92 => field(bytes, 2, 4, |payload| Packet::Ptw { payload, has_ip }),
        0x32 | 0xb2 => field(bytes, 2, 8, |payload| Packet::Ptw { payload, has_ip }),
        0xc2 => field(bytes, 2, 8, Packet::Mwait),
        0x22 => field(bytes, 2, 2, Packet::Pwre),
        0xa2 => field(bytes, 2, 5, Packet::Pwrx),
        0x63 => field(bytes, 2, 1, |bits| Packet::Bbp {
            kind: bits as u8 & 0x1f,
            item_size: if bits & 0x80 != 0 { 4 } else { 8 },
        }),
        0x13 => field(bytes, 2, 2, |bits| Packet::Cfe {
            kind: bits as u8 & 0x1f,
            vector: (bits >> 8) as u8,
            has_ip: bits & 0x80 != 0,
        }),
        0x53 => field(bytes, 3, 8, |payload| Packet::Evd {
            kind: bytes[2] & 0x3f,
            payload,
        }),
        _ => Err(ParseError::Unknown),
    }
}
