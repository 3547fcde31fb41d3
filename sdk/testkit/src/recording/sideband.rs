//! Records that say which code ran where: threads, mappings, switches and clocks.

use super::{CpuMode, Fields, Recording, attr_flags};

const MISC_COMM_EXEC: u16 = 1 << 13;
const MISC_SWITCH_OUT: u16 = 1 << 13;
const MISC_MMAP_DATA: u16 = 1 << 13;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
const PROT_READ_EXEC: u32 = 5;
const PROT_READ_WRITE: u32 = 3;
const MAP_PRIVATE: u32 = 2;

/// A range of memory and the file behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// The file's name, or one such as `[vdso]` or `//anon`.
    pub path: String,
    /// The first address.
    pub start: u64,
    /// The length in bytes.
    pub length: u64,
    /// The file offset of `start`. For a kernel, the address of the symbol that `path` ends in.
    pub offset: u64,
    /// Whose memory it is.
    pub mode: CpuMode,
    /// Whether it holds code.
    pub executable: bool,
    /// Up to 20 bytes, which an MMAP2 record carries in place of the device and inode.
    pub build_id: Option<Vec<u8>>,
}

impl Mapping {
    /// Code in user space.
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

    /// The host's kernel, whose symbol `_text` is at `start`.
    pub fn kernel(start: u64, length: u64) -> Mapping {
        Mapping::user("[kernel.kallsyms]_text", start, length, start).mode(CpuMode::Kernel)
    }

    /// A guest's kernel. The cursor's process is the guest's machine.
    pub fn guest_kernel(start: u64, length: u64) -> Mapping {
        Mapping::user("[guest.kernel.kallsyms]_text", start, length, start)
            .mode(CpuMode::GuestKernel)
    }

    /// Sets whose memory it is: [`CpuMode::Kernel`] for a module, say.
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
    /// `time_shift`.
    pub shift: u64,
    /// `time_mult`.
    pub multiplier: u64,
    /// `time_zero`.
    pub zero: u64,
}

impl Clock {
    /// A tick is a nanosecond.
    pub const IDENTITY: Clock = Clock {
        shift: 0,
        multiplier: 1,
        zero: 0,
    };

    /// Converts ticks.
    pub fn nanoseconds(self, ticks: u64) -> u64 {
        self.zero
            .wrapping_add(((u128::from(ticks) * u128::from(self.multiplier)) >> self.shift) as u64)
    }
}

impl Recording {
    /// COMM: the thread takes a name.
    pub fn comm(&mut self, name: &str) -> &mut Self {
        self.kernel_record(3, 0, self.pid_and_tid().text(name))
    }

    /// COMM with the exec flag: the process starts a new program.
    pub fn exec(&mut self, name: &str) -> &mut Self {
        self.kernel_record(3, MISC_COMM_EXEC, self.pid_and_tid().text(name))
    }

    /// MMAP, the older record, which perf uses for kernels and modules.
    pub fn mmap(&mut self, mapping: &Mapping) -> &mut Self {
        self.kernel_record(
            1,
            mapping.misc(),
            self.mapped_range(mapping).text(&mapping.path),
        )
    }

    /// MMAP2.
    pub fn mmap2(&mut self, mapping: &Mapping) -> &mut Self {
        let (misc, identity) = match &mapping.build_id {
            Some(id) => (
                MISC_MMAP_BUILD_ID,
                Fields::new().u8(id.len() as u8).resize(4).bytes(id),
            ),
            None => (0, Fields::new()),
        };
        let protection = if mapping.executable {
            PROT_READ_EXEC
        } else {
            PROT_READ_WRITE
        };
        let body = self
            .mapped_range(mapping)
            .append(identity.resize(24))
            .u32(protection)
            .u32(MAP_PRIVATE);
        self.kernel_record(10, mapping.misc() | misc, body.text(&mapping.path))
    }

    fn mapped_range(&self, mapping: &Mapping) -> Fields {
        let owner = match mapping.mode {
            CpuMode::Kernel => Fields::new().u32(u32::MAX).u32(0),
            _ => self.pid_and_tid(),
        };
        owner.words(&[mapping.start, mapping.length, mapping.offset])
    }

