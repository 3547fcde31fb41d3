//! The numbers in a record's header.

/// The size of the header that starts every record: a 32-bit type, and a 16-bit `misc` and size.
pub const RECORD_HEADER_SIZE: usize = 8;

/// The types of record, which perf names `PERF_RECORD_*`.
///
/// The kernel writes those below [`kind::HEADER_ATTR`], and the recorder writes the others.
#[expect(clippy::module_inception)]
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const UNTHROTTLE: u32 = 6;
    pub const FORK: u32 = 7;
    pub const READ: u32 = 8;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const AUX: u32 = 11;
    pub const ITRACE_START: u32 = 12;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const NAMESPACES: u32 = 16;
    pub const KSYMBOL: u32 = 17;
    pub const BPF_EVENT: u32 = 18;
    pub const CGROUP: u32 = 19;
    pub const TEXT_POKE: u32 = 20;
    pub const AUX_OUTPUT_HW_ID: u32 = 21;
    pub const CALLCHAIN_DEFERRED: u32 = 22;
    pub const HEADER_ATTR: u32 = 64;
    pub const HEADER_EVENT_TYPE: u32 = 65;
    pub const HEADER_TRACING_DATA: u32 = 66;
    pub const HEADER_BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const ID_INDEX: u32 = 69;
    pub const AUXTRACE_INFO: u32 = 70;
    pub const AUXTRACE: u32 = 71;
    pub const AUXTRACE_ERROR: u32 = 72;
    pub const THREAD_MAP: u32 = 73;
    pub const CPU_MAP: u32 = 74;
    pub const STAT_CONFIG: u32 = 75;
    pub const STAT: u32 = 76;
    pub const STAT_ROUND: u32 = 77;
    pub const EVENT_UPDATE: u32 = 78;
    pub const TIME_CONV: u32 = 79;
    pub const HEADER_FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const FINISHED_INIT: u32 = 82;
    pub const COMPRESSED2: u32 = 83;
    pub const BPF_METADATA: u32 = 84;
    pub const SIMPLEPERF_KERNEL_SYMBOL: u32 = 32769;
    pub const SIMPLEPERF_DSO: u32 = 32770;
    pub const SIMPLEPERF_SYMBOL: u32 = 32771;
    pub const SIMPLEPERF_SPLIT: u32 = 32772;
    pub const SIMPLEPERF_SPLIT_END: u32 = 32773;
    pub const SIMPLEPERF_EVENT_ID: u32 = 32774;
    pub const SIMPLEPERF_CALLCHAIN: u32 = 32775;
    pub const SIMPLEPERF_UNWINDING_RESULT: u32 = 32776;
    pub const SIMPLEPERF_TRACING_DATA: u32 = 32777;
    pub const SIMPLEPERF_DEBUG: u32 = 32778;

    /// Returns the name that perf prints after `PERF_RECORD_`, or `UNKNOWN`.
    pub fn name(kind: u32) -> &'static str {
        match kind {
            MMAP => "MMAP",
            LOST => "LOST",
            COMM => "COMM",
            EXIT => "EXIT",
            THROTTLE => "THROTTLE",
            UNTHROTTLE => "UNTHROTTLE",
            FORK => "FORK",
            READ => "READ",
            SAMPLE => "SAMPLE",
            MMAP2 => "MMAP2",
            AUX => "AUX",
            ITRACE_START => "ITRACE_START",
            LOST_SAMPLES => "LOST_SAMPLES",
            SWITCH => "SWITCH",
            SWITCH_CPU_WIDE => "SWITCH_CPU_WIDE",
            NAMESPACES => "NAMESPACES",
            KSYMBOL => "KSYMBOL",
            BPF_EVENT => "BPF_EVENT",
            CGROUP => "CGROUP",
            TEXT_POKE => "TEXT_POKE",
            AUX_OUTPUT_HW_ID => "AUX_OUTPUT_HW_ID",
            CALLCHAIN_DEFERRED => "CALLCHAIN_DEFERRED",
            HEADER_ATTR => "ATTR",
            HEADER_EVENT_TYPE => "EVENT_TYPE",
            HEADER_TRACING_DATA => "TRACING_DATA",
            HEADER_BUILD_ID => "BUILD_ID",
            FINISHED_ROUND => "FINISHED_ROUND",
            ID_INDEX => "ID_INDEX",
            AUXTRACE_INFO => "AUXTRACE_INFO",
            AUXTRACE => "AUXTRACE",
            AUXTRACE_ERROR => "AUXTRACE_ERROR",
            THREAD_MAP => "THREAD_MAP",
            CPU_MAP => "CPU_MAP",
            STAT_CONFIG => "STAT_CONFIG",
            STAT => "STAT",
            STAT_ROUND => "STAT_ROUND",
            EVENT_UPDATE => "EVENT_UPDATE",
            TIME_CONV => "TIME_CONV",
            HEADER_FEATURE => "FEATURE",
            COMPRESSED => "COMPRESSED",
            FINISHED_INIT => "FINISHED_INIT",
            COMPRESSED2 => "COMPRESSED2",
            BPF_METADATA => "BPF_METADATA",
            SIMPLEPERF_KERNEL_SYMBOL => "SIMPLEPERF_KERNEL_SYMBOL",
            SIMPLEPERF_DSO => "SIMPLEPERF_DSO",
            SIMPLEPERF_SYMBOL => "SIMPLEPERF_SYMBOL",
            SIMPLEPERF_SPLIT => "SIMPLEPERF_SPLIT",
            SIMPLEPERF_SPLIT_END => "SIMPLEPERF_SPLIT_END",
            SIMPLEPERF_EVENT_ID => "SIMPLEPERF_EVENT_ID",
            SIMPLEPERF_CALLCHAIN => "SIMPLEPERF_CALLCHAIN",
            SIMPLEPERF_UNWINDING_RESULT => "SIMPLEPERF_UNWINDING_RESULT",
            SIMPLEPERF_TRACING_DATA => "SIMPLEPERF_TRACING_DATA",
            SIMPLEPERF_DEBUG => "SIMPLEPERF_DEBUG",
            _ => "UNKNOWN",
        }
    }

    /// Whether this is a sample or a sideband record of a known type. Only those have a
    /// [`crate::SampleId`].
    #[inline]
    pub fn has_origin(kind: u32) -> bool {
        (MMAP..=CALLCHAIN_DEFERRED).contains(&kind)
    }
}

