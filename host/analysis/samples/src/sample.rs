//! One sample, synthesized or recorded.

use crate::details::Details;
use ptframe_engine::{EdgeId, RealAddresses, ThreadContext, ThreadContextId};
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
    /// Stands for an address that the sample does not have.
    pub const NONE: Address = Address {
        value: 0,
        space: SpaceId::EMPTY,
    };

    /// Takes the space as the number that a plugin gives.
    #[inline]
    pub fn new(value: u64, space: u32) -> Address {
        Address {
            value,
            space: SpaceId(space),
        }
    }

    /// The address as a thread has it, if it is relocated.
    #[inline]
    pub fn in_thread(self, real: RealAddresses) -> Address {
        let (space, value) = real.place(self.space, self.value);
        Address { value, space }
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

/// The instructions and cycles since the last sample of the same event that had such counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ipc {
    pub instructions: u64,
    pub cycles: u64,
}

/// A small number for the place of a sample, for caches. Samples of one event and one synthesizer
/// that have the same site have the same flags, level and instruction, and the same places in the
/// same files. Their addresses differ if processes have those files in different places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Branch(EdgeId),
    Instruction(u32),
}

/// The values of registers when a sample was taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// perf's `PERF_SAMPLE_REGS_ABI_*`: whether the code was 32-bit or 64-bit.
    pub abi: u64,
    /// perf's number for each, and its value.
    pub values: Vec<(u32, u64)>,
}

/// The fields that only the hardware's, the kernel's and a plugin's own samples have.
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

impl Extras<'_> {
    /// perf's `data_src` for a sample that has none: every part says "not available".
    pub const NO_DATA_SOURCE: u64 = 0x1e_0508_0021;
}

/// A sample, with the fields of perf's.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// An index into [`EventList::attrs`](crate::EventList::attrs).
    pub event: usize,
    pub thread: &'a ThreadContext,
    /// The number of `thread`, if the sample is from the trace.
    pub thread_id: Option<ThreadContextId>,
    /// The time in nanoseconds, or 0 if it is unknown.
    pub time: u64,
    /// How many instructions, cycles or events the sample stands for.
    pub period: u64,
    /// The sampled instruction, or a branch's source.
    pub ip: Address,
    /// A branch's target, or the address of the data.
    pub addr: Address,
    /// Bits from `ptframe_sdk::branch`.
    pub flags: u32,
    /// The exception level at `ip`, or `NO_LEVEL`.
    pub level: u8,
    /// The plugin's number for the instruction set at `ip`.
    pub isa: u8,
    /// The length of the instruction at `ip`, or 0 if it is unknown.
    pub instruction_length: u8,
    pub site: Option<Site>,
    pub ipc: Option<Ipc>,
    /// The sampled address, and then the return addresses outwards.
    pub chain: Option<&'a [Address]>,
    /// How many calls are open, after a branch sample's own branch. It is 0 without
    /// [`Itrace::depths`](crate::Itrace).
    pub depth: u32,
    /// The last branches, the newest first.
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
