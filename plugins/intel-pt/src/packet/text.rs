//! Prints packets as `perf report -D` does.

use super::compressed_ip::CompressedIp;
use super::opcode;
use super::parse::parse;
use super::types::Packet;
use std::fmt::{self, Display, Formatter, Write};

/// Padding shares the line of the packet before it, until the line has this many bytes.
const MAX_PADDED_LENGTH: usize = 8;
/// The column of bytes is wide enough for this many, which is the length of a PSB.
const BYTES_PER_LINE: usize = 16;

/// Prints a heading, and then a line for each packet of one buffer.
pub fn dump(bytes: &[u8], out: &mut dyn Write) -> fmt::Result {
    let size = bytes.len();
    writeln!(out, ". ... Intel Processor Trace data: size {size} bytes")?;
    let mut position = 0;
    let mut item_size = 0;
    let mut line = String::new();
    while position < size {
        let rest = &bytes[position..];
        let (packet, length) = match parse(rest, &mut item_size) {
            Ok((packet, length)) => {
                let after_packet = rest.iter().take(MAX_PADDED_LENGTH).skip(length);
                let padding = after_packet.take_while(|&&byte| byte == opcode::PAD);
                (Some(packet), length + padding.count())
            }
            Err(_) => (None, 1),
        };
        line.clear();
        line.push('.');
        write_line(&mut line, position as u64, &rest[..length], packet)?;
        out.write_str(&line)?;
        position += length;
    }
    Ok(())
}

/// Appends a line with a packet's offset, bytes and meaning. `None` is a bad packet.
pub fn write_line(
    line: &mut String,
    offset: u64,
    bytes: &[u8],
    packet: Option<Packet>,
) -> fmt::Result {
    write!(line, "  {offset:08x}: ")?;
    for byte in bytes {
        write!(line, " {byte:02x}")?;
    }
    for _ in bytes.len()..BYTES_PER_LINE {
        line.push_str("   ");
    }
    match packet {
        Some(packet) => writeln!(line, " {packet}"),
        None => writeln!(line, " Bad packet!"),
    }
}

impl Display for CompressedIp {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.is_suppressed() {
            f.write_str("no ip")
        } else {
            write!(f, "{:#x}", self.payload)
        }
    }
}

impl Display for Packet {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let bit = u8::from;
        match *self {
            Packet::Pad => f.write_str("PAD"),
            Packet::Psb => f.write_str("PSB"),
            Packet::PsbEnd => f.write_str("PSBEND"),
            Packet::TraceStop => f.write_str("TraceSTOP"),
            Packet::Ovf => f.write_str("OVF"),
            Packet::Tnt(bits) => {
                let letters: String = bits.map(|taken| if taken { 'T' } else { 'N' }).collect();
                write!(f, "TNT {letters} ({})", bits.len())
            }
            Packet::Tip(ip) => write!(f, "TIP {ip}"),
            Packet::TipPge(ip) => write!(f, "TIP.PGE {ip}"),
            Packet::TipPgd(ip) => write!(f, "TIP.PGD {ip}"),
            Packet::Fup(ip) => write!(f, "FUP {ip}"),
            Packet::Pip { cr3, non_root } => {
                write!(f, "PIP {:#x} (NR={})", cr3 >> 5, bit(non_root))
            }
            Packet::Vmcs(pointer) => write!(f, "VMCS {pointer:#x}"),
            Packet::ModeExec {
                width,
                interrupts_enabled,
            } => {
                write!(f, "MODE.Exec IF:{} {width}", bit(interrupts_enabled))
            }
            Packet::ModeTsx {
                in_transaction,
                aborted,
            } => {
                write!(
                    f,
                    "MODE.TSX TXAbort:{} InTX:{}",
                    bit(aborted),
                    bit(in_transaction)
                )
            }
            Packet::Tsc(tsc) => write!(f, "TSC {tsc:#x}"),
            Packet::Tma { ctc, fast_counter } => write!(f, "TMA CTC {ctc:#x} FC {fast_counter:#x}"),
            Packet::Mtc(ctc) => write!(f, "MTC {ctc:#x}"),
            Packet::Cyc(count) => write!(f, "CYC {count:#x}"),
            Packet::Cbr { ratio, reserved } => {
                write!(f, "CBR {:#x}", u16::from_le_bytes([ratio, reserved]))
            }
            Packet::Mnt(payload) => write!(f, "MNT {payload:#x}"),
            Packet::Ptw { payload, has_ip } => write!(f, "PTWRITE {payload:#x} IP:{}", bit(has_ip)),
            Packet::Exstop { has_ip } => write!(f, "EXSTOP IP:{}", bit(has_ip)),
            Packet::Mwait(bits) => {
                let hints = bits & 0xff;
                let extensions = bits >> 32 & 3;
                write!(
                    f,
                    "MWAIT {bits:#x} Hints {hints:#x} Extensions {extensions:#x}"
                )
            }
            Packet::Pwre(bits) => {
                let by_hardware = bits >> 7 & 1;
                let state = bits >> 12 & 15;
                let sub_state = bits >> 8 & 15;
                write!(
                    f,
                    "PWRE {bits:#x} HW:{by_hardware} CState:{state} Sub-CState:{sub_state}"
                )
            }
            Packet::Pwrx(bits) => {
                let last = bits >> 4 & 15;
                let deepest = bits & 15;
                let reason = bits >> 8 & 15;
                write!(
                    f,
                    "PWRX {bits:#x} Last CState:{last} Deepest CState:{deepest} \
                     Wake Reason {reason:#x}"
                )
            }
            Packet::Bbp { kind, item_size } => write!(f, "BBP SZ {item_size}-byte Type {kind:#x}"),
            Packet::Bip { id, value } => write!(f, "BIP ID {id:#04x} Value {value:#x}"),
            Packet::Bep { has_ip } => write!(f, "BEP IP:{}", bit(has_ip)),
            Packet::Cfe {
                kind,
                vector,
                has_ip,
            } => {
                write!(
                    f,
                    "CFE IP:{} Type {kind:#04x} Vector {vector:#x}",
                    bit(has_ip)
                )
            }
            Packet::Evd { kind, payload } => write!(f, "EVD Type {kind:#04x} Payload {payload:#x}"),
            Packet::Trig {
                triggers,
                instructions,
                multiple,
                has_ip,
            } => {
                write!(
                    f,
                    "TRIG IP:{} MULT:{} TRBV {triggers:#x}",
                    bit(has_ip),
                    bit(multiple)
                )?;
                if let Some(count) = instructions {
                    write!(f, " ICNT {count}")?;
                }
                Ok(())
            }
        }
    }
}
