//! PSB+: the packets from a PSB to its PSBEND, which restate the CPU's state in any order.

use crate::packet::{PSB, Packet, Reader};
use crate::settings::Errata;
use crate::state::LastIp;

#[derive(Clone, Copy, Debug, Default)]
pub struct PsbHeader {
    /// The next instruction, if tracing is on.
    pub address: Option<u64>,
    /// The address is not to be walked to, because tracing is only about to begin (erratum BDM70).
    pub is_premature: bool,
    pub tsc: Option<u64>,
    /// Whether a CYC says exactly when the TSC was read.
    pub cyc_before_tsc: bool,
    pub mtc_before_tsc: Option<u8>,
    /// Whether the TSC comes before the address.
    pub tsc_first: bool,
    pub ratio: Option<u8>,
    pub width: Option<u8>,
    pub interrupts_enabled: Option<bool>,
    pub in_transaction: bool,
    pub in_guest: bool,
    pub vmcs: u64,
    /// The offset in the interval at which its last packet ends.
    pub end: usize,
    /// Whether it ends with a PSBEND.
    pub is_complete: bool,
}

impl PsbHeader {
    /// Reads the header of an interval.
    pub fn read(interval: &[u8], errata: Errata) -> PsbHeader {
        let mut reader = Reader::new(interval, errata);
        reader.position = PSB.len().min(interval.len());
        let (mut header, mut last_ip, mut after_cyc) =
            (PsbHeader::default(), LastIp::default(), false);
        header.end = reader.position;
        while let Ok(Some(packet)) = reader.read() {
            match packet {
                Packet::PsbEnd => {
                    let is_premature = matches!(reader.peek(), Some(Packet::TipPge(_)));
                    return PsbHeader {
                        end: reader.position,
                        is_complete: true,
                        is_premature,
                        ..header
                    };
                }
                Packet::Fup(ip) => {
                    (header.address, header.tsc_first) = (last_ip.update(ip), header.tsc.is_some())
                }
                Packet::Mtc(mtc) if header.tsc.is_none() => header.mtc_before_tsc = Some(mtc),
                Packet::Cbr { ratio, .. } => header.ratio = Some(ratio),
                Packet::Tsc(tsc) => (header.tsc, header.cyc_before_tsc) = (Some(tsc), after_cyc),
                Packet::ModeExec {
                    width,
                    interrupts_enabled,
                } => {
                    (header.width, header.interrupts_enabled) =
                        (Some(width), Some(interrupts_enabled));
                }
                Packet::ModeTsx { in_transaction, .. } => header.in_transaction = in_transaction,
                Packet::Pip { non_root, .. } => header.in_guest = non_root,
                Packet::Vmcs(vmcs) => header.vmcs = vmcs,
                _ if packet.is_status() => {}
                _ => break,
            }
            (header.end, after_cyc) = (reader.position, matches!(packet, Packet::Cyc(_)));
        }
        header
    }
}
