//! One record of a perf.data file, and the values in its header.

use super::Fields;

/// The size of `perf_event_header`.
const RECORD_HEADER_BYTES: usize = 8;

/// The types of record: `PERF_RECORD_*`. Those below 64 are the kernel's, and the rest are perf's.
pub(super) mod record_type {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const AUX: u32 = 11;
    pub const ITRACE_START: u32 = 12;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const KSYMBOL: u32 = 17;
    pub const TEXT_POKE: u32 = 20;
    pub const AUX_OUTPUT_HW_ID: u32 = 21;
    pub const HEADER_ATTR: u32 = 64;
    pub const HEADER_TRACING_DATA: u32 = 66;
    pub const HEADER_BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const ID_INDEX: u32 = 69;
    pub const AUXTRACE_INFO: u32 = 70;
    pub const AUXTRACE: u32 = 71;
    pub const AUXTRACE_ERROR: u32 = 72;
    pub const TIME_CONV: u32 = 79;
    pub const HEADER_FEATURE: u32 = 80;
}

/// The bits of a record's `misc` field that hold its [`CpuMode`].
pub(super) const CPU_MODE_MASK: u16 = 7;

/// The privilege level and machine that a record is about: the low bits of its `misc` field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CpuMode {
    /// The host's kernel.
    Kernel = 1,
    /// The host's user space.
    #[default]
    User = 2,
    /// A hypervisor below the kernel.
    Hypervisor = 3,
    /// A guest's kernel.
    GuestKernel = 4,
    /// A guest's user space.
    GuestUser = 5,
}

/// A record whose byte order is still open.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub kind: u32,
    pub misc: u16,
    pub body: Fields,
    /// Bytes that follow the record and that its size does not count.
    pub payload: Vec<u8>,
}

impl Record {
    pub fn new(kind: u32, misc: u16, body: Fields) -> Record {
        Record {
            kind,
            misc,
            body,
            payload: Vec::new(),
        }
    }

    /// Returns the size that the header gives: its own and the body's.
    pub fn size(&self) -> usize {
        RECORD_HEADER_BYTES + self.body.len()
    }

    /// Returns the header followed by the body.
    pub fn with_header(&self) -> Fields {
        let size = u16::try_from(self.size()).expect("a record holds less than 64 KiB");
        Fields::new()
            .u32(self.kind)
            .u16(self.misc)
            .u16(size)
            .append(self.body.clone())
    }

    pub fn write(&self, out: &mut Vec<u8>, big_endian: bool) {
        out.extend_from_slice(self.with_header().to_bytes(big_endian));
        out.extend_from_slice(&self.payload);
    }
}
