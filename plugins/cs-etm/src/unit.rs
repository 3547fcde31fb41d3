//! The settings of a trace unit, which is the part of a core that generates trace.

use std::ops::Range;

use crate::isa::OptionalWaypoints;

/// The architecture of a trace unit, which decides the format of its packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Etm3,
    Ptm,
    Etm4,
    Ete,
}

impl Protocol {
    /// Parses the type of a snapshot's source, such as `ETM4.2` or `PFT1.1`, or the option
    /// `protocol`.
    pub fn from_name(name: &str) -> Option<Protocol> {
        let name = name.trim().to_ascii_lowercase().replace("etmv", "etm");
        if name.starts_with("etm3") {
            Some(Protocol::Etm3)
        } else if name.starts_with("etm4") {
            Some(Protocol::Etm4)
        } else if name.starts_with("ete") {
            Some(Protocol::Ete)
        } else if name.starts_with("ptm") || name.starts_with("pft") {
            Some(Protocol::Ptm)
        } else {
            None
        }
    }

    /// Returns the name that `perf report -D` prints.
    pub fn name(self) -> &'static str {
        match self {
            Protocol::Etm3 => "ETMV3",
            Protocol::Ptm => "PTM",
            Protocol::Etm4 => "ETMV4I",
            Protocol::Ete => "ETE",
        }
    }

    /// Returns the value of the option `protocol` that chooses this.
    pub fn option_name(self) -> &'static str {
        match self {
            Protocol::Etm3 => "etm3",
            Protocol::Ptm => "ptm",
            Protocol::Etm4 => "etm4",
            Protocol::Ete => "ete",
        }
    }

    /// Returns whether this is ETMv4, or ETE, which is ETMv4 with a few more packets. The other
    /// family is ETMv3 and PTM.
    pub fn is_etm4_family(self) -> bool {
        matches!(self, Protocol::Etm4 | Protocol::Ete)
    }
}

/// The traced register in which the kernel keeps the thread ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadIdRegister {
    /// The trace has no thread IDs.
    Untraced,
    /// CONTEXTIDR_EL1.
    ContextId,
    /// CONTEXTIDR_EL2, which is traced in place of the VMID.
    Vmid,
}

/// The settings of one trace unit that decoding depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceUnit {
    pub protocol: Protocol,
    /// The ID that marks this unit's bytes in formatter frames.
    pub trace_id: u8,
    /// The number of the traced CPU, or -1 if it is unknown.
    pub cpu: i32,
    /// Whether the core is of the M profile, which has other exceptions.
    pub is_m_profile: bool,
    pub thread_id_register: ThreadIdRegister,
    pub optional_waypoints: OptionalWaypoints,
    /// The length of a context ID in a packet.
    pub context_id_bytes: usize,
    /// The length of a VMID in a packet.
    pub vmid_bytes: usize,
    /// Whether the unit leaves out the addresses that its return stack predicts.
    pub has_return_stack: bool,
    /// How many P0 elements may wait to be committed or cancelled.
    pub max_speculation_depth: u32,
    /// ETMv4: whether Cycle Count packets also commit elements.
    pub cycle_counts_commit: bool,
    /// ETMv4: whether Q packets can occur. If not, their headers mean that the trace is damaged.
    pub has_q_elements: bool,
    /// ETE: whether the start of a transaction is a P0 element.
    pub transaction_start_is_p0: bool,
    /// Whether loads and stores, or conditional instructions, have packets of their own.
    pub traces_data: bool,
    /// ETMv4: whether loads or stores get atoms too, which this decoder cannot follow.
    pub loads_or_stores_are_p0: bool,
    /// Whether the trace has cycle counts.
    pub is_cycle_accurate: bool,
    /// ETMv3 and PTM: whether a branch packet of any length can report an exception.
    pub has_alternative_branch_encoding: bool,
    /// ETMv3: whether data packets hold addresses.
    pub traces_data_addresses: bool,
    /// ETMv3 and PTM: whether timestamps have 64 bits, and not 48.
    pub has_64_bit_timestamps: bool,
    /// ETMv3 and PTM: whether timestamps are in Gray code.
    pub has_gray_coded_timestamps: bool,
}

impl TraceUnit {
    /// The trace IDs that a trace unit can have. The others are reserved.
    pub const VALID_TRACE_IDS: Range<u8> = 1..0x70;