    /// FORK: the cursor's thread makes a thread, or a process if `pid` is not its own. The cursor stays.
    pub fn fork(&mut self, pid: u32, tid: u32) -> &mut Self {
        let parent = self.cursor;
        self.kernel_record(
            7,
            0,
            Fields::new()
                .u32(pid)
                .u32(parent.pid)
                .u32(tid)
                .u32(parent.tid)
                .u64(parent.time),
        )
    }

    /// EXIT of the cursor's thread, whose parent is given as process 1.
    pub fn exit(&mut self) -> &mut Self {
        let thread = self.cursor;
        self.kernel_record(
            4,
            0,
            Fields::new()
                .u32(thread.pid)
                .u32(1)
                .u32(thread.tid)
                .u32(1)
                .u64(thread.time),
        )
    }

    /// SWITCH: the cursor's thread gets the CPU.
    pub fn switch_in(&mut self) -> &mut Self {
        self.tracks(attr_flags::CONTEXT_SWITCH)
            .kernel_record(14, 0, Fields::new())
    }

    /// SWITCH: the cursor's thread loses the CPU.
    pub fn switch_out(&mut self) -> &mut Self {
        self.tracks(attr_flags::CONTEXT_SWITCH)
            .kernel_record(14, MISC_SWITCH_OUT, Fields::new())
    }

    /// One SWITCH_CPU_WIDE: the cursor's thread gives the CPU to (`out`), or takes it from, the other thread.
    pub fn switch_cpu_wide(&mut self, out: bool, other_pid: u32, other_tid: u32) -> &mut Self {
        let misc = if out { MISC_SWITCH_OUT } else { 0 };
        self.tracks(attr_flags::CONTEXT_SWITCH).kernel_record(
            15,
            misc,
            Fields::new().u32(other_pid).u32(other_tid),
        )
    }

    /// Both SWITCH_CPU_WIDE records of a switch to another thread. The cursor follows.
    pub fn switch_to(&mut self, pid: u32, tid: u32) -> &mut Self {
        let previous = self.cursor;
        self.switch_cpu_wide(true, pid, tid)
            .thread(pid, tid)
            .switch_cpu_wide(false, previous.pid, previous.tid)
    }

    /// KSYMBOL: kernel code appears outside any image. `kind` is 1 for BPF and 2 for out-of-line code.
    pub fn ksymbol(&mut self, name: &str, address: u64, length: u32, kind: u16) -> &mut Self {
        self.ksymbol_with(name, address, length, kind, 0)
    }

    /// KSYMBOL: such code goes away.
    pub fn ksymbol_unregister(
        &mut self,
        name: &str,
        address: u64,
        length: u32,
        kind: u16,
    ) -> &mut Self {
        self.ksymbol_with(name, address, length, kind, 1)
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
        self.tracks(attr_flags::KSYMBOL).kernel_record(17, 0, body)
    }

    /// TEXT_POKE: the kernel patches its own code.
    pub fn text_poke(&mut self, address: u64, old: &[u8], new: &[u8]) -> &mut Self {
        let body = Fields::new()
            .u64(address)
            .u16(old.len() as u16)
            .u16(new.len() as u16)
            .bytes(old)
            .bytes(new);
        self.tracks(attr_flags::TEXT_POKE)
            .kernel_record(20, CpuMode::Kernel as u16, body)
    }

    /// LOST: the kernel dropped records.
    pub fn lost(&mut self, records: u64) -> &mut Self {
        let id = self.sample_id(super::EventId::TRACKING);
        self.kernel_record(2, 0, Fields::new().words(&[id, records]))
    }

    /// TIME_CONV. perf's CoreSight decoder uses it only if it comes before [`trace`](Self::trace).
    pub fn time_conv(&mut self, clock: Clock) -> &mut Self {
        let has_time_zero = 1;
        let body = Fields::new()
            .words(&[clock.shift, clock.multiplier, clock.zero, 0, 0])
            .u8(has_time_zero);
        self.user_record(79, 0, body.align(8))
    }

    /// Adds [`attr_flags`] to the tracking event. The methods above add those that their records need.
    pub fn tracks(&mut self, flags: u64) -> &mut Self {
        self.tracking = self.tracking.clone().flags(flags);
        self
    }
}
