//! One sample, synthesized or recorded, and what takes it.

use ptframe_engine::{EdgeId, Event, ThreadContext, ThreadContextId};
use ptframe_perf_data::{AuxtraceError, BranchFlags};
use ptframe_sdk::NO_LEVEL;
use ptframe_session::SpaceId;

/// An address in the traced program, with the address space that gives it meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub value: u64,
    pub space: SpaceId,
}

impl Address {
    pub const NONE: Address = Address {
        value: 0,
        space: SpaceId::EMPTY,
    };

    #[inline]
    pub fn new(value: u64, space: u32) -> Address {
        Address {
            value,
            space: SpaceId(space),
        }
    }
}

/// An entry of a branch stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub from: Address,
    pub to: Address,
    pub flags: BranchFlags,
}

/// Since the last sample of the same event that had such counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ipc {
    pub instructions: u64,
    pub cycles: u64,
}

/// A dense number, for caches. Samples of one event and one synthesizer that have the same site have the same
/// addresses, flags, level and instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Branch(EdgeId),
    Instruction(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub abi: u64,
    /// perf's number for each, and its value.
    pub values: Vec<(u32, u64)>,
}

/// The fields that only the hardware's and the kernel's samples have.
#[derive(Clone, Debug, Default)]
pub struct Extras<'a> {
    /// The sample's index among the records, if it is a recorded one.
    pub record: Option<usize>,
    pub misc: u16,
    pub raw: &'a [u8],
    pub weight: u64,
    pub instruction_latency: u16,
    pub retire_latency: u16,
    pub data_source: u64,
    pub transaction: u64,
    pub physical_address: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
    pub cgroup: u64,
    pub interrupt_registers: Option<Registers>,
    pub user_registers: Option<Registers>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// An index into [`EventList::attrs`](crate::EventList::attrs).
    pub event: usize,
    pub actor: &'a ThreadContext,
    /// Of a sample from the trace.
    pub actor_id: Option<ThreadContextId>,
    /// In nanoseconds, or 0.
    pub time: u64,
    pub period: u64,
    pub ip: Address,
    pub addr: Address,
    /// Bits from `ptframe_sdk::branch`.
    pub flags: u32,
    /// The exception level at `ip`, or `NO_LEVEL`.
    pub level: u8,
    /// The plugin's number for the instruction set at `ip`, and the instruction's length, which is 0 if unknown.
    pub isa: u8,
    pub instruction_length: u8,
    pub site: Option<Site>,
    pub ipc: Option<Ipc>,
    /// The sampled address, and then the return addresses outwards.
    pub chain: Option<&'a [Address]>,
    /// How many calls are open, after a branch sample's own branch. It is 0 without [`Itrace::depths`](crate::Itrace).
    pub depth: u32,
    /// The newest comes first.
    pub branches: Option<&'a [Branch]>,
    /// The plugin's event that this is a sample of.
    pub cause: Option<&'a Event>,
    pub extras: Option<&'a Extras<'a>>,
}

impl<'a> Sample<'a> {
    /// A sample with no addresses, of period 1.
    #[inline]
    pub fn new(event: usize, actor: &'a ThreadContext, time: u64) -> Self {
        Sample {
            event,
            actor,
            actor_id: None,
            time,
            period: 1,
            ip: Address::NONE,
            addr: Address::NONE,
            flags: 0,
            level: NO_LEVEL,
            isa: 0,
            instruction_length: 0,
            site: None,
            ipc: None,
            chain: None,
            depth: 0,
            branches: None,
            cause: None,
            extras: None,
        }
    }
}

/// Who ran a step and when: all that tells the branch samples of one run of it from those of another.
#[derive(Clone, Copy, Debug)]
pub struct Stamp<'a> {
    pub event: usize,
    pub actor: &'a ThreadContext,
    pub actor_id: ThreadContextId,
    /// In nanoseconds, or 0.
    pub time: u64,
}

pub trait SampleSink {
    fn sample(&mut self, sample: &Sample);

    /// Offers all the samples of the steps at the start of `tokens` at once, which spares making them. A sink takes
    /// the steps for which it has kept what they are, and says how many; the next step's samples follow one by one.
    #[inline]
    fn repeat_steps(&mut self, _tokens: &[u32], _stamp: &Stamp) -> usize {
        0
    }

    /// After a step that was offered and not taken: its samples were those of `event` at these edges.
    fn keep_step(&mut self, _step: u32, _event: usize, _edges: impl Iterator<Item = EdgeId>) {}

    fn error(&mut self, error: &AuxtraceError);

    /// A record that is neither a sample nor an error is due. `index` is its place among the records.
    fn sideband(&mut self, _index: usize) {}

    /// Lines of the decoder's log.
    fn log(&mut self, _lines: &[u8]) {}
}
