//! Events, and their `perf_event_attr`.

use super::{Fields, Tracepoint};

/// Bits of `perf_event_attr`'s flags word, named as in `linux/perf_event.h`.
pub mod attr_flags {
    /// The threads and processes that a thread creates inherit the event.
    pub const INHERIT: u64 = 1 << 1;
    /// The event does not count or trace user space.
    pub const EXCLUDE_USER: u64 = 1 << 4;
    /// The event does not count or trace the kernel.
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    /// The event does not count or trace the hypervisor.
    pub const EXCLUDE_HV: u64 = 1 << 6;
    /// The kernel writes a record for each mapping of code.
    pub const MMAP: u64 = 1 << 8;
    /// The kernel writes COMM records, which name threads.
    pub const COMM: u64 = 1 << 9;
    /// The event's period is a frequency, in samples per second.
    pub const FREQ: u64 = 1 << 10;
    /// The kernel writes FORK and EXIT records.
    pub const TASK: u64 = 1 << 13;
    /// Records other than samples also end in a thread, time, CPU and sample id, as far as
    /// `sample_type` has those.
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    /// The event counts or traces only while a guest runs.
    pub const EXCLUDE_HOST: u64 = 1 << 19;
    /// The event does not count or trace while a guest runs.
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    /// The kernel writes MMAP2 records in place of MMAP.
    pub const MMAP2: u64 = 1 << 23;
    /// COMM records say whether an `exec` caused them.
    pub const COMM_EXEC: u64 = 1 << 24;
    /// The kernel writes SWITCH or SWITCH_CPU_WIDE records.
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    /// The kernel writes KSYMBOL records, for code such as BPF programs.
    pub const KSYMBOL: u64 = 1 << 29;
    /// The hardware writes the event's samples into the trace.
    pub const AUX_OUTPUT: u64 = 1 << 31;
    /// The kernel writes TEXT_POKE records when it patches its own code.
    pub const TEXT_POKE: u64 = 1 << 33;
    /// MMAP2 records carry a build id in place of the device and inode.
    pub const BUILD_ID: u64 = 1 << 34;
}

/// The `PERF_SAMPLE_*` bits whose fields a [`Sample`](super::Sample) can fill.
pub mod sample_type {
    /// A sample has the address of the sampled instruction.
    pub const IP: u64 = 1;
    /// A sample has its process id and thread id.
    pub const TID: u64 = 1 << 1;
    /// A sample has its time, in nanoseconds.
    pub const TIME: u64 = 1 << 2;
    /// A sample has a data address.
    pub const ADDR: u64 = 1 << 3;
    /// A sample has a call chain.
    pub const CALLCHAIN: u64 = 1 << 5;
    /// A sample has its CPU.
    pub const CPU: u64 = 1 << 7;
    /// A sample has the number of events that it stands for.
    pub const PERIOD: u64 = 1 << 8;
    /// A sample has raw data, such as a tracepoint's fields.
    pub const RAW: u64 = 1 << 10;
    /// A sample has the last branches that were taken before it.
    pub const BRANCH_STACK: u64 = 1 << 11;
    /// A sample starts with the id that says which event it belongs to.
    pub const IDENTIFIER: u64 = 1 << 16;
    /// A sample has the trace that led up to it.
    pub const AUX: u64 = 1 << 20;
}

const PERF_TYPE_HARDWARE: u32 = 0;
const PERF_TYPE_SOFTWARE: u32 = 1;
const PERF_TYPE_TRACEPOINT: u32 = 2;
const PERF_COUNT_HW_CPU_CYCLES: u64 = 0;
const PERF_COUNT_SW_DUMMY: u64 = 9;
const PERF_FORMAT_ID: u64 = 4;
const PERF_SAMPLE_BRANCH_ANY: u64 = 8;

/// The first bit of `precise_ip`, the only field of the flags word that has two bits.
const PRECISE_IP: u32 = 15;
/// The offset of `sample_regs_intr` in `perf_event_attr`.
const SAMPLE_REGS_INTR_OFFSET: usize = 96;
/// The offset of `aux_sample_size` in `perf_event_attr`.
const AUX_SAMPLE_SIZE_OFFSET: usize = 112;

/// The handle of an event in its recording, which [`add_event`](super::Recording::add_event)
/// returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventId(pub(super) usize);

impl EventId {
    /// The dummy event that carries the sideband records.
    pub(super) const TRACKING: EventId = EventId(usize::MAX);
}

/// A perf event, as `perf record -e` opens it.
#[derive(Clone, Debug)]
pub struct Event {
    pub(super) name: String,
    pub(super) pmu: Option<String>,
    pub(super) kind: u32,
    pub(super) period: u64,
    pub(super) sample_type: u64,
    pub(super) tracepoint: Option<Tracepoint>,
    config: [u64; 3],
    flags: u64,
    interrupt_registers: u64,
    aux_sample_size: u32,
}

