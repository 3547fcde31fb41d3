//! The extensions with which a plugin declares and reports samples of its own.

use crate::{NO_LEVEL, Opaque, Slice, Text};
use abi_stable::StableAbi;

/// The id of the plugin's [`SampleKindsTable`].
pub const SAMPLE_KINDS_ID: &str = "ptframe.sample-kinds.1";
/// The id of the host's [`SamplesTable`].
pub const SAMPLES_ID: &str = "ptframe.samples.1";

/// The most kinds of sample that a plugin can declare.
pub const MAX_SAMPLE_KINDS: usize = 32;
/// The letters of `--itrace` that can ask for a kind of sample.
pub const SAMPLE_LETTERS: &str = "abfimoptwxyIM";

/// A kind of sample, which users see as an event with this name.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct SampleKind {
    /// The event's name, made like a plugin's name.
    pub name: Text<'static>,
    /// The names of a sample's `values`, made like a plugin's name. An unused one is empty.
    pub value_names: [Text<'static>; 3],
    /// Bits from the constants of this type.
    pub flags: u32,
    /// The one of [`SAMPLE_LETTERS`] that asks for it.
    pub letter: u8,
    /// Must be 0.
    pub reserved: [u8; 3],
}

impl SampleKind {
    /// It is shown if the user gives no `--itrace`.
    pub const DEFAULT: u32 = 1 << 0;
    /// With `--itrace=iNi`, the host shows every Nth of a stream's samples of this kind. With a
    /// period in another unit, it shows none.
    pub const PERIODIC: u32 = 1 << 1;
    /// `report` has a column for it.
    pub const REPORTED: u32 = 1 << 2;
    /// It is like the events that perf makes of SPE: its text has no `values` and no flags, and
    /// `--itrace=s` skips none.
    pub const HARDWARE: u32 = 1 << 3;
    /// Its `addr` is the sample's `data_address`.
    pub const DATA_ADDRESS: u32 = 1 << 8;
    /// Its `addr` is the sample's `target`. If a kind has both flags, this one counts.
    pub const TARGET: u32 = 1 << 9;
    /// It has the sample's `physical_address`.
    pub const PHYSICAL_ADDRESS: u32 = 1 << 10;
    /// It has the sample's `data_source`.
    pub const DATA_SOURCE: u32 = 1 << 11;
    /// It has the sample's `weight`.
    pub const WEIGHT: u32 = 1 << 12;

    /// A kind without values.
    pub const fn new(name: &'static str, letter: u8, flags: u32) -> SampleKind {
        SampleKind {
            name: Text::of(name),
            value_names: [Text::EMPTY; 3],
            flags,
            letter,
            reserved: [0; 3],
        }
    }

    /// Names the values of its samples. An empty name stands for one that is not used.
    pub const fn with_values(mut self, [first, second, third]: [&'static str; 3]) -> SampleKind {
        self.value_names = [Text::of(first), Text::of(second), Text::of(third)];
        self
    }
}

/// What the hardware has observed of one instruction. It may be a sample of several kinds at once.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    /// Its time in ticks, which becomes the current time, or 0 for the current time.
    pub time: u64,
    /// The address of the instruction.
    pub address: u64,
    /// Where a branch went, or 0.
    pub target: u64,
    /// The virtual address of the data, or 0.
    pub data_address: u64,
    /// The physical address of the data, or 0.
    pub physical_address: u64,
    /// Where the data came from, as perf's `data_src`.
    pub data_source: u64,
    /// Its cost, such as a latency in cycles.
    pub weight: u64,
    /// The numbers that its kinds name.
    pub values: [u64; 3],
    /// Bit `n` is set if it is of the kind with index `n`. At least one must be.
    pub kinds: u32,
    /// The [`branch`](crate::branch) flags, if it is a branch. Without `TAKEN`, it fell through.
    pub flags: u32,
    /// The address space of `address`.
    pub space: u32,
    /// The address space of `target`.
    pub target_space: u32,
    /// The address space of `data_address`.
    pub data_space: u32,
    /// The privilege level, as in an edge.
    pub level: u8,
    /// The instruction set, as in an edge.
    pub isa: u8,
    /// Must be 0.
    pub reserved: [u8; 2],
}

impl Default for Sample {
    #[inline]
    fn default() -> Self {
        Sample {
            time: 0,
            address: 0,
            target: 0,
            data_address: 0,
            physical_address: 0,
            data_source: 0,
            weight: 0,
            values: [0; 3],
            kinds: 0,
            flags: 0,
            space: 0,
            target_space: 0,
            data_space: 0,
            level: NO_LEVEL,
            isa: 0,
            reserved: [0; 2],
        }
    }
}

/// The plugin's table.
#[repr(C)]
#[derive(StableAbi)]
pub struct SampleKindsTable {
    /// Returns the kinds of sample that an instance reports. They stay valid until `close`.
    pub kinds: unsafe extern "C" fn(instance: *const Opaque) -> Slice<'static, SampleKind>,
}

/// The host's table.
#[repr(C)]
#[derive(StableAbi)]
pub struct SamplesTable {
    /// Reports samples of the current actor, in order. `handle` is that of the host's own table.
    pub samples: unsafe extern "C" fn(handle: *mut Opaque, samples: Slice<'_, Sample>),
}
