//! `perf_event_attr`: how one event was recorded.

use super::cursor::{ByteOrder, Cursor};
use crate::Result;

/// Values of [`Attr::kind`]. Other PMUs are numbered at boot: see [`crate::Features::pmu_mappings`].
pub mod attr_type {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const HW_CACHE: u32 = 3;
    pub const RAW: u32 = 4;
    pub const BREAKPOINT: u32 = 5;
}

/// Bits of [`Attr::flags`].
pub mod attr_flag {
    pub const DISABLED: u64 = 1 << 0;
    pub const INHERIT: u64 = 1 << 1;
    pub const PINNED: u64 = 1 << 2;
    pub const EXCLUSIVE: u64 = 1 << 3;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const EXCLUDE_IDLE: u64 = 1 << 7;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const FREQ: u64 = 1 << 10;
    pub const INHERIT_STAT: u64 = 1 << 11;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const WATERMARK: u64 = 1 << 14;
    pub const MMAP_DATA: u64 = 1 << 17;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_HOST: u64 = 1 << 19;
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    pub const EXCLUDE_CALLCHAIN_KERNEL: u64 = 1 << 21;
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    pub const USE_CLOCKID: u64 = 1 << 25;
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    pub const WRITE_BACKWARD: u64 = 1 << 27;
    pub const NAMESPACES: u64 = 1 << 28;
    pub const KSYMBOL: u64 = 1 << 29;
    pub const BPF_EVENT: u64 = 1 << 30;
    pub const AUX_OUTPUT: u64 = 1 << 31;
    pub const CGROUP: u64 = 1 << 32;
    pub const TEXT_POKE: u64 = 1 << 33;
    pub const BUILD_ID: u64 = 1 << 34;
    pub const INHERIT_THREAD: u64 = 1 << 35;
    pub const REMOVE_ON_EXEC: u64 = 1 << 36;
    pub const SIGTRAP: u64 = 1 << 37;
    pub const PRECISE_IP: u64 = 3 << 15;
}

/// Bits of [`Attr::sample_type`].
pub mod sample_type {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}

/// Bits of [`Attr::read_format`].
pub mod read_format {
    pub const TOTAL_TIME_ENABLED: u64 = 1 << 0;
    pub const TOTAL_TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

/// Bits of [`Attr::branch_sample_type`].
pub mod branch_sample_type {
    pub const USER: u64 = 1 << 0;
    pub const KERNEL: u64 = 1 << 1;
    pub const HV: u64 = 1 << 2;
    pub const ANY: u64 = 1 << 3;
    pub const ANY_CALL: u64 = 1 << 4;
    pub const ANY_RETURN: u64 = 1 << 5;
    pub const IND_CALL: u64 = 1 << 6;
    pub const ABORT_TX: u64 = 1 << 7;
    pub const IN_TX: u64 = 1 << 8;
    pub const NO_TX: u64 = 1 << 9;
    pub const COND: u64 = 1 << 10;
    pub const CALL_STACK: u64 = 1 << 11;
    pub const IND_JUMP: u64 = 1 << 12;
    pub const CALL: u64 = 1 << 13;
    pub const NO_FLAGS: u64 = 1 << 14;
    pub const NO_CYCLES: u64 = 1 << 15;
    pub const TYPE_SAVE: u64 = 1 << 16;
    pub const HW_INDEX: u64 = 1 << 17;
    pub const PRIV_SAVE: u64 = 1 << 18;
    pub const COUNTERS: u64 = 1 << 19;
}

/// One recorded event. Fields that the recorder did not know are zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    /// The name that perf prints, such as `intel_pt//u`.
    pub name: String,
    /// The ids that this event's records carry, one for each CPU or thread.
    pub ids: Vec<u64>,
    /// The structure as recorded, in the recording's byte order.
    pub raw: Vec<u8>,
    /// The `type` field: see [`attr_type`].
    pub kind: u32,
    pub size: u32,
    pub config: u64,
    /// A frequency when [`attr_flag::FREQ`] is set.
    pub sample_period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    /// The bit fields, as [`attr_flag`] numbers them whatever the byte order.
    pub flags: u64,
    pub wakeup_events: u32,
    pub bp_type: u32,
    /// Also `bp_addr`.
    pub config1: u64,
    /// Also `bp_len`.
    pub config2: u64,
    pub branch_sample_type: u64,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: i32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub reserved_2: u16,
    pub aux_sample_size: u32,
    pub aux_action: u32,
    pub sig_data: u64,
    pub config3: u64,
}

