//! Events, which report everything that is too rare or too big for a token.

use crate::Slice;
use abi_stable::StableAbi;

/// Something that happened between two edges, at the stream's current time.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    /// The kind of event: one of the constants in [`event`]. The host skips kinds that it does not
    /// know.
    pub kind: u32,
    /// The [`branch`](crate::branch) flags to print with the event.
    pub flags: u32,
    /// The address of the instruction that the event is about, or 0.
    pub address: u64,
    /// The address to print in the sample's `addr` field, or 0.
    pub target: u64,
    /// The address space of `address` and `target`. An event with no address may use space 0.
    pub space: u32,
    /// Must be 0.
    pub reserved: u32,
    /// Three words whose meaning depends on `kind`. Unused ones are 0.
    pub values: [u64; 3],
    /// Bytes whose meaning depends on `kind`, or empty. The host copies them during the call.
    pub data: Slice<'a, u8>,
}

impl Event<'_> {
    /// Makes an event with no address, flags or data.
    #[inline]
    pub fn new(kind: u32, values: [u64; 3]) -> Self {
        Event {
            kind,
            values,
            ..Event::default()
        }
    }
}

/// The kinds of event, and what each means by `values` and `data`.
pub mod event {
    /// What follows ran as the actor `values[0]`, which comes from a [`Scope`](crate::Scope). Each
    /// segment reports one before its first edge.
    pub const ENTER: u32 = 0;
    /// Sets the current time to `values[0]` ticks. Each segment of a timed trace starts with one.
    pub const TIME: u32 = 1;
    /// A timing packet set the hardware's clock to `values[0]` ticks. This is a `CLOCK` token with
    /// an absolute time.
    pub const CLOCK: u32 = 2;
    /// The decoder lost track of execution at `address`. `values[0]` is one of the constants in
    /// [`error`](crate::error), and `values[1]` is the offset in the stream. `data` may hold a
    /// message that replaces the usual one.
    pub const ERROR: u32 = 3;
    /// `values[1]` bytes of trace were not decoded, because of an error of kind `values[0]` at
    /// `address`.
    pub const SKIPPED: u32 = 4;
    /// What follows does not continue what came before, as between two snapshots. The host starts
    /// new call stacks. `values[0]` is 1 if the loss is counted elsewhere: by an AUX record, or by
    /// the next `RESTART`, which this one announces at the start of a hole.
    pub const RESTART: u32 = 5;
    /// The instruction at `address` ran, but those before and after it are unknown. `values[0]` is
    /// its instruction set, as in an edge's `isa`.
    pub const INSTRUCTION: u32 = 6;
    /// The trace has a sync point at offset `values[0]` of the stream. perf calls this `psb`.
    pub const SYNC: u32 = 7;
    /// The core's frequency (perf's `cbr`). `values` holds the core-to-bus ratio, the frequency in
    /// kHz, and the highest ratio without turbo. The host drops repeats.
    pub const FREQUENCY: u32 = 8;
    /// Software asked the CPU to sleep (perf's `mwait`). `values[0]` holds the hints and
    /// extensions, laid out as in Intel's MWAIT packet.
    pub const SLEEP_REQUEST: u32 = 9;
    /// The CPU went to sleep (perf's `pwre`). `values[0]` holds the sleep state, laid out as in
    /// Intel's PWRE packet.
    pub const SLEEP_ENTRY: u32 = 10;
    /// Execution stopped (perf's `exstop`). `values[0]` is 1 if `address` is the exact instruction,
    /// and otherwise 0.
    pub const EXECUTION_STOP: u32 = 11;
    /// The CPU woke up (perf's `pwrx`). `values[0]` holds the sleep states and the reason for
    /// waking, laid out as in Intel's PWRX packet.
    pub const SLEEP_EXIT: u32 = 12;
    /// The program wrote the word `values[0]` to the trace (perf's `ptwrite`). `values[1]` is 1 if
    /// `address` is the exact instruction, and otherwise 0.
    pub const PAYLOAD: u32 = 13;
    /// A hardware transaction began (`flags` has `IN_TRANSACTION`), aborted (`flags` has
    /// `TRANSACTION_ABORT`) or committed (neither).
    pub const TRANSACTION: u32 = 14;
    /// An interrupt or a similar event occurred (perf's `evt`). `values` holds its type, its
    /// vector, and 1 if `address` is the exact instruction. `data` holds pairs of little-endian
    /// 64-bit words: a type and its payload.
    pub const CONTROL_FLOW: u32 = 15;
    /// The interrupt flag became `values[0]` (perf's `iflag`). `values[1]` is 1 if a branch, to
    /// `target`, changed it.
    pub const INTERRUPT_FLAG: u32 = 16;
    /// The hardware took a sample of the perf event `attrs[values[0]]` at `address`. `data` holds
    /// pairs of little-endian 64-bit words: a key from [`sample_key`](crate::sample_key) and its
    /// value.
    pub const SAMPLE: u32 = 17;
    /// `data` holds lines for the decoder's log (`--itrace=d`).
    pub const LOG: u32 = 18;
    /// `data` holds one line for the user. The host shows it once, however often it is reported.
    pub const NOTE: u32 = 19;
    /// The running guest's clock is `values[0]` ticks ahead of the trace's, modulo 2^64.
    /// `values[1]` is a number that identifies the guest's virtual CPU.
    pub const GUEST_CLOCK: u32 = 20;
    /// Trace is missing here because of an error of kind `values[0]`, of which a record or an
    /// earlier `ERROR` already tells. The host marks the gap, but does not print or count it again.
    pub const GAP: u32 = 21;
}

