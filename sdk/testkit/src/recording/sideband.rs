//! Sideband records, which say which code ran where: threads, mappings, context switches and
//! clocks.

use super::record::record_type;
use super::{CpuMode, EventId, Fields, Recording, attr_flags};

const MISC_COMM_EXEC: u16 = 1 << 13;
const MISC_SWITCH_OUT: u16 = 1 << 13;
const MISC_MMAP_DATA: u16 = 1 << 13;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
const PROT_READ_EXEC: u32 = 5;
const PROT_READ_WRITE: u32 = 3;
const MAP_PRIVATE: u32 = 2;
const KSYMBOL_UNREGISTER: u16 = 1;
/// The size of the part of MMAP2 that holds either a build id, or the device and inode.
const FILE_IDENTITY_BYTES: usize = 24;

/// A range of memory and the file behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// The file's name, or a special name such as `[vdso]` or `//anon`.
    pub path: String,
    /// The first address.
    pub start: u64,
    /// The length in bytes.
    pub length: u64,
    /// The file offset of `start`. For a kernel, it is instead the address of the symbol that
    /// `path` ends in, such as `_text`.
    pub offset: u64,
    /// The privilege level and the machine that the memory belongs to.
    pub mode: CpuMode,
    /// Whether it holds code.
    pub executable: bool,
    /// The file's build id, of up to 20 bytes. An MMAP2 record carries it in place of the device
    /// and inode.
    pub build_id: Option<Vec<u8>>,
}

impl Mapping {
    /// Makes a mapping of code in user space.
    pub fn user(path: &str, start: u64, length: u64, offset: u64) -> Mapping {
        Mapping {
            path: path.into(),
            start,
            length,
            offset,
            mode: CpuMode::User,
            executable: true,
            build_id: None,
        }
    }

    /// Makes the mapping of the host's kernel, whose symbol `_text` is at `start`.
    pub fn kernel(start: u64, length: u64) -> Mapping {
        Mapping::user("[kernel.kallsyms]_text", start, length, start).mode(CpuMode::Kernel)
    }

    /// Makes the mapping of a guest's kernel. When it is added, the cursor's process id identifies
    /// the guest.
    pub fn guest_kernel(start: u64, length: u64) -> Mapping {
        Mapping::user("[guest.kernel.kallsyms]_text", start, length, start)
            .mode(CpuMode::GuestKernel)
    }

    /// Sets what the memory belongs to, such as [`CpuMode::Kernel`] for a module.
    pub fn mode(self, mode: CpuMode) -> Mapping {
        Mapping { mode, ..self }
    }

    /// Makes it a mapping of data.
    pub fn data(self) -> Mapping {
        Mapping {
            executable: false,
            ..self
        }
    }

    /// Puts a build id in the record, as `perf record --buildid-mmap` does.
    pub fn build_id(self, id: &[u8]) -> Mapping {
        Mapping {
            build_id: Some(id.into()),
            ..self
        }
    }

    fn misc(&self) -> u16 {
        self.mode as u16 | if self.executable { 0 } else { MISC_MMAP_DATA }
    }
}

/// How the trace's ticks become perf's nanoseconds: `zero + (ticks * multiplier >> shift)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// The number of bits to shift the product right by (`time_shift`).
    pub shift: u64,
    /// The nanoseconds in 2^`shift` ticks (`time_mult`).
    pub multiplier: u64,
    /// The time of tick 0, in nanoseconds (`time_zero`).
    pub zero: u64,
}

impl Clock {
    /// The clock whose ticks are nanoseconds.
    pub const IDENTITY: Clock = Clock {
        shift: 0,
        multiplier: 1,
        zero: 0,
    };

    /// Converts a time in ticks to nanoseconds.
    pub fn nanoseconds(self, ticks: u64) -> u64 {
        let scaled = (u128::from(ticks) * u128::from(self.multiplier)) >> self.shift;
        self.zero.wrapping_add(scaled as u64)
    }
}

impl Recording {
    /// Adds COMM: the cursor's thread takes a name.
    pub fn comm(&mut self, name: &str) -> &mut Self {
        self.kernel_record(record_type::COMM, 0, self.pid_and_tid().text(name))
    }

    /// Adds COMM with the exec flag: the cursor's process starts a new program.
    pub fn exec(&mut self, name: &str) -> &mut Self {
        self.kernel_record(
            record_type::COMM,
            MISC_COMM_EXEC,
            self.pid_and_tid().text(name),
        )
    }

    /// Adds MMAP, the older record of a mapping, which perf uses for kernels and modules.
    pub fn mmap(&mut self, mapping: &Mapping) -> &mut Self {
        self.kernel_record(
            record_type::MMAP,
            mapping.misc(),
            self.mapped_range(mapping).text(&mapping.path),
        )
    }

    /// Adds MMAP2, the usual record of a mapping in the cursor's process.
    pub fn mmap2(&mut self, mapping: &Mapping) -> &mut Self {
        let mut misc = mapping.misc();
        let mut identity = Fields::new();
        if let Some(id) = &mapping.build_id {
            misc |= MISC_MMAP_BUILD_ID;
            identity = identity.u8(id.len() as u8).resize(4).bytes(id);
        }
        let protection = if mapping.executable {
            PROT_READ_EXEC
        } else {
            PROT_READ_WRITE
        };
        let body = self
            .mapped_range(mapping)
            .append(identity.resize(FILE_IDENTITY_BYTES))
            .u32(protection)
            .u32(MAP_PRIVATE);
        self.kernel_record(record_type::MMAP2, misc, body.text(&mapping.path))
    }

