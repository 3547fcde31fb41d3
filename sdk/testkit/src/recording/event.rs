//! Events, and their `perf_event_attr`.

use super::{Fields, Tracepoint};

/// Bits of `perf_event_attr`'s flags word, named as in `linux/perf_event.h`.
#[allow(missing_docs)]
pub mod attr_flags {
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const FREQ: u64 = 1 << 10;
    pub const TASK: u64 = 1 << 13;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_HOST: u64 = 1 << 19;
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    pub const KSYMBOL: u64 = 1 << 29;
    pub const AUX_OUTPUT: u64 = 1 << 31;
    pub const TEXT_POKE: u64 = 1 << 33;
    pub const BUILD_ID: u64 = 1 << 34;
}

/// The `PERF_SAMPLE_*` bits whose fields a [`Sample`](super::Sample) can fill.
#[allow(missing_docs)]
pub mod sample_type {
    pub const IP: u64 = 1;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const AUX: u64 = 1 << 20;
}

const PERF_FORMAT_ID: u64 = 4;
const BRANCH_ANY: u64 = 8;

/// An event's place in its recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventId(pub(super) usize);

impl EventId {
    pub(super) const TRACKING: EventId = EventId(usize::MAX);
}

/// An event as `perf record -e` opens it.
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
    /// An event with a `PERF_TYPE_*` and a config. Its samples have an IP, a thread, and the recording's time and CPU.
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

    /// An event of a PMU with a dynamic type, such as `intel_pt`. The PMU is listed in the file's PMU mappings.
    pub fn pmu(pmu: &str, pmu_type: u32) -> Event {
        Event {
            pmu: Some(pmu.into()),
            ..Event::new(&format!("{pmu}//"), pmu_type, 0)
        }
    }

    /// The hardware event `cycles`, with a period in each sample.
    pub fn cycles() -> Event {
        Event::new("cycles", 0, 0).sampling(sample_type::PERIOD)
    }

    /// A tracepoint. Its format goes into the file's tracing data.
    pub fn tracepoint(tracepoint: Tracepoint) -> Event {
        let event = Event::new(
            &format!("{}:{}", tracepoint.system, tracepoint.name),
            2,
            tracepoint.id,
        );
        Event {
            tracepoint: Some(tracepoint),
            ..event.sampling(sample_type::RAW | sample_type::PERIOD)
        }
    }

    pub(super) fn tracking() -> Event {
        use attr_flags::*;
        Event::new("dummy", 1, 9)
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

    /// The `u` modifier.
    pub fn user_only(self) -> Event {
        self.modifier('u')
            .flags(attr_flags::EXCLUDE_KERNEL | attr_flags::EXCLUDE_HV)
    }

    /// The `k` modifier.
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

    fn modifier(mut self, letter: char) -> Event {
        if !self.name.ends_with('/') {
            self.name.push(':');
        }
        self.name.push(letter);
        self
    }

    /// The `perf_event_attr`, cut or padded to `size`. `common` holds the sample bits that all events share.
    pub(super) fn attr(&self, common: u64, size: usize) -> Fields {
        const PRECISE_IP: u32 = 15;
        let flags = (0..64).filter(|&bit| bit != PRECISE_IP + 1).map(|bit| {
            let width = if bit == PRECISE_IP { 2 } else { 1 };
            (self.flags >> bit & ((1 << width) - 1), width)
        });
        let branch_types = if self.sample_type & sample_type::BRANCH_STACK != 0 {
            BRANCH_ANY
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
            .resize(96)
            .u64(self.interrupt_registers)
            .resize(112)
            .u32(self.aux_sample_size)
            .resize(size)
    }
}
