//! Ordinary samples.

use super::tracepoint::SCHED_SWITCH_ID;
use super::{CpuMode, EventId, Fields, Recording, sample_type};

/// The values of a SAMPLE record. Only those that its event's [`sample_type`] asks for are written.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The sampled instruction.
    pub ip: u64,
    /// Where `ip` is.
    pub mode: CpuMode,
    /// The data address.
    pub address: u64,
    /// By default the event's.
    pub period: Option<u64>,
    /// Innermost first, with markers such as [`Sample::CONTEXT_USER`].
    pub callchain: Vec<u64>,
    /// A tracepoint's fields, say.
    pub raw: Fields,
    /// Newest first.
    pub branches: Vec<Branch>,
    /// The trace that led up to the sample.
    pub aux: Vec<u8>,
}

impl Sample {
    /// In a call chain, says that kernel addresses follow.
    pub const CONTEXT_KERNEL: u64 = -128i64 as u64;
    /// In a call chain, says that user addresses follow.
    pub const CONTEXT_USER: u64 = -512i64 as u64;

    /// A sample in user space.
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
    /// The branch instruction.
    pub from: u64,
    /// Its target.
    pub to: u64,
    /// Whether the CPU guessed wrong.
    pub mispredicted: bool,
    /// Cycles since the previous branch.
    pub cycles: u16,
}

impl Recording {
    /// SAMPLE, at the cursor.
    pub fn sample(&mut self, event: EventId, sample: Sample) -> &mut Self {
        let (fields, period) = (
            self.events[event.0].sample_type | self.common_sample_type(),
            self.events[event.0].period,
        );
        if fields & sample_type::AUX != 0 {
            self.queue();
        }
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
        let wanted = in_order.into_iter().filter(|(bit, _)| fields & bit != 0);
        self.user_record(
            9,
            sample.mode as u16,
            wanted.fold(Fields::new(), |body, (_, field)| body.append(field)),
        )
    }

    /// A `sched_switch` sample from the cursor's thread to another. The cursor follows.
    pub fn sched_switch(&mut self, event: EventId, pid: u32, tid: u32) -> &mut Self {
        let task = |tid: u32| {
            Fields::new()
                .text(&format!("task{tid}"))
                .resize(16)
                .u32(tid)
                .u32(120)
        };
        let previous = self.cursor.tid;
        let raw = Fields::new()
            .u16(SCHED_SWITCH_ID)
            .u16(0)
            .u32(previous)
            .append(task(previous))
            .u64(0)
            .append(task(tid));
        self.sample(
            event,
            Sample {
                mode: CpuMode::Kernel,
                raw,
                ..Sample::default()
            },
        )
        .thread(pid, tid)
    }

    pub(super) fn common_sample_type(&self) -> u64 {
        (if self.timed { sample_type::TIME } else { 0 })
            | (if self.has_cpu { sample_type::CPU } else { 0 })
    }
}

fn branch_stack(branches: &[Branch]) -> Fields {
    branches
        .iter()
        .fold(Fields::new().u64(branches.len() as u64), |stack, branch| {
            let missed = u64::from(branch.mispredicted);
            stack.words(&[branch.from, branch.to]).bit_fields([
                (missed, 1),
                (1 - missed, 1),
                (0, 2),
                (branch.cycles.into(), 16),
            ])
        })
}