    /// Reads the settings from the unit's registers. `register` returns a register's value by its
    /// name, or 0 if it is unknown.
    pub fn new(protocol: Protocol, cpu: i32, register: impl Fn(&str) -> u64) -> TraceUnit {
        let register = |name: &str| Register(register(name));
        let defaults = TraceUnit {
            protocol,
            trace_id: 0,
            cpu,
            is_m_profile: false,
            thread_id_register: ThreadIdRegister::Untraced,
            optional_waypoints: OptionalWaypoints::default(),
            context_id_bytes: 0,
            vmid_bytes: 1,
            has_return_stack: false,
            max_speculation_depth: 0,
            cycle_counts_commit: false,
            has_q_elements: false,
            transaction_start_is_p0: false,
            traces_data: false,
            loads_or_stores_are_p0: false,
            is_cycle_accurate: false,
            has_alternative_branch_encoding: false,
            traces_data_addresses: false,
            has_64_bit_timestamps: true,
            has_gray_coded_timestamps: false,
        };
        if protocol.is_etm4_family() {
            defaults.with_etm4_registers(register)
        } else {
            defaults.with_etm3_registers(register)
        }
    }

    /// Applies the registers of ETMv4 or ETE. The variables have the manual's names for the fields.
    fn with_etm4_registers(self, register: impl Fn(&str) -> Register) -> TraceUnit {
        let trcconfigr = register("TRCCONFIGR");
        let instp0 = trcconfigr.field(1, 2);
        let cci = trcconfigr.bit(4);
        let cid = trcconfigr.bit(6);
        let vmid = trcconfigr.bit(7);
        let cond = trcconfigr.field(8, 3);
        let rs = trcconfigr.bit(12);
        let vmidopt = trcconfigr.bit(15);
        let da_and_dv = trcconfigr.field(16, 2);

        let trcidr0 = register("TRCIDR0");
        let qsupp = trcidr0.field(15, 2);
        let commopt = trcidr0.bit(29);
        let commtrans = trcidr0.bit(30);

        let trcidr2 = register("TRCIDR2");
        let cidsize = trcidr2.field(5, 5);
        let vmidsize = trcidr2.field(10, 5);
        let wfxmode = trcidr2.bit(31);

        let thread_id_register = if vmid && vmidopt {
            ThreadIdRegister::Vmid
        } else if cid {
            ThreadIdRegister::ContextId
        } else {
            ThreadIdRegister::Untraced
        };
        TraceUnit {
            trace_id: register("TRCTRACEIDR").field(0, 7) as u8,
            thread_id_register,
            optional_waypoints: OptionalWaypoints {
                waits: wfxmode,
                barriers: false,
            },
            context_id_bytes: cidsize.min(4) as usize,
            vmid_bytes: vmidsize.min(4) as usize,
            has_return_stack: rs,
            max_speculation_depth: register("TRCIDR8").field(0, 32) as u32,
            cycle_counts_commit: !commopt,
            has_q_elements: qsupp != 0,
            transaction_start_is_p0: !commtrans,
            traces_data: cond != 0 || da_and_dv != 0,
            loads_or_stores_are_p0: self.protocol == Protocol::Etm4 && instp0 != 0,
            is_cycle_accurate: cci,
            ..self
        }
    }

    /// Applies the registers of ETMv3 or PTM.
    fn with_etm3_registers(self, register: impl Fn(&str) -> Register) -> TraceUnit {
        let is_ptm = self.protocol == Protocol::Ptm;
        let etmcr = register("ETMCR");
        let etmccer = register("ETMCCER");
        let context_id_bytes = [0, 1, 2, 4][etmcr.field(14, 2) as usize];
        let thread_id_register = if context_id_bytes == 0 {
            ThreadIdRegister::Untraced
        } else {
            ThreadIdRegister::ContextId
        };
        TraceUnit {
            trace_id: register("ETMTRACEIDR").field(0, 7) as u8,
            thread_id_register,
            optional_waypoints: OptionalWaypoints {
                waits: false,
                barriers: is_ptm && etmccer.bit(24),
            },
            context_id_bytes,
            has_return_stack: is_ptm && etmcr.bit(29),
            traces_data: !is_ptm && etmcr.field(2, 2) != 0,
            traces_data_addresses: etmcr.bit(3),
            is_cycle_accurate: etmcr.bit(12),
            has_alternative_branch_encoding: is_ptm || register("ETMIDR").bit(20),
            has_64_bit_timestamps: etmccer.bit(29),
            has_gray_coded_timestamps: !etmccer.bit(28),
            ..self
        }
    }
}

/// The value of one of a trace unit's registers.
#[derive(Clone, Copy)]
struct Register(u64);

impl Register {
    /// Returns `width` bits, from bit `low` up.
    fn field(self, low: u32, width: u32) -> u64 {
        (self.0 >> low) & ((1 << width) - 1)
    }

    fn bit(self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }
}
