//! `perf_event_attr`: how one event was recorded.

use super::cursor::{ByteOrder, Cursor};
use crate::Result;

/// The values of [`Attr::kind`], which the kernel names `PERF_TYPE_*`.
///
/// Other PMUs are numbered at boot: see [`crate::Features::pmu_mappings`].
pub mod attr_type {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const HW_CACHE: u32 = 3;
    pub const RAW: u32 = 4;
    pub const BREAKPOINT: u32 = 5;
}

/// The bits of [`Attr::flags`], named after the bit fields of `perf_event_attr`.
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
    /// The only field with two bits: see [`crate::Attr::precise_ip`].
    pub const PRECISE_IP: u64 = 3 << 15;
}

/// The bits of [`Attr::sample_type`], which the kernel names `PERF_SAMPLE_*`.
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

/// The bits of [`Attr::read_format`], which the kernel names `PERF_FORMAT_*`.
pub mod read_format {
    pub const TOTAL_TIME_ENABLED: u64 = 1 << 0;
    pub const TOTAL_TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

/// The bits of [`Attr::branch_sample_type`], which the kernel names `PERF_SAMPLE_BRANCH_*`.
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

/// The settings of one recorded event. Fields that the recorder did not know are zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    /// The name that perf prints, such as `intel_pt//u`.
    pub name: String,
    /// The ids that this event's records carry, one for each CPU or thread.
    pub ids: Vec<u64>,
    /// The structure as recorded, in the recording's byte order.
    pub raw: Vec<u8>,
    /// The `type` field, which selects the PMU: see [`attr_type`].
    pub kind: u32,
    /// The size of the structure in bytes, as the recorder knew it.
    pub size: u32,
    /// What is counted or traced. The meaning depends on the PMU.
    pub config: u64,
    /// The number of events between samples, or a frequency if [`attr_flag::FREQ`] is set.
    pub sample_period: u64,
    /// The fields that samples have: see [`sample_type`].
    pub sample_type: u64,
    /// The fields that counter values have: see [`read_format`].
    pub read_format: u64,
    /// The bit fields, as [`attr_flag`] numbers them whatever the byte order.
    pub flags: u64,
    /// The number of samples after which the recorder is woken, or of bytes with `WATERMARK`.
    pub wakeup_events: u32,
    /// The accesses that trigger a breakpoint: 1 for reads, 2 for writes and 4 for execution.
    pub bp_type: u32,
    /// More of `config`, or a breakpoint's address (`bp_addr`).
    pub config1: u64,
    /// More of `config`, or a breakpoint's length (`bp_len`).
    pub config2: u64,
    /// What branch stacks hold: see [`branch_sample_type`].
    pub branch_sample_type: u64,
    /// The mask of the registers in [`crate::Sample::user_regs`].
    pub sample_regs_user: u64,
    /// The number of bytes of the user's stack that a sample copies.
    pub sample_stack_user: u32,
    /// The clock of the timestamps, if [`attr_flag::USE_CLOCKID`] is set.
    pub clockid: i32,
    /// The mask of the registers in [`crate::Sample::intr_regs`].
    pub sample_regs_intr: u64,
    /// The number of bytes of trace after which the recorder is woken.
    pub aux_watermark: u32,
    /// The most frames in a call chain.
    pub sample_max_stack: u16,
    /// Padding, which is kept so that the structure can be written back unchanged.
    pub reserved_2: u16,
    /// The most bytes of trace in a sample.
    pub aux_sample_size: u32,
    /// The bits that make this event pause or resume a trace.
    pub aux_action: u32,
    /// The value that comes with the signal of [`attr_flag::SIGTRAP`].
    pub sig_data: u64,
    /// More of `config`.
    pub config3: u64,
}

/// The position of `precise_ip` among the bit fields.
const PRECISE_IP_SHIFT: u32 = attr_flag::PRECISE_IP.trailing_zeros();

/// Returns the widths of the attribute's bit fields: two bits for `precise_ip`, and else one.
pub fn flag_widths() -> impl DoubleEndedIterator<Item = u32> {
    (0..63).map(|field| if field == PRECISE_IP_SHIFT { 2 } else { 1 })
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

    /// Returns the `PERF_COUNT_HW_*` number of a hardware event. On hybrid machines the upper half
    /// of `config` names the PMU.
    pub(crate) fn hardware_event(&self) -> u64 {
        self.config & 0xffff_ffff
    }

    /// Whether the event has a sample for every branch, as BTS and the decoders' branch events do.
    pub fn is_branch_trace(&self) -> bool {
        const BRANCHES: u64 = 4;
        let counts_branches = self.kind == attr_type::HARDWARE && self.hardware_event() == BRANCHES;
        counts_branches && self.sample_period == 1 && !self.has_flag(attr_flag::FREQ)
    }

    /// Whether perf gives a sample's `addr` a symbol, as it does for branches and page faults.
    pub fn names_addr(&self) -> bool {
        /// The software events `page-faults`, `minor-faults` and `major-faults`.
        const PAGE_FAULTS: [u64; 3] = [2, 5, 6];
        let counts_faults = self.kind == attr_type::SOFTWARE && PAGE_FAULTS.contains(&self.config);
        self.is_branch_trace() || counts_faults
    }

    /// Returns how exact a sample's address must be, from 0 (any skid) to 3 (none).
    pub fn precise_ip(&self) -> u8 {
        ((self.flags & attr_flag::PRECISE_IP) >> PRECISE_IP_SHIFT) as u8
    }

    /// Returns the size in bytes of the `sample_id` that ends this event's sideband records.
    #[inline]
    pub(crate) fn sample_id_size(&self) -> usize {
        use sample_type::*;
        let fields = self.sample_type & (TID | TIME | ID | STREAM_ID | CPU | IDENTIFIER);
        if self.has_flag(attr_flag::SAMPLE_ID_ALL) {
            fields.count_ones() as usize * 8
        } else {
            0
        }
    }
}
