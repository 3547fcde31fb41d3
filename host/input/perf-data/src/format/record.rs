//! The records of the data section. Names and paths are bytes, without their final zero.

use super::attr::Attr;
use super::cursor::Words;
use super::features::BuildId;
use super::kind::CpuMode;
use super::sample::{ReadValues, Sample};

/// A parsed record. The kernel writes the variants up to `TextPoke`, and the recorder the others.
// Samples are the most common records, and a box would cost an allocation for each.
#[expect(clippy::large_enum_variant)]
#[derive(Clone, Debug, PartialEq)]
pub enum Record<'a> {
    /// An MMAP or an MMAP2: a process has mapped a file.
    Mmap(Mmap<'a>),
    /// A thread has got a new name.
    Comm(Comm<'a>),
    /// A thread or a process has started.
    Fork(Task),
    /// A thread has ended.
    Exit(Task),
    /// A SWITCH or a SWITCH_CPU_WIDE: a context switch.
    Switch(Switch),
    /// An event has fired.
    Sample(Sample<'a>),
    /// A full ring buffer has lost `lost` records of the event with this `id`.
    Lost { id: u64, lost: u64 },
    /// The hardware or a filter has dropped `lost` samples.
    LostSamples { lost: u64 },
    /// The kernel has paused an event that fired too often.
    Throttle(Throttle),
    /// The kernel has resumed such an event.
    Unthrottle(Throttle),
    /// The values of a thread's counters.
    Read {
        pid: i32,
        tid: i32,
        values: ReadValues,
    },
    /// The kernel has written trace.
    Aux(Aux),
    /// Tracing has started, while this thread ran.
    ItraceStart { pid: i32, tid: i32 },
    /// The number by which the trace refers to the record's event or CPU.
    AuxOutputHwId { hw_id: u64 },
    /// A thread has entered namespaces.
    Namespaces(Namespaces<'a>),
    /// The kernel has added or removed generated code.
    Ksymbol(Ksymbol<'a>),
    /// A BPF program has been loaded or unloaded.
    BpfEvent(BpfEvent),
    /// The path of the cgroup with this `id`.
    Cgroup { id: u64, path: &'a [u8] },
    /// The user's part of the call chains of earlier samples: see [`crate::PerfData::callchain`].
    CallchainDeferred { cookie: u64, chain: Words<'a> },
    /// The kernel has patched its own code.
    TextPoke(TextPoke<'a>),

    /// An event of a recording in pipe mode, which has no table of them.
    HeaderAttr(Box<Attr>),
    /// The tracing data of a pipe. It follows the record: see [`crate::Features::tracing_data`].
    HeaderTracingData { size: u32 },
    /// A build id of a pipe.
    HeaderBuildId(BuildId),
    /// A feature section of a pipe.
    HeaderFeature { feature: u64, data: &'a [u8] },
    /// A further fact about the event with this `id`.
    EventUpdate { id: u64, update: EventUpdate<'a> },
    /// The recorder has read each ring buffer once more.
    FinishedRound,
    /// The recorder has described what existed before it started.
    FinishedInit,
    /// The CPU and the thread that each event id was opened on.
    IdIndex(Vec<IdEntry>),
    /// The settings of the trace hardware.
    AuxtraceInfo(AuxtraceInfo),
    /// A piece of trace, which follows the record: see [`crate::PerfData::aux_buffers`].
    Auxtrace(Auxtrace),
    /// A decoder's error, which `perf inject` has kept.
    AuxtraceError(AuxtraceError<'a>),
    /// The id and the name of each recorded thread.
    ThreadMap(Vec<(i32, &'a [u8])>),
    /// The recorded CPUs.
    CpuMap(CpuMap),
    /// How the hardware's clock relates to the recording's.
    TimeConv(TimeConv),
    /// A piece of a zstd stream. The records inside follow this one in the index.
    Compressed(&'a [u8]),
    /// The variables that a BPF program declares about itself, such as its version.
    BpfMetadata(BpfMetadata<'a>),
    /// Any other record, with what follows its header.
    Unknown { kind: u32, body: &'a [u8] },
}

/// A mapping of a file, or of anonymous memory, into a process or the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mmap<'a> {
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The address at which the mapping starts.
    pub addr: u64,
    /// The length in bytes.
    pub len: u64,
    /// The offset in the file, in bytes, that `addr` stands for.
    pub pgoff: u64,
    /// The file's path, or a name such as `[vdso]`.
    pub path: &'a [u8],
    /// Whether the mapping belongs to the kernel or a process, and to the host or a guest.
    pub cpumode: CpuMode,
    /// Whether it holds code, by the protection of an MMAP2 or the header of an MMAP.
    pub executable: bool,
    /// The `PROT_*` bits of `mmap`, or 0 in an MMAP record.
    pub prot: u32,
    /// The `MAP_*` bits of `mmap`, or 0 in an MMAP record.
    pub flags: u32,
    /// The inode or the build id of the file.
    pub file: FileIdentity<'a>,
}

/// How a mapping identifies its file, apart from the path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileIdentity<'a> {
    /// The record is an MMAP, which has only the path.
    #[default]
    None,
    /// The device and the inode.
    Inode {
        major: u32,
        minor: u32,
        inode: u64,
        generation: u64,
    },
    /// The build id, which is empty if the kernel could not read it.
    BuildId(&'a [u8]),
}

impl<'a> Mmap<'a> {
    /// Returns the file's build id, if the record has one.
    pub fn build_id(&self) -> Option<&'a [u8]> {
        match self.file {
            FileIdentity::BuildId(id) if !id.is_empty() => Some(id),
            _ => None,
        }
    }
}

/// A thread's new name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Comm<'a> {
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The name, which perf calls the comm.
    pub name: &'a [u8],
    /// Whether the cause is an `exec`, and not the thread renaming itself.
    pub exec: bool,
}

/// The thread that a FORK or an EXIT is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// The process.
    pub pid: i32,
    /// The parent process.
    pub ppid: i32,
    /// The thread.
    pub tid: i32,
    /// The parent thread.
    pub ptid: i32,
    /// The time in nanoseconds, on the recording's clock.
    pub time: u64,
    /// Whether perf made up this FORK for a thread that already ran, which inherits no maps.
    pub synthesized: bool,
}

/// A context switch of the thread in the record's [`crate::SampleId`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switch {
    /// Whether the thread leaves its CPU. Otherwise it gets the CPU.
    pub out: bool,
    /// Whether the thread leaves although it could still run.
    pub preempt: bool,
    /// The pid and tid of the next thread if `out`, and else of the previous one. Only a
    /// SWITCH_CPU_WIDE has them.
    pub other: Option<(i32, i32)>,
}

/// The event that a THROTTLE or an UNTHROTTLE is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Throttle {
    /// The time in nanoseconds, on the recording's clock.
    pub time: u64,
    /// See [`crate::SampleId::id`].
    pub id: u64,
    /// See [`crate::SampleId::stream_id`].
    pub stream_id: u64,
}

/// A range of trace that the kernel has written to an AUX area, which is a ring buffer for trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Aux {
    /// The number of bytes that were written to the area before this range.
    pub offset: u64,
    /// The length in bytes.
    pub size: u64,
    /// The bits of [`crate::aux_flag`].
    pub flags: u64,
}

/// The namespaces of a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Namespaces<'a> {
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// A device and an inode for each namespace.
    pub links: Words<'a>,
}

/// A symbol for code that the kernel has generated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ksymbol<'a> {
    /// The address at which the code starts.
    pub addr: u64,
    /// The length in bytes.
    pub len: u32,
    /// This is 1 for a BPF program, and 2 for out-of-line code such as a trampoline.
    pub kind: u16,
    /// See [`Ksymbol::unregisters`].
    pub flags: u16,
    /// The symbol's name.
    pub name: &'a [u8],
}

impl Ksymbol<'_> {
    /// Whether the code is being removed, and not added.
    pub fn unregisters(&self) -> bool {
        const UNREGISTER: u16 = 1;
        self.flags & UNREGISTER != 0
    }
}

/// The loading or unloading of a BPF program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BpfEvent {
    /// This is 1 when the program is loaded, and 2 when it is unloaded.
    pub kind: u16,
    /// Flags, which perf only prints.
    pub flags: u16,
    /// The kernel's number for the program.
    pub id: u32,
    /// A hash of the program's instructions.
    pub tag: [u8; 8],
}

/// What a BPF program declares about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BpfMetadata<'a> {
    /// The program's symbol.
    pub program: &'a [u8],
    /// The name and the value of each variable.
    pub entries: Vec<(&'a [u8], &'a [u8])>,
}

/// A patch that the kernel has made to its own code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextPoke<'a> {
    /// The address of the first byte.
    pub addr: u64,
    /// The bytes before the patch.
    pub old: &'a [u8],
    /// The bytes after the patch.
    pub new: &'a [u8],
}

/// A fact about an event that its attribute has no room for.
#[derive(Clone, Debug, PartialEq)]
pub enum EventUpdate<'a> {
    /// The unit of its counts.
    Unit(&'a [u8]),
    /// The factor that converts a count to that unit.
    Scale(f64),
    /// Its name.
    Name(&'a [u8]),
    /// The CPUs that it is limited to.
    Cpus(CpuMap),
    /// A fact of another type, with the number of that type.
    Unknown(u64),
}

/// A set of CPUs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuMap {
    /// Whether the map holds -1, for events that follow a thread to any CPU.
    pub any: bool,
    /// The first and the last of each run of CPUs.
    pub ranges: Vec<(u32, u32)>,
}

/// The CPU and the thread that an event id was opened on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdEntry {
    /// One of an event's [`Attr::ids`].
    pub id: u64,
    /// The number of the ring buffer, which AUXTRACE records carry too.
    pub idx: u32,
    /// The CPU, or `None` for any.
    pub cpu: Option<u32>,
    /// The thread, or `None` for any.
    pub tid: Option<i32>,
    /// The guest's process on the host, if the event is a guest's.
    pub machine_pid: Option<i32>,
    /// The guest's CPU, if the event is a guest's.
    pub vcpu: Option<u32>,
}

/// The kind of trace that a recording holds, and the settings that its decoder needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuxtraceInfo {
    /// This is 1 for Intel PT, 2 for Intel BTS, 3 for CoreSight and 4 for Arm SPE.
    pub kind: u32,
    /// The settings, as numbers whose meaning only the decoder knows.
    pub words: Vec<u64>,
    /// The same words as recorded, because some of them hold text.
    pub bytes: Vec<u8>,
}

