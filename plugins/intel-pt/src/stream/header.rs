//! The header of an interval, which the SDM calls PSB+. It is the packets from a PSB to its PSBEND,
//! and they restate the CPU's state in any order.

use crate::packet::{PSB, Packet, Reader};
use crate::settings::Errata;
use crate::state::LastIp;
use memchr::memmem::Finder;
use std::sync::LazyLock;

/// Searches bytes for a PSB.
pub static PSB_FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&PSB));

/// What the packets from a PSB to its PSBEND say.
#[derive(Clone, Copy, Debug, Default)]
pub struct PsbHeader {
    /// The address of the next instruction, if tracing is on.
    pub address: Option<u64>,
    /// Whether a TIP.PGE follows. Tracing is then only about to begin, and the decoder must not
    /// walk to `address` (erratum BDM70).
    pub precedes_tip_pge: bool,
    /// Whether a FUP follows, which may say where tracing resumes after an overflow.
    pub precedes_fup: bool,
    pub tsc: Option<u64>,
    /// Whether a CYC comes just before the TSC, and so says in which cycle the TSC was read.
    pub cyc_before_tsc: bool,
    /// The payload of the last MTC before the TSC.
    pub mtc_before_tsc: Option<u8>,
    /// Whether the TSC comes before the FUP that gives `address`.
    pub tsc_before_address: bool,
    /// The core-to-bus ratio.
    pub ratio: Option<u8>,
    /// The width of the code: 16, 32 or 64.
    pub width: Option<u8>,
    pub interrupts_enabled: Option<bool>,
    pub in_transaction: bool,
    pub in_guest: bool,
    pub vmcs: u64,
    /// The offset in the interval at which the header's last packet ends.
    pub end: usize,
    /// Whether the header ends with a PSBEND.
    pub is_complete: bool,
}

impl PsbHeader {
    /// Reads the header from the bytes of an interval, which start with a PSB.
    pub fn read(interval: &[u8], errata: Errata) -> PsbHeader {
        let mut reader = Reader::new(interval, errata);
        reader.position = PSB.len().min(interval.len());
        let mut header = PsbHeader {
            end: reader.position,
            ..PsbHeader::default()
        };
        let mut last_ip = LastIp::default();
        let mut after_cyc = false;
        while let Ok(Some(packet)) = reader.read() {
            match packet {
                Packet::PsbEnd => {
                    header.end = reader.position;
                    header.is_complete = true;
                    let next = reader.peek();
                    header.precedes_tip_pge = matches!(next, Some(Packet::TipPge(_)));
                    header.precedes_fup = matches!(next, Some(Packet::Fup(_)));
                    break;
                }
                Packet::Fup(ip) => {
                    header.address = last_ip.update(ip);
                    header.tsc_before_address = header.tsc.is_some();
                }
                Packet::Mtc(mtc) if header.tsc.is_none() => header.mtc_before_tsc = Some(mtc),
                Packet::Cbr { ratio, .. } => header.ratio = Some(ratio),
                Packet::Tsc(tsc) => {
                    header.tsc = Some(tsc);
                    header.cyc_before_tsc = after_cyc;
                }
                Packet::ModeExec {
                    width,
                    interrupts_enabled,
                } => {
                    header.width = Some(width);
                    header.interrupts_enabled = Some(interrupts_enabled);
                }
                Packet::ModeTsx { in_transaction, .. } => header.in_transaction = in_transaction,
                Packet::Pip { non_root, .. } => header.in_guest = non_root,
                Packet::Vmcs(vmcs) => header.vmcs = vmcs,
                _ if packet.is_status() => {}
                _ => break,
            }
            header.end = reader.position;
            after_cyc = matches!(packet, Packet::Cyc(_));
        }
        header
    }
}
