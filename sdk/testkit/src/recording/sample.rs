//! SAMPLE records.

use super::record::record_type;
use super::tracepoint::SCHED_SWITCH_ID;
use super::{CpuMode, EventId, Fields, Recording, sample_type};

/// The size of a thread's name in a tracepoint's fields: the kernel's `TASK_COMM_LEN`.
const COMM_BYTES: usize = 16;
/// The kernel's priority for an ordinary thread.
const DEFAULT_PRIORITY: u32 = 120;

/// The values of a SAMPLE record. Only those that its event's [`sample_type`] asks for are written.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The address of the sampled instruction.
    pub ip: u64,
    /// The privilege level and the machine that `ip` belongs to.
    pub mode: CpuMode,
    /// The data address.
    pub address: u64,
    /// The number of events that the sample stands for. With `None`, it is the event's period.
    pub period: Option<u64>,
    /// The call chain, innermost frame first, with markers such as [`Sample::CONTEXT_USER`].
    pub callchain: Vec<u64>,
    /// The raw data, such as a tracepoint's fields.
    pub raw: Fields,
    /// The branch stack, newest branch first.
    pub branches: Vec<Branch>,
    /// The trace that led up to the sample.
    pub aux: Vec<u8>,
}

impl Sample {
    /// The marker in a call chain that says that kernel addresses follow.
    pub const CONTEXT_KERNEL: u64 = -128i64 as u64;
    /// The marker in a call chain that says that user addresses follow.
    pub const CONTEXT_USER: u64 = -512i64 as u64;

    /// Makes a sample at an address in user space.
    pub fn at(ip: u64) -> Sample {
        Sample {
            ip,
            ..Sample::default()
        }
    }
}

/// An entry of a branch stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Branch {
    /// The address of the branch instruction.
    pub from: u64,
    /// The address of its target.
    pub to: u64,
    /// Whether the CPU mispredicted the branch.
    pub mispredicted: bool,
    /// The cycles since the previous branch.
    pub cycles: u16,
}

impl Recording {
    /// Adds a sample of `event`, with the cursor's thread, CPU and time.
    pub fn sample(&mut self, event: EventId, sample: Sample) -> &mut Self {
        let fields = self.events[event.0].sample_type | self.common_sample_type();
        let period = self.events[event.0].period;
        if fields & sample_type::AUX != 0 {
            self.queue();
        }
        // The raw data and its 4-byte size are padded together, to a multiple of 8 bytes.
        let raw_length = (sample.raw.len() + 4).next_multiple_of(8) - 4;
        let aux = Fields::new().bytes(&sample.aux).align(8);
        let in_order = [
            (
                sample_type::IDENTIFIER,
                Fields::new().u64(self.sample_id(event)),
            ),
            (sample_type::IP, Fields::new().u64(sample.ip)),
            (sample_type::TID, self.pid_and_tid()),
            (sample_type::TIME, Fields::new().u64(self.cursor.time)),
            (sample_type::ADDR, Fields::new().u64(sample.address)),
            (sample_type::CPU, Fields::new().u32(self.cursor.cpu).u32(0)),
            (
                sample_type::PERIOD,
                Fields::new().u64(sample.period.unwrap_or(period)),
            ),
            (
                sample_type::CALLCHAIN,
                Fields::new()
                    .u64(sample.callchain.len() as u64)
                    .words(&sample.callchain),
            ),
            (
                sample_type::RAW,
                Fields::new()
                    .u32(raw_length as u32)
                    .append(sample.raw.resize(raw_length)),
            ),
            (sample_type::BRANCH_STACK, branch_stack(&sample.branches)),
            (
                sample_type::AUX,
                Fields::new().u64(aux.len() as u64).append(aux),
            ),
        ];
        let mut body = Fields::new();
        for (bit, field) in in_order {
            if fields & bit != 0 {
                body = body.append(field);
            }
        }
        self.user_record(record_type::SAMPLE, sample.mode as u16, body)
    }

    /// Adds a `sched_switch` sample for a switch from the cursor's thread to another, and moves the
    /// cursor to that thread.
    pub fn sched_switch(&mut self, event: EventId, pid: u32, tid: u32) -> &mut Self {
        let task = |tid: u32| {
            Fields::new()
                .text(&format!("task{tid}"))
                .resize(COMM_BYTES)
                .u32(tid)
                .u32(DEFAULT_PRIORITY)
        };
        let previous = self.cursor.tid;
        let raw = Fields::new()
            .u16(SCHED_SWITCH_ID)
            .u16(0)
            .u32(previous)
            .append(task(previous))
            .u64(0)
            .append(task(tid));
        let sample = Sample {
            mode: CpuMode::Kernel,
            raw,
            ..Sample::default()
        };
        self.sample(event, sample).thread(pid, tid)
    }

    /// Returns the [`sample_type`] bits that every event of this recording has.
    pub(super) fn common_sample_type(&self) -> u64 {
        let mut bits = 0;
        if self.timed {
            bits |= sample_type::TIME;
        }
        if self.has_cpu {
            bits |= sample_type::CPU;
        }
        bits
    }
}

fn branch_stack(branches: &[Branch]) -> Fields {
    let mut stack = Fields::new().u64(branches.len() as u64);
    for branch in branches {
        // The bit fields of `perf_branch_entry`: mispred, predicted, in_tx with abort, and cycles.
        let flags = [
            (u64::from(branch.mispredicted), 1),
            (u64::from(!branch.mispredicted), 1),
            (0, 2),
            (branch.cycles.into(), 16),
        ];
        stack = stack.words(&[branch.from, branch.to]).bit_fields(flags);
    }
    stack
}
