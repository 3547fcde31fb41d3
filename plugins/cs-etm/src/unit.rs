//! A trace unit: the part of a core that writes trace, as its registers describe it.

use crate::isa::Waypoints;
use crate::packets::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Etm3,
    Ptm,
    Etm4,
    Ete,
}

impl Protocol {
    /// From a snapshot's type, such as `ETM4.2` or `PFT1.1`, or from the user's option.
    pub fn named(name: &str) -> Option<Protocol> {
        let name = name.trim().to_ascii_lowercase().replace("etmv", "etm");
        match name.get(..4).or(name.get(..3))? {
            "etm3" => Some(Protocol::Etm3),
            "etm4" => Some(Protocol::Etm4),
            _ if name.starts_with("ete") => Some(Protocol::Ete),
            _ if name.starts_with("ptm") || name.starts_with("pft") => Some(Protocol::Ptm),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Protocol::Etm3 => "ETMV3",
            Protocol::Ptm => "PTM",
            Protocol::Etm4 => "ETMV4I",
            Protocol::Ete => "ETE",
        }
    }

    /// ETE is ETMv4 with a few more packets, and PTM is close to ETMv3.
    pub fn is_etm4_family(self) -> bool {
        matches!(self, Protocol::Etm4 | Protocol::Ete)
    }
}

/// The register in which the kernel keeps the thread id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadIdRegister {
    Untraced,
    /// CONTEXTIDR_EL1.
    ContextId,
    /// CONTEXTIDR_EL2, which is traced in place of the VMID.
    Vmid,
}

impl ThreadIdRegister {
    pub fn of(self, context: &Context) -> Option<u32> {
        match self {
            ThreadIdRegister::Untraced => None,
            ThreadIdRegister::ContextId => context.context_id,
            ThreadIdRegister::Vmid => context.vmid,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceUnit {
    pub protocol: Protocol,
    pub trace_id: u8,
    /// -1 if unknown.
    pub cpu: i32,
    pub microcontroller: bool,
    pub thread_ids: ThreadIdRegister,
    pub waypoints: Waypoints,
    pub context_id_bytes: usize,
    pub vmid_bytes: usize,
    pub return_stack: bool,
    /// How many elements may wait to be committed or cancelled.
    pub speculation_depth: u32,
    /// ETMv4: cycle count packets also commit elements.
    pub cycle_counts_commit: bool,
    /// ETMv4: Q packets can occur. Otherwise their headers show damage.
    pub has_q_elements: bool,
    /// ETE: the start of a transaction counts as an element to commit.
    pub transactions_commit: bool,
    /// Loads and stores, or conditional instructions, have packets of their own.
    pub traces_data: bool,
    /// ETMv4: loads or stores get atoms too, which this decoder cannot follow.
    pub data_has_atoms: bool,
    pub cycle_accurate: bool,
    /// ETMv3 and PTM: a branch packet of any length can report an exception.
    pub short_exceptions: bool,
    /// ETMv3: data packets hold addresses.
    pub data_addresses: bool,
    /// ETMv3 and PTM: timestamps have 64 bits, not 48.
    pub wide_timestamps: bool,
    /// ETMv3 and PTM: timestamps are in Gray code.
    pub gray_timestamps: bool,
}

impl TraceUnit {
    /// `register` gives a register's value by its name, or 0.
    pub fn new(protocol: Protocol, cpu: i32, register: impl Fn(&str) -> u64) -> TraceUnit {
        let field = |name: &str, low: u32, width: u32| (register(name) >> low) & ((1 << width) - 1);
        let bit = |name: &str, bit: u32| field(name, bit, 1) != 0;
        let plain = TraceUnit {
            protocol,
            trace_id: field(
                if protocol.is_etm4_family() {
                    "TRCTRACEIDR"
                } else {
                    "ETMTRACEIDR"
                },
                0,
                7,
            ) as u8,
            cpu,
            microcontroller: false,
            thread_ids: ThreadIdRegister::Untraced,
            waypoints: Waypoints::default(),
            context_id_bytes: 0,
            vmid_bytes: 1,
            return_stack: false,
            speculation_depth: 0,
            cycle_counts_commit: false,
            has_q_elements: false,
            transactions_commit: false,
            traces_data: false,
            data_has_atoms: false,
            cycle_accurate: false,
            short_exceptions: false,
            data_addresses: false,
            wide_timestamps: true,
            gray_timestamps: false,
        };
        if protocol.is_etm4_family() {
            return TraceUnit {
                thread_ids: match (
                    bit("TRCCONFIGR", 7) && bit("TRCCONFIGR", 15),
                    bit("TRCCONFIGR", 6),
                ) {
                    (true, _) => ThreadIdRegister::Vmid,
                    (false, true) => ThreadIdRegister::ContextId,
                    (false, false) => ThreadIdRegister::Untraced,
                },
                waypoints: Waypoints {
                    waits: bit("TRCIDR2", 31),
                    barriers: false,
                },
                context_id_bytes: field("TRCIDR2", 5, 5).min(4) as usize,
                vmid_bytes: field("TRCIDR2", 10, 5).min(4) as usize,
                return_stack: bit("TRCCONFIGR", 12),
                speculation_depth: field("TRCIDR8", 0, 32) as u32,
                cycle_counts_commit: !bit("TRCIDR0", 29),
                has_q_elements: field("TRCIDR0", 15, 2) != 0,
                transactions_commit: !bit("TRCIDR0", 30),
                traces_data: field("TRCCONFIGR", 8, 3) != 0 || field("TRCCONFIGR", 16, 2) != 0,
                data_has_atoms: protocol == Protocol::Etm4 && field("TRCCONFIGR", 1, 2) != 0,
                cycle_accurate: bit("TRCCONFIGR", 4),
                ..plain
            };
        }
        let (is_ptm, context_id_bytes) = (
            protocol == Protocol::Ptm,
            [0, 1, 2, 4][field("ETMCR", 14, 2) as usize],
        );
        TraceUnit {
            thread_ids: if context_id_bytes == 0 {
                ThreadIdRegister::Untraced
            } else {
                ThreadIdRegister::ContextId
            },
            waypoints: Waypoints {
                waits: false,
                barriers: is_ptm && bit("ETMCCER", 24),
            },
            context_id_bytes,
            return_stack: is_ptm && bit("ETMCR", 29),
            traces_data: !is_ptm && field("ETMCR", 2, 2) != 0,
            data_addresses: bit("ETMCR", 3),
            cycle_accurate: bit("ETMCR", 12),
            short_exceptions: is_ptm || bit("ETMIDR", 20),
            wide_timestamps: bit("ETMCCER", 29),
            gray_timestamps: !bit("ETMCCER", 28),
            ..plain
        }
    }
}

/// A decimal number, or a hexadecimal one after `0x`.
pub fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
