//! One sample, synthesized or recorded.

use crate::details::Details;
use ptframe_engine::{EdgeId, ThreadContext, ThreadContextId};
use ptframe_perf_data::{BranchFlags, CpuMode};
use ptframe_sdk::NO_LEVEL;
use ptframe_session::{Session, SpaceId};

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

    /// perf's mode for code at this address.
    pub fn cpu_mode(self, session: &Session) -> CpuMode {
        let space = session.space(self.space);
        match (space.machine.is_guest(), space.is_kernel) {
            (false, false) => CpuMode::User,
            (false, true) => CpuMode::Kernel,
            (true, false) => CpuMode::GuestUser,
            (true, true) => CpuMode::GuestKernel,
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
    pub thread: &'a ThreadContext,
    /// Of a sample from the trace.
    pub thread_id: Option<ThreadContextId>,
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
    /// What the event says, if this is a sample of an event in the trace.
    pub details: Option<&'a Details>,
    pub extras: Option<&'a Extras<'a>>,
}

impl<'a> Sample<'a> {
    /// A sample with no addresses, of period 1.
    #[inline]
    pub fn new(event: usize, thread: &'a ThreadContext, time: u64) -> Self {
        Sample {
            event,
            thread,
            thread_id: None,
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
            details: None,
            extras: None,
        }
    }

    /// perf's mode for a sample from the trace. A start of trace has that of its target.
    pub fn cpu_mode(&self, session: &Session) -> CpuMode {
        let known_end = if self.ip.value == 0 {
            self.addr
        } else {
            self.ip
        };
        known_end.cpu_mode(session)
    }
}