    /// Returns the fields that MMAP and MMAP2 both start with.
    fn mapped_range(&self, mapping: &Mapping) -> Fields {
        let owner = match mapping.mode {
            // The kernel's mappings belong to process -1.
            CpuMode::Kernel => Fields::new().u32(u32::MAX).u32(0),
            _ => self.pid_and_tid(),
        };
        owner.words(&[mapping.start, mapping.length, mapping.offset])
    }

    /// Adds FORK: the cursor's thread creates a thread, or a process if `pid` is not its own. The
    /// cursor does not move.
    pub fn fork(&mut self, pid: u32, tid: u32) -> &mut Self {
        let parent = self.cursor;
        let body = Fields::new()
            .u32(pid)
            .u32(parent.pid)
            .u32(tid)
            .u32(parent.tid)
            .u64(parent.time);
        self.kernel_record(record_type::FORK, 0, body)
    }

    /// Adds EXIT for the cursor's thread. Its parent is given as process 1.
    pub fn exit(&mut self) -> &mut Self {
        let thread = self.cursor;
        let parent = 1;
        let body = Fields::new()
            .u32(thread.pid)
            .u32(parent)
            .u32(thread.tid)
            .u32(parent)
            .u64(thread.time);
        self.kernel_record(record_type::EXIT, 0, body)
    }

    /// Adds SWITCH: the cursor's thread gets the CPU.
    pub fn switch_in(&mut self) -> &mut Self {
        self.tracks(attr_flags::CONTEXT_SWITCH)
            .kernel_record(record_type::SWITCH, 0, Fields::new())
    }

    /// Adds SWITCH: the cursor's thread loses the CPU.
    pub fn switch_out(&mut self) -> &mut Self {
        self.tracks(attr_flags::CONTEXT_SWITCH).kernel_record(
            record_type::SWITCH,
            MISC_SWITCH_OUT,
            Fields::new(),
        )
    }

    /// Adds one SWITCH_CPU_WIDE record. If `out`, the cursor's thread gives the CPU to the other
    /// thread. Otherwise it takes the CPU from that thread.
    pub fn switch_cpu_wide(&mut self, out: bool, other_pid: u32, other_tid: u32) -> &mut Self {
        let misc = if out { MISC_SWITCH_OUT } else { 0 };
        self.tracks(attr_flags::CONTEXT_SWITCH).kernel_record(
            record_type::SWITCH_CPU_WIDE,
            misc,
            Fields::new().u32(other_pid).u32(other_tid),
        )
    }

    /// Adds both SWITCH_CPU_WIDE records of a switch to another thread, and moves the cursor to
    /// that thread.
    pub fn switch_to(&mut self, pid: u32, tid: u32) -> &mut Self {
        let previous = self.cursor;
        self.switch_cpu_wide(true, pid, tid)
            .thread(pid, tid)
            .switch_cpu_wide(false, previous.pid, previous.tid)
    }

    /// Adds KSYMBOL: kernel code appears outside any image. `kind` is 1 for BPF, and 2 for
    /// out-of-line code.
    pub fn ksymbol(&mut self, name: &str, address: u64, length: u32, kind: u16) -> &mut Self {
        self.ksymbol_with(name, address, length, kind, 0)
    }

    /// Adds KSYMBOL with the unregister flag: code from [`ksymbol`](Self::ksymbol) goes away.
    pub fn ksymbol_unregister(
        &mut self,
        name: &str,
        address: u64,
        length: u32,
        kind: u16,
    ) -> &mut Self {
        self.ksymbol_with(name, address, length, kind, KSYMBOL_UNREGISTER)
    }

    fn ksymbol_with(
        &mut self,
        name: &str,
        address: u64,
        length: u32,
        kind: u16,
        flags: u16,
    ) -> &mut Self {
        let body = Fields::new()
            .u64(address)
            .u32(length)
            .u16(kind)
            .u16(flags)
            .text(name);
        self.tracks(attr_flags::KSYMBOL)
            .kernel_record(record_type::KSYMBOL, 0, body)
    }

    /// Adds TEXT_POKE: the kernel patches its own code.
    pub fn text_poke(&mut self, address: u64, old: &[u8], new: &[u8]) -> &mut Self {
        let body = Fields::new()
            .u64(address)
            .u16(old.len() as u16)
            .u16(new.len() as u16)
            .bytes(old)
            .bytes(new);
        self.tracks(attr_flags::TEXT_POKE).kernel_record(
            record_type::TEXT_POKE,
            CpuMode::Kernel as u16,
            body,
        )
    }

    /// Adds LOST: the kernel dropped this many records.
    pub fn lost(&mut self, records: u64) -> &mut Self {
        let id = self.sample_id(EventId::TRACKING);
        self.kernel_record(record_type::LOST, 0, Fields::new().words(&[id, records]))
    }

    /// Adds TIME_CONV, which converts the trace's ticks to nanoseconds. perf's CoreSight decoder
    /// uses it only if it comes before [`trace`](Self::trace).
    pub fn time_conv(&mut self, clock: Clock) -> &mut Self {
        let has_time_zero = 1;
        let body = Fields::new()
            .words(&[clock.shift, clock.multiplier, clock.zero, 0, 0])
            .u8(has_time_zero);
        self.user_record(record_type::TIME_CONV, 0, body.align(8))
    }

    /// Adds [`attr_flags`] to the dummy event that carries the sideband records. Methods such as
    /// [`switch_in`](Self::switch_in) already add the flags that their records need.
    pub fn tracks(&mut self, flags: u64) -> &mut Self {
        self.tracking = self.tracking.clone().flags(flags);
        self
    }
}
