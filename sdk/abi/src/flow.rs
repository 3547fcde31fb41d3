//! The flow of execution: edges, and the tokens that say which edge ran when.
//!
//! A program runs the same few thousand edges billions of times. So a plugin describes each edge
//! once, and the host gives it a number, called a *step*. From then on the plugin sends only that
//! number, and the host counts and caches by it.

use abi_stable::StableAbi;

/// A run of consecutive instructions, and how it ended.
///
/// | What happened | `start..end` | `last_length` | `target` | `flags` |
/// |---|---|---|---|---|
/// | A branch was taken | the run | the branch's | its target | `TAKEN` and the kind |
/// | A branch was not taken | the run | the branch's | `end` | the kind alone |
/// | The run was cut short | the run | 0 | `end` | 0 |
/// | An interrupt came before `end` ran | the run | 0 | the handler, or 0 | `TAKEN` and the kind |
/// | Tracing began | `0..0` | 0 | the first address | `TAKEN`, `BRANCH`, `TRACE_BEGIN` |
///
/// "The kind" is the flags that say what sort of branch it is, such as `BRANCH | CALL`. The run
/// before an interrupt may be empty. `spec/flow.md` lists every case.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge {
    /// The address of the run's first instruction.
    pub start: u64,
    /// The address just past the run's last instruction. It is less than 4 GiB after `start`.
    pub end: u64,
    /// The address at which execution went on, or 0 if that is not traced.
    pub target: u64,
    /// The number of instructions in the run, with its branch. It is at most 2^24, and at most the
    /// run's length in bytes.
    pub instructions: u32,
    /// How the run ended: bits from [`branch`].
    pub flags: u32,
    /// The address space of the run.
    pub space: u32,
    /// The address space of `target`.
    pub target_space: u32,
    /// The length in bytes of the branch that ends the run, or 0 if no branch instruction ends it.
    /// The branch's address is `end - last_length`.
    pub last_length: u8,
    /// The run's instruction set. The plugin chooses the numbers, and the host only passes them
    /// back. 0 must mean the plugin's usual instruction set, because the host passes 0 when it does
    /// not know.
    pub isa: u8,
    /// The exception level of the run: 0 to 3, one that the plugin names, or [`NO_LEVEL`].
    pub level: u8,
    /// The exception level at `target`: 0 to 3, one that the plugin names, or [`NO_LEVEL`].
    pub target_level: u8,
    /// Must be 0.
    pub reserved: u32,
}

/// The exception level to give if the machine has none, or if the trace does not record it.
pub const NO_LEVEL: u8 = 0xff;

impl Edge {
    /// Returns the source address of the edge's branch sample: the branch instruction, or `end` if
    /// there is none.
    #[inline]
    pub fn source(&self) -> u64 {
        self.end.wrapping_sub(u64::from(self.last_length))
    }

    /// Returns whether the edge ends in a transfer of control, and so gives a branch sample.
    #[inline]
    pub fn is_taken(&self) -> bool {
        self.flags & branch::TAKEN != 0
    }

    /// Makes the edge that says that tracing begins at `target`. Its run is empty.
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

/// The flags of an edge. The low 16 bits are perf's `PERF_IP_FLAG_*`.
pub mod branch {
    /// The run ends in a branch of any kind, taken or not. The other flags say which kind.
    pub const BRANCH: u32 = 1 << 0;
    /// The branch is a call. The host pushes the edge's `end` on the call stack.
    pub const CALL: u32 = 1 << 1;
    /// The branch is a return.
    pub const RETURN: u32 = 1 << 2;
    /// The branch is conditional. `TAKEN` says which way it went.
    pub const CONDITIONAL: u32 = 1 << 3;
    /// With `CALL`, the branch is a system call. With `RETURN`, it is the return from one.
    pub const SYSCALL: u32 = 1 << 4;
    /// No instruction caused the transfer of control, as with a hardware interrupt.
    pub const ASYNC: u32 = 1 << 5;
    /// With `CALL`, the branch is an interrupt or an exception. With `RETURN`, it is the return
    /// from one.
    pub const INTERRUPT: u32 = 1 << 6;
    /// A hardware transaction aborted, and `target` is its abort handler.
    pub const TRANSACTION_ABORT: u32 = 1 << 7;
    /// Tracing begins at `target`.
    pub const TRACE_BEGIN: u32 = 1 << 8;
    /// Tracing ends with this edge.
    pub const TRACE_END: u32 = 1 << 9;
    /// The edge ran inside a hardware transaction.
    pub const IN_TRANSACTION: u32 = 1 << 10;
    /// With `CALL`, the branch enters a virtual machine's guest.
    pub const VM_ENTRY: u32 = 1 << 11;
    /// With `CALL`, the branch leaves a virtual machine's guest.
    pub const VM_EXIT: u32 = 1 << 12;
    /// The edge ran with interrupts disabled.
    pub const INTERRUPTS_DISABLED: u32 = 1 << 13;
    /// The branch enabled or disabled interrupts.
    pub const INTERRUPTS_TOGGLED: u32 = 1 << 14;
    /// The mask of the flags that perf defines. The flags above it are ptframe's own.
    pub const PERF_BITS: u32 = 0xffff;

    /// With `TRACE_END`, the run's last instruction did not branch. `TAKEN` is set only so that the
    /// end of the trace gives a sample.
    pub const FALLS_THROUGH: u32 = 1 << 26;
    /// The edge gives no branch sample, because perf has none for it. It counts everywhere else.
    pub const NO_SAMPLE: u32 = 1 << 27;
    /// The branch is a jump whose target came from a register or from memory. perf flags Arm's
    /// indirect jumps as `RETURN`, and this tells them from real returns.
    pub const INDIRECT_JUMP: u32 = 1 << 28;
    /// The CPU predicted the branch correctly. If the trace does not say, set neither this nor
    /// `MISPREDICTED`.
    pub const PREDICTED: u32 = 1 << 29;
    /// The CPU mispredicted the branch.
    pub const MISPREDICTED: u32 = 1 << 30;
    /// The edge ends in a transfer of control, and so gives a branch sample.
    pub const TAKEN: u32 = 1 << 31;
}

/// The kinds of token. A token is a 32-bit word with its kind in the top two bits and a number `n`
/// in the other 30.
pub mod token {
    /// The mask of a token's kind.
    pub const KIND: u32 = 3 << 30;
    /// The mask of a token's number, and so the highest number.
    pub const NUMBER: u32 = !KIND;

    /// The edge or path with step number `n` ran. This kind is 0, so a step is its own token.
    pub const STEP: u32 = 0;
    /// The current time advances by `n` ticks. The next edge ends at the new time, and so does all
    /// that follows until the time changes again.
    pub const TIME: u32 = 1 << 30;
    /// `n` more cycles have passed by the end of the next edge.
    pub const CYCLES: u32 = 2 << 30;
    /// Before the next edge starts, a timing packet set the hardware's clock to `n` ticks after the
    /// current time. The host uses this to sample by time. The current time does not change.
    pub const CLOCK: u32 = 3 << 30;
}
