//! The flow of execution: edges, and the tokens that say which edge ran when.
//!
//! A program runs the same few thousand edges billions of times. A plugin describes each edge once and gets a number,
//! a *step*; from then on it sends only the number. The host counts and caches by that number.

use abi_stable::StableAbi;

/// A straight run of instructions, and how it ended.
///
/// | What happened | `start..end` | `last_length` | `target` | `flags` |
/// |---|---|---|---|---|
/// | A branch was taken | the run | the branch's | its target | `TAKEN` and the kind |
/// | A branch was not taken | the run | the branch's | `end` | the kind alone |
/// | The run was cut short | the run | 0 | `end` | 0 |
/// | An interrupt came before `end` ran | the run, maybe empty | 0 | the handler, or 0 | `TAKEN` and the kind |
/// | Trace began | `0..0` | 0 | the first address | `TAKEN`, `BRANCH`, `TRACE_BEGIN` |
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge {
    pub start: u64,
    /// Exclusive.
    pub end: u64,
    /// Where execution went next; 0 if that is not traced.
    pub target: u64,
    pub instructions: u32,
    /// Bits from [`branch`].
    pub flags: u32,
    /// The address space of the run.
    pub space: u32,
    pub target_space: u32,
    /// The branch's source is `end - last_length`.
    pub last_length: u8,
    /// The instruction set, a number of the plugin's choice that the host passes back to it.
    /// 0 must stand for the plugin's usual one, because the host passes 0 when it does not know.
    pub isa: u8,
    /// The exception level of the run, 0 to 3, or [`NO_LEVEL`].
    pub level: u8,
    pub target_level: u8,
    /// Zero.
    pub reserved: u32,
}

/// The level of an edge on a machine without exception levels, or when the trace does not tell.
pub const NO_LEVEL: u8 = 0xff;

impl Edge {
    /// The address that a branch sample gives as its source.
    #[inline]
    pub fn source(&self) -> u64 {
        self.end.wrapping_sub(u64::from(self.last_length))
    }

    #[inline]
    pub fn is_taken(&self) -> bool {
        self.flags & branch::TAKEN != 0
    }

    /// Trace begins at `target`.
    pub fn trace_begin(target: u64, space: u32, level: u8) -> Edge {
        let flags = branch::TAKEN | branch::BRANCH | branch::TRACE_BEGIN;
        Edge {
            target,
            flags,
            space,
            target_space: space,
            level,
            target_level: level,
            ..Edge::default()
        }
    }
}

/// An edge's flags. The low 16 bits are perf's `PERF_IP_FLAG_*`.
pub mod branch {
    pub const BRANCH: u32 = 1 << 0;
    pub const CALL: u32 = 1 << 1;
    pub const RETURN: u32 = 1 << 2;
    pub const CONDITIONAL: u32 = 1 << 3;
    /// With `CALL` a system call, with `RETURN` its return.
    pub const SYSCALL: u32 = 1 << 4;
    pub const ASYNC: u32 = 1 << 5;
    pub const INTERRUPT: u32 = 1 << 6;
    pub const TRANSACTION_ABORT: u32 = 1 << 7;
    pub const TRACE_BEGIN: u32 = 1 << 8;
    pub const TRACE_END: u32 = 1 << 9;
    pub const IN_TRANSACTION: u32 = 1 << 10;
    pub const VM_ENTRY: u32 = 1 << 11;
    pub const VM_EXIT: u32 = 1 << 12;
    pub const INTERRUPTS_DISABLED: u32 = 1 << 13;
    pub const INTERRUPTS_TOGGLED: u32 = 1 << 14;
    /// The bits that perf knows.
    pub const PERF_BITS: u32 = 0xffff;

    /// The target came from a register or memory. A jump that perf's flags call a return needs this to be told apart.
    pub const INDIRECT_JUMP: u32 = 1 << 28;
    pub const PREDICTED: u32 = 1 << 29;
    pub const MISPREDICTED: u32 = 1 << 30;
    /// The edge ends in a transfer of control, and so gives a branch sample.
    pub const TAKEN: u32 = 1 << 31;
}

/// A token is a `u32`: its kind in the top two bits, and a number below them.
pub mod token {
    pub const KIND: u32 = 3 << 30;
    pub const NUMBER: u32 = !KIND;

    /// The edge or path with this number ran.
    pub const STEP: u32 = 0;
    /// Time moves on by this many ticks. The new time dates the end of the next edge, and all that follows.
    pub const TIME: u32 = 1 << 30;
    /// This many more cycles have passed by the end of the next edge.
    pub const CYCLES: u32 = 2 << 30;
    /// A timing packet, before the next edge starts, set the hardware's clock this many ticks after the current time.
    pub const CLOCK: u32 = 3 << 30;
}
