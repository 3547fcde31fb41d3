//! The records of the data section. Names and paths are bytes, without their final zero.

use super::attr::Attr;
use super::cursor::Words;
use super::features::BuildId;
use super::kind::CpuMode;
use super::sample::{ReadValues, Sample};

// Samples are the most common records, and a box would cost an allocation for each.
#[expect(clippy::large_enum_variant)]
#[derive(Clone, Debug, PartialEq)]
pub enum Record<'a> {
    /// MMAP and MMAP2.
    Mmap(Mmap<'a>),
    Comm(Comm<'a>),
    Fork(Task),
    Exit(Task),
    /// SWITCH and SWITCH_CPU_WIDE.
    Switch(Switch),
    Sample(Sample<'a>),
    Lost {
        id: u64,
        lost: u64,
    },
    LostSamples {
        lost: u64,
    },
    Throttle(Throttle),
    Unthrottle(Throttle),
    Read {
        pid: i32,
        tid: i32,
        values: ReadValues,
    },
    Aux(Aux),
    ItraceStart {
        pid: i32,
        tid: i32,
    },
    AuxOutputHwId {
        hw_id: u64,
    },
    Namespaces(Namespaces<'a>),
    Ksymbol(Ksymbol<'a>),
    BpfEvent(BpfEvent),
    Cgroup {
        id: u64,
        path: &'a [u8],
    },
    TextPoke(TextPoke<'a>),

    HeaderAttr(Box<Attr>),
    /// The data follows the record: see [`crate::Features::tracing_data`].
    HeaderTracingData {
        size: u32,
    },
    HeaderBuildId(BuildId),
    HeaderFeature {
        feature: u64,
        data: &'a [u8],
    },
    EventUpdate {
        id: u64,
        update: EventUpdate<'a>,
    },
    FinishedRound,
    FinishedInit,
    IdIndex(Vec<IdEntry>),
    AuxtraceInfo(AuxtraceInfo),
    /// The trace follows the record: see [`crate::PerfData::aux_buffers`].
    Auxtrace(Auxtrace),
    AuxtraceError(AuxtraceError<'a>),
    /// Each thread's id and name.
    ThreadMap(Vec<(i32, &'a [u8])>),
    CpuMap(CpuMap),
    TimeConv(TimeConv),
    /// The records inside follow this one in the index.
    Compressed(&'a [u8]),
    /// Any other record, with what follows its header.
    Unknown {
        kind: u32,
        body: &'a [u8],
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mmap<'a> {
    pub pid: i32,
    pub tid: i32,
    pub addr: u64,
    pub len: u64,
    pub pgoff: u64,
    pub path: &'a [u8],
    pub cpumode: CpuMode,
    /// From the protection of an MMAP2, or the header of an MMAP.
    pub executable: bool,
    /// Zero in an MMAP, as are `flags`.
    pub prot: u32,
    pub flags: u32,
    pub file: FileIdentity<'a>,
}

/// How a mapping identifies its file, beside the path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileIdentity<'a> {
    /// The record is an MMAP.
    #[default]
    None,
    Inode {
        major: u32,
        minor: u32,
        inode: u64,
        generation: u64,
    },
    BuildId(&'a [u8]),
}

impl<'a> Mmap<'a> {
    pub fn build_id(&self) -> Option<&'a [u8]> {
        match self.file {
            FileIdentity::BuildId(id) if !id.is_empty() => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Comm<'a> {
    pub pid: i32,
    pub tid: i32,
    pub name: &'a [u8],
    pub exec: bool,
}

/// A FORK or an EXIT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Task {
    pub pid: i32,
    pub ppid: i32,
    pub tid: i32,
    pub ptid: i32,
    pub time: u64,
    /// Set in the FORK that perf makes up for a thread that already ran, which inherits no maps.
    pub synthesized: bool,
}

/// The thread in the record's origin leaves its CPU, or gets it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switch {
    pub out: bool,
    pub preempt: bool,
    /// In a SWITCH_CPU_WIDE, the pid and tid of the next thread when `out`, else of the previous one.
    pub other: Option<(i32, i32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Throttle {
    pub time: u64,
    pub id: u64,
    pub stream_id: u64,
}

/// The kernel has written this range of an AUX area.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Aux {
    pub offset: u64,
    pub size: u64,
    /// See [`crate::aux_flag`].
    pub flags: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Namespaces<'a> {
    pub pid: i32,
    pub tid: i32,
    /// A device and an inode for each namespace.
    pub links: Words<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ksymbol<'a> {
    pub addr: u64,
    pub len: u32,
    /// 1 for a BPF program, 2 for out-of-line code such as a trampoline.
    pub kind: u16,
    pub flags: u16,
    pub name: &'a [u8],
}

impl Ksymbol<'_> {
    pub fn unregisters(&self) -> bool {
        self.flags & 1 != 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BpfEvent {
    /// 1 when a program is loaded, 2 when it is unloaded.
    pub kind: u16,
    pub flags: u16,
    pub id: u32,
    pub tag: [u8; 8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextPoke<'a> {
    pub addr: u64,
    pub old: &'a [u8],
    pub new: &'a [u8],
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventUpdate<'a> {
    Unit(&'a [u8]),
    Scale(f64),
    Name(&'a [u8]),
    Cpus(CpuMap),
    Unknown(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuMap {
    /// Whether the map holds -1, for events that follow a thread to any CPU.
    pub any: bool,
    /// The first and the last of each run of CPUs.
    pub ranges: Vec<(u32, u32)>,
}

/// What an event id was opened on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdEntry {
    pub id: u64,
    /// The number of the ring buffer, which AUXTRACE records carry too.
    pub idx: u32,
    pub cpu: Option<u32>,
    pub tid: Option<i32>,
    pub machine_pid: Option<i32>,
    pub vcpu: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuxtraceInfo {
    /// 1 for Intel PT, 2 for Intel BTS, 3 for CoreSight, 4 for Arm SPE.
    pub kind: u32,
    /// The decoder's private words, as numbers.
    pub words: Vec<u64>,
    /// The same as recorded, for the text that some of them hold.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Auxtrace {
    pub size: u64,
    pub offset: u64,
    pub reference: u64,
    pub idx: u32,
    pub tid: Option<i32>,
    pub cpu: Option<u32>,
}

/// Numbers that are not known are -1, and a time that is not known is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AuxtraceError<'a> {
    /// 1 for an instruction trace error.
    pub kind: u32,
    pub code: u32,
    pub cpu: i32,
    pub pid: i32,
    pub tid: i32,
    pub ip: u64,
    pub time: u64,
    pub message: &'a [u8],
    /// 0 for the host.
    pub machine_pid: i32,
    pub vcpu: i32,
}

impl AuxtraceError<'_> {
    /// The size of the message's field in the record.
    pub(crate) const MESSAGE_SIZE: usize = 64;
}

/// Converts the hardware's counter to the recording's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeConv {
    pub time_shift: u64,
    pub time_mult: u64,
    pub time_zero: u64,
    pub time_cycles: u64,
    pub time_mask: u64,
    /// Taken as set in the short record of older perfs, which wrote it only then.
    pub cap_user_time_zero: bool,
    pub cap_user_time_short: bool,
}