/// The description of the piece of trace that follows an AUXTRACE record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Auxtrace {
    /// The length of the trace in bytes.
    pub size: u64,
    /// See [`crate::AuxBuffer::offset`].
    pub offset: u64,
    /// See [`crate::AuxBuffer::reference`].
    pub reference: u64,
    /// The number of the AUX area.
    pub idx: u32,
    /// The thread, if the area belongs to one.
    pub tid: Option<i32>,
    /// The CPU, if the area belongs to one.
    pub cpu: Option<u32>,
}

/// An error in decoding a trace. An unknown number is -1, and an unknown time is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AuxtraceError<'a> {
    /// This is 1 for an error in an instruction trace.
    pub kind: u32,
    /// The decoder's number for the error.
    pub code: u32,
    /// The number of the CPU.
    pub cpu: i32,
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The address that decoding had reached.
    pub ip: u64,
    /// The time in nanoseconds, on the recording's clock.
    pub time: u64,
    /// The text for the user.
    pub message: &'a [u8],
    /// The guest's process on the host, or 0 for the host itself.
    pub machine_pid: i32,
    /// The guest's CPU.
    pub vcpu: i32,
}

impl AuxtraceError<'_> {
    /// The size of the message's field in the record.
    pub(crate) const MESSAGE_SIZE: usize = 64;
}

/// The parameters that convert the hardware's counter to the recording's clock.
///
/// The time is `time_zero + (counter * time_mult >> time_shift)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeConv {
    /// The number of fraction bits in `time_mult`.
    pub time_shift: u64,
    /// The nanoseconds in one tick of the counter, as a fixed-point number.
    pub time_mult: u64,
    /// The time at which the counter was 0.
    pub time_zero: u64,
    /// A recent value of the counter, from which a short counter is extended.
    pub time_cycles: u64,
    /// The bits that a short counter has.
    pub time_mask: u64,
    /// Whether `time_zero` is valid. Older perfs write a short record without this field, but only
    /// if it is true.
    pub cap_user_time_zero: bool,
    /// Whether the counter has fewer than 64 bits.
    pub cap_user_time_short: bool,
}
