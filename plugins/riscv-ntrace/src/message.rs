//! What the messages of N-Trace say.

use ptframe_riscv::{Privilege, Trap};

/// The values of a message's first field.
pub mod tcode {
    pub const DEVICE_ID: u8 = 1;
    pub const OWNERSHIP: u8 = 2;
    pub const DIRECT_BRANCH: u8 = 3;
    pub const INDIRECT_BRANCH: u8 = 4;
    pub const DATA_ACQUISITION: u8 = 7;
    pub const ERROR: u8 = 8;
    pub const SYNC: u8 = 9;
    pub const DIRECT_BRANCH_SYNC: u8 = 11;
    pub const INDIRECT_BRANCH_SYNC: u8 = 12;
    pub const WATCHPOINT: u8 = 15;
    pub const AUXILIARY_WRITE: u8 = 23;
    pub const RESOURCE_FULL: u8 = 27;
    pub const INDIRECT_BRANCH_HISTORY: u8 = 28;
    pub const INDIRECT_BRANCH_HISTORY_SYNC: u8 = 29;
    pub const REPEAT_BRANCH: u8 = 30;
    pub const CORRELATION: u8 = 33;
    pub const IN_CIRCUIT_TRACE: u8 = 34;
    pub const IN_CIRCUIT_TRACE_SYNC: u8 = 35;
    pub const FIRST_VENDOR: u8 = 56;
    pub const LAST_VENDOR: u8 = 62;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// Where it starts in the stream.
    pub offset: u64,
    /// Its length in bytes.
    pub size: u64,
    pub tcode: u8,
    /// The hart that has sent it.
    pub source: u32,
    pub kind: Kind,
    /// The time itself in a synchronizing message, and in any other its change.
    pub timestamp: Option<u64>,
}

impl Message {
    /// Whether decoding can start with it.
    pub fn is_sync(&self) -> bool {
        matches!(self.kind, Kind::Branch(Branch { sync: Some(_), .. }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Branch(Branch),
    /// The branch message before it happened this many more times.
    Repeat(u64),
    /// The counter of halfwords was full, with this value.
    CountFull(u64),
    /// The history was full, this many times in a row.
    HistoryFull {
        history: History,
        times: u64,
    },
    /// Tracing stopped after a last run, for the reason in EVCODE.
    Stop {
        reason: u8,
        count: u64,
        history: Option<History>,
    },
    Ownership {
        privilege: Option<Privilege>,
        context: Option<Context>,
    },
    /// The encoder lost messages.
    Error {
        kind: u8,
        code: u64,
    },
    /// A message of Nexus or of a vendor that says nothing about the flow.
    Other,
    Malformed,
    /// It is no message, but the place where trace is missing between two buffers.
    Gap,
}

/// The value of a context register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Supervisor(u64),
    Hypervisor(u64),
}

/// A message that ends a run of instructions, and says where execution goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The reason for a synchronizing message. It can also come where nothing has branched.
    pub sync: Option<SyncReason>,
    pub cause: Cause,
    /// The length of the run in halfwords.
    pub count: u64,
    /// The address in a synchronizing message, and in any other its XOR with the one sent before.
    pub address: Option<u64>,
    pub history: Option<History>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A conditional branch was taken.
    Direct,
    /// A jump went to a target that is not in the code.
    Indirect,
    Trap(Trap),
}

/// The value of a SYNC field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SyncReason(pub u8);

impl SyncReason {
    pub const AFTER_OVERRUN: SyncReason = SyncReason(7);

    /// Whether the hart was reset, halted, not traced or powered down just before.
    pub fn is_restart(self) -> bool {
        matches!(self.0, 1 | 3 | 5 | 9)
    }

    /// Whether a vendor defines it. SiFive's encoders send lone addresses that way.
    pub fn is_vendors(self) -> bool {
        self.0 >= 14
    }
}

/// The outcomes of conditional branches, below a stop bit. The oldest is the highest. It is never
/// 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct History(pub u64);

impl History {
    pub fn len(self) -> u32 {
        self.0.ilog2()
    }

    /// Whether each branch was taken, the oldest first.
    #[inline]
    pub fn outcomes(self) -> impl Iterator<Item = bool> {
        (0..self.len()).rev().map(move |bit| self.0 >> bit & 1 != 0)
    }
}