/// The bits of a header's `misc`, which the kernel names `PERF_RECORD_MISC_*`.
///
/// Their meaning depends on the record's type.
pub mod misc {
    pub const CPUMODE_MASK: u16 = 7;
    pub const PROC_MAP_PARSE_TIMEOUT: u16 = 1 << 12;
    pub const MMAP_DATA: u16 = 1 << 13;
    pub const COMM_EXEC: u16 = 1 << 13;
    pub const FORK_EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    pub const EXACT_IP: u16 = 1 << 14;
    pub const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
    pub const LOST_SAMPLES_BPF: u16 = 1 << 15;
}

/// The bits of [`crate::Aux::flags`], which the kernel names `PERF_AUX_FLAG_*`.
pub mod aux_flag {
    /// The buffer was full, so trace was lost after this range.
    pub const TRUNCATED: u64 = 1 << 0;
    /// The range is a snapshot of a buffer that overwrites its oldest trace.
    pub const OVERWRITE: u64 = 1 << 1;
    /// The range has gaps.
    pub const PARTIAL: u64 = 1 << 2;
    /// A sample collided with another.
    pub const COLLISION: u64 = 1 << 3;
    /// The range is CoreSight trace without formatter frames.
    pub const CORESIGHT_RAW: u64 = 0x100;
}

/// The privilege level that a record belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum CpuMode {
    #[default]
    Unknown,
    Kernel,
    User,
    Hypervisor,
    GuestKernel,
    GuestUser,
}

impl CpuMode {
    /// Reads the level from a header's `misc`.
    pub fn from_misc(misc: u16) -> Self {
        match misc & misc::CPUMODE_MASK {
            1 => Self::Kernel,
            2 => Self::User,
            3 => Self::Hypervisor,
            4 => Self::GuestKernel,
            5 => Self::GuestUser,
            _ => Self::Unknown,
        }
    }

    /// Whether the level is inside a virtual machine.
    pub fn is_guest(self) -> bool {
        matches!(self, Self::GuestKernel | Self::GuestUser)
    }
}