/// The kinds of trace error, for `ERROR` and `SKIPPED` events. The numbers are those that perf uses
/// for Intel PT.
pub mod error {
    /// The decoder itself is at fault.
    pub const INTERNAL: u64 = 2;
    /// The trace has bytes that are not a valid packet.
    pub const BAD_PACKET: u64 = 3;
    /// There is no instruction at the event's address, usually because a file is missing.
    pub const NO_CODE: u64 = 5;
    /// The trace does not match the program's code.
    pub const MISMATCH: u64 = 6;
    /// The hardware dropped trace.
    pub const OVERFLOW: u64 = 7;
    /// Software dropped trace, for example because a buffer was full.
    pub const LOST_DATA: u64 = 8;
    /// The error is of none of the other kinds.
    pub const UNKNOWN: u64 = 9;
    /// The decoder is in a loop of code that consumes no trace, and so would never leave it.
    pub const ENDLESS_LOOP: u64 = 10;
    /// A word that the program wrote to the trace in pieces cannot be put together.
    pub const BROKEN_PAYLOAD: u64 = 11;
}

/// The keys in the data of a `SAMPLE` event.
pub mod sample_key {
    /// The sample's time in ticks, which is used in place of the current time.
    pub const TIME: u64 = 1;
    /// The address of the data that the instruction accessed (`PERF_SAMPLE_ADDR`).
    pub const DATA_ADDRESS: u64 = 2;
    /// The cost of the access, such as its latency in cycles (`PERF_SAMPLE_WEIGHT`).
    pub const WEIGHT: u64 = 3;
    /// The latency of the whole instruction (perf's `ins_lat`). The host keeps the low 16 bits.
    pub const INSTRUCTION_LATENCY: u64 = 4;
    /// Where in the memory hierarchy the data came from (`PERF_SAMPLE_DATA_SRC`).
    pub const DATA_SOURCE: u64 = 5;
    /// Why a transaction aborted (`PERF_SAMPLE_TRANSACTION`).
    pub const TRANSACTION: u64 = 6;
    /// Whether the registers are those of 32-bit or 64-bit code (`PERF_SAMPLE_REGS_ABI_*`).
    pub const REGISTER_ABI: u64 = 7;
    /// The source address of an entry in the sample's branch stack. An entry is `BRANCH_SOURCE`,
    /// `BRANCH_TARGET` and `BRANCH_FLAGS`, in that order. The newest entry comes first.
    pub const BRANCH_SOURCE: u64 = 8;
    /// The target address of an entry in the branch stack.
    pub const BRANCH_TARGET: u64 = 9;
    /// The flags of an entry in the branch stack, laid out as perf's `branch_flags`.
    pub const BRANCH_FLAGS: u64 = 10;
    /// The first key for registers. The register that perf numbers `n`, which must be below 64, has
    /// the key `REGISTER + n`.
    pub const REGISTER: u64 = 64;
}