impl Event {
    /// Makes an event with a `PERF_TYPE_*` and a config. Its samples have an IP and a thread, and a
    /// time and a CPU if the recording's records do.
    pub fn new(name: &str, kind: u32, config: u64) -> Event {
        Event {
            name: name.into(),
            pmu: None,
            kind,
            period: 1,
            sample_type: sample_type::IP | sample_type::TID | sample_type::IDENTIFIER,
            tracepoint: None,
            config: [config, 0, 0],
            flags: attr_flags::SAMPLE_ID_ALL,
            interrupt_registers: 0,
            aux_sample_size: 0,
        }
    }

    /// Makes an event of a PMU with a dynamic type, such as `intel_pt`. The file's PMU mappings
    /// will list the PMU.
    pub fn pmu(pmu: &str, pmu_type: u32) -> Event {
        Event {
            pmu: Some(pmu.into()),
            ..Event::new(&format!("{pmu}//"), pmu_type, 0)
        }
    }

    /// Makes the hardware event `cycles`, with a period in each sample.
    pub fn cycles() -> Event {
        Event::new("cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
            .sampling(sample_type::PERIOD)
    }

    /// Makes the event of a tracepoint. The tracepoint's format goes into the file's tracing data.
    pub fn tracepoint(tracepoint: Tracepoint) -> Event {
        let name = format!("{}:{}", tracepoint.system, tracepoint.name);
        let event = Event::new(&name, PERF_TYPE_TRACEPOINT, tracepoint.id);
        Event {
            tracepoint: Some(tracepoint),
            ..event.sampling(sample_type::RAW | sample_type::PERIOD)
        }
    }

    /// Makes the dummy event that carries the sideband records.
    pub(super) fn tracking() -> Event {
        use attr_flags::*;
        Event::new("dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)
            .user_only()
            .flags(MMAP | COMM | TASK | MMAP2 | COMM_EXEC)
    }

    /// Sets the name that the file gives the event.
    pub fn name(self, name: &str) -> Event {
        Event {
            name: name.into(),
            ..self
        }
    }

    /// Sets `config`.
    pub fn config(mut self, config: u64) -> Event {
        self.config[0] = config;
        self
    }

    /// Sets `config1` and `config2`.
    pub fn more_config(mut self, config1: u64, config2: u64) -> Event {
        self.config = [self.config[0], config1, config2];
        self
    }

    /// Sets the sampling period.
    pub fn period(self, period: u64) -> Event {
        Event { period, ..self }
    }

    /// Adds [`attr_flags`].
    pub fn flags(self, flags: u64) -> Event {
        Event {
            flags: self.flags | flags,
            ..self
        }
    }

    /// Restricts the event to user space, as perf's `u` modifier does.
    pub fn user_only(self) -> Event {
        self.modifier('u')
            .flags(attr_flags::EXCLUDE_KERNEL | attr_flags::EXCLUDE_HV)
    }

    /// Restricts the event to the kernel, as perf's `k` modifier does.
    pub fn kernel_only(self) -> Event {
        self.modifier('k')
            .flags(attr_flags::EXCLUDE_USER | attr_flags::EXCLUDE_HV)
    }

    /// Adds [`sample_type`] bits.
    pub fn sampling(self, bits: u64) -> Event {
        Event {
            sample_type: self.sample_type | bits,
            ..self
        }
    }

    /// Sets `sample_regs_intr`, for samples that a decoder makes from the trace.
    pub fn interrupt_registers(self, mask: u64) -> Event {
        Event {
            interrupt_registers: mask,
            ..self
        }
    }

    /// Makes samples carry up to `size` bytes of trace, as `perf record --aux-sample` does.
    pub fn aux_sample(self, size: u32) -> Event {
        Event {
            aux_sample_size: size,
            ..self.sampling(sample_type::AUX)
        }
    }

    /// Appends a modifier to the name as perf spells it: `cycles:u`, but `intel_pt//u`.
    fn modifier(mut self, letter: char) -> Event {
        if !self.name.ends_with('/') {
            self.name.push(':');
        }
        self.name.push(letter);
        self
    }

    /// Returns the `perf_event_attr`, cut or padded to `size` bytes. `common` holds the sample bits
    /// that all events share.
    pub(super) fn attr(&self, common: u64, size: usize) -> Fields {
        let flags = (0..64).filter(|&bit| bit != PRECISE_IP + 1).map(|bit| {
            let width = if bit == PRECISE_IP { 2 } else { 1 };
            (self.flags >> bit & ((1 << width) - 1), width)
        });
        let branch_types = if self.sample_type & sample_type::BRANCH_STACK != 0 {
            PERF_SAMPLE_BRANCH_ANY
        } else {
            0
        };
        Fields::new()
            .u32(self.kind)
            .u32(size as u32)
            .words(&[
                self.config[0],
                self.period,
                self.sample_type | common,
                PERF_FORMAT_ID,
            ])
            .bit_fields(flags)
            .words(&[0, self.config[1], self.config[2], branch_types])
            .resize(SAMPLE_REGS_INTR_OFFSET)
            .u64(self.interrupt_registers)
            .resize(AUX_SAMPLE_SIZE_OFFSET)
            .u32(self.aux_sample_size)
            .resize(size)
    }
}
