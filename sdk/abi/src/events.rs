//! Everything that is too rare or too big for a token.

use crate::Slice;
use abi_stable::StableAbi;

/// Something that happened between two edges, at the current time.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    /// One of [`event`]. The host skips kinds that it does not know.
    pub kind: u32,
    /// The [`branch`](crate::branch) flags to print with it.
    pub flags: u32,
    /// The instruction that it concerns, or 0.
    pub address: u64,
    /// What to print as its `addr` field, or 0.
    pub target: u64,
    /// The address space of both addresses.
    pub space: u32,
    /// Zero.
    pub reserved: u32,
    pub values: [u64; 3],
    /// Copied by the host during the call.
    pub data: Slice<'a, u8>,
}

impl Event<'_> {
    pub fn new(kind: u32, values: [u64; 3]) -> Self {
        Event {
            kind,
            values,
            ..Event::default()
        }
    }
}

/// Event kinds, with the meaning of `values` and `data`.
pub mod event {
    /// What follows ran as the actor `values[0]`, from a [`Scope`](crate::Scope). Each segment starts with one.
    pub const ENTER: u32 = 0;
    /// A time token with the absolute time in `values[0]`. Each segment of a timed trace starts with one.
    pub const TIME: u32 = 1;
    /// A clock token with the absolute time in `values[0]`.
    pub const CLOCK: u32 = 2;
    /// Decoding lost the flow at `address`. `values[0]` is from [`error`](crate::error), and `values[1]` the offset
    /// in the stream. `data` may hold a message in place of the usual one.
    pub const ERROR: u32 = 3;
    /// `values[1]` bytes of trace were not decoded because of an error of kind `values[0]` at `address`.
    pub const SKIPPED: u32 = 4;
    /// What follows does not continue what came before, as between two snapshots: call stacks start afresh.
    pub const RESTART: u32 = 5;
    /// The instruction at `address` ran, in the instruction set `values[0]`; those around it are unknown.
    pub const INSTRUCTION: u32 = 6;
    /// A sync point at offset `values[0]` of the stream.
    pub const SYNC: u32 = 7;
    /// The core's clock: its ratio to the bus, kHz, and the highest ratio without turbo. The host drops repeats.
    pub const FREQUENCY: u32 = 8;
    /// A sleep was requested with the hints and extensions in `values[0]` (Intel's MWAIT payload).
    pub const SLEEP_REQUEST: u32 = 9;
    /// A sleep began, in the state `values[0]` (Intel's PWRE payload).
    pub const SLEEP_ENTRY: u32 = 10;
    /// Execution stopped; `values[0]` is 1 if `address` is exact.
    pub const EXECUTION_STOP: u32 = 11;
    /// A sleep ended, as `values[0]` tells (Intel's PWRX payload).
    pub const SLEEP_EXIT: u32 = 12;
    /// The program wrote `values[0]` to the trace; `values[1]` is 1 if `address` is exact.
    pub const PAYLOAD: u32 = 13;
    /// A transaction began, committed or aborted, as `flags` tell.
    pub const TRANSACTION: u32 = 14;
    /// An interrupt or the like: type, vector, and 1 if `address` is exact. `data` holds pairs of little-endian
    /// words: a type and its payload.
    pub const CONTROL_FLOW: u32 = 15;
    /// The interrupt flag became `values[0]`; `values[1]` is 1 if a branch changed it.
    pub const INTERRUPT_FLAG: u32 = 16;
    /// The hardware sampled the event `attrs[values[0]]`. `data` holds pairs of little-endian words: a key from
    /// [`sample_key`](crate::sample_key) and its value.
    pub const SAMPLE: u32 = 17;
    /// `data` holds lines for the decoder's log.
    pub const LOG: u32 = 18;
    /// `data` holds one line for the user, which the host shows once.
    pub const NOTE: u32 = 19;
    /// The running guest's clock is `values[0]` ticks ahead of the trace's, wrapping. `values[1]` names its virtual CPU.
    pub const GUEST_CLOCK: u32 = 20;
}

/// Kinds of error, numbered as perf numbers those of Intel PT.
pub mod error {
    pub const INTERNAL: u64 = 2;
    pub const BAD_PACKET: u64 = 3;
    pub const NO_CODE: u64 = 5;
    pub const MISMATCH: u64 = 6;
    pub const OVERFLOW: u64 = 7;
    pub const LOST_DATA: u64 = 8;
    pub const UNKNOWN: u64 = 9;
    pub const ENDLESS_LOOP: u64 = 10;
    pub const BROKEN_PAYLOAD: u64 = 11;
}

/// The keys in a `SAMPLE` event's data.
pub mod sample_key {
    /// In ticks.
    pub const TIME: u64 = 1;
    pub const DATA_ADDRESS: u64 = 2;
    pub const WEIGHT: u64 = 3;
    pub const INSTRUCTION_LATENCY: u64 = 4;
    pub const DATA_SOURCE: u64 = 5;
    pub const TRANSACTION: u64 = 6;
    /// perf's `PERF_SAMPLE_REGS_ABI_*`.
    pub const REGISTER_ABI: u64 = 7;
    /// One last branch is these three keys in order; the newest comes first. The flags are perf's `branch_flags`.
    pub const BRANCH_SOURCE: u64 = 8;
    pub const BRANCH_TARGET: u64 = 9;
    pub const BRANCH_FLAGS: u64 = 10;
    /// Plus perf's number for the register, below 64.
    pub const REGISTER: u64 = 64;
}