/// The widths of the attribute's bit fields: one bit each, but for `precise_ip`.
pub fn flag_widths() -> impl DoubleEndedIterator<Item = u32> {
    (0..63).map(|field| if field == 15 { 2 } else { 1 })
}

impl Attr {
    /// The size of the first version of the structure.
    pub(crate) const MIN_SIZE: usize = 64;
    /// The size of the newest version that we know.
    pub(crate) const KNOWN_SIZE: usize = 136;

    /// Parses a `perf_event_attr` of any length. The name and ids are left empty.
    pub fn parse(raw: &[u8], order: ByteOrder) -> Result<Self> {
        let mut padded = [0; Self::KNOWN_SIZE];
        let known = raw.len().min(Self::KNOWN_SIZE);
        padded[..known].copy_from_slice(&raw[..known]);
        let mut fields = Cursor::new(&padded, order, "event attribute", 0);
        Ok(Self {
            name: String::new(),
            ids: Vec::new(),
            raw: raw.to_vec(),
            kind: fields.u32()?,
            size: fields.u32()?,
            config: fields.u64()?,
            sample_period: fields.u64()?,
            sample_type: fields.u64()?,
            read_format: fields.u64()?,
            flags: order.bit_fields(fields.u64()?, flag_widths()),
            wakeup_events: fields.u32()?,
            bp_type: fields.u32()?,
            config1: fields.u64()?,
            config2: fields.u64()?,
            branch_sample_type: fields.u64()?,
            sample_regs_user: fields.u64()?,
            sample_stack_user: fields.u32()?,
            clockid: fields.i32()?,
            sample_regs_intr: fields.u64()?,
            aux_watermark: fields.u32()?,
            sample_max_stack: fields.u16()?,
            reserved_2: fields.u16()?,
            aux_sample_size: fields.u32()?,
            aux_action: fields.u32()?,
            sig_data: fields.u64()?,
            config3: fields.u64()?,
        })
    }

    /// Whether any of these [`attr_flag`] bits is set.
    #[inline]
    pub fn has_flag(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Whether samples carry any of these [`sample_type`] fields.
    #[inline]
    pub fn samples(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    /// Whether it has a sample for every branch, as BTS and the decoders' branch events do.
    pub fn is_branch_trace(&self) -> bool {
        const BRANCHES: u64 = 4;
        // On hybrid machines the upper half of `config` names the PMU.
        let counts_branches =
            self.kind == attr_type::HARDWARE && self.config & 0xffff_ffff == BRANCHES;
        counts_branches && self.sample_period == 1 && !self.has_flag(attr_flag::FREQ)
    }

    /// Whether perf gives a sample's `addr` a symbol, as it does for branches and page faults.
    pub fn names_addr(&self) -> bool {
        const PAGE_FAULTS: [u64; 3] = [2, 5, 6];
        self.is_branch_trace()
            || self.kind == attr_type::SOFTWARE && PAGE_FAULTS.contains(&self.config)
    }

    pub fn precise_ip(&self) -> u8 {
        ((self.flags & attr_flag::PRECISE_IP) >> 15) as u8
    }

    /// The length of the `sample_id` that ends this event's other records.
    #[inline]
    pub(crate) fn trailer_size(&self) -> usize {
        use sample_type::*;
        let fields = self.sample_type & (TID | TIME | ID | STREAM_ID | CPU | IDENTIFIER);
        if self.has_flag(attr_flag::SAMPLE_ID_ALL) {
            fields.count_ones() as usize * 8
        } else {
            0
        }
    }
}
