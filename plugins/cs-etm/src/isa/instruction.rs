//! What the decoder needs to know about an instruction.

use ptframe_sdk::branch;

/// One of Arm's instruction sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    A64,
    A32,
    T32,
}

/// A classified instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub kind: InstructionKind,
    /// The length in bytes.
    pub length: u8,
}

/// How an instruction affects the program flow and the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionKind {
    /// An instruction that affects neither.
    Plain,
    /// SVC.
    SystemCall,
    /// T32's IT, which makes this many of the next instructions conditional.
    IfThen(u8),
    /// WFI, WFE or one of their forms with a timeout.
    Wait,
    /// DMB or DSB.
    Barrier,
    /// ISB or TSTART. They are not branches, but every trace unit gives them an atom.
    Waypoint,
    /// A branch whose target is encoded in the instruction.
    Direct {
        target: u64,
        /// The instruction set at the target.
        isa: Isa,
        /// Whether the branch is a call.
        link: bool,
        conditional: bool,
    },
    /// A branch whose target must come from the trace.
    Indirect(Indirect),
}

/// The kinds of indirect branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indirect {
    Jump,
    Call,
    Return,
    ExceptionReturn,
}

impl InstructionKind {
    /// Returns the branch flags that perf gives the instruction.
    pub fn flags(self) -> u32 {
        match self {
            Self::Direct { link: true, .. } => branch::BRANCH | branch::CALL,
            Self::Direct {
                conditional: true, ..
            } => branch::BRANCH | branch::CONDITIONAL,
            Self::Direct { .. } => branch::BRANCH,
            Self::Indirect(Indirect::Call) => branch::BRANCH | branch::CALL,
            Self::Indirect(Indirect::Return) => branch::BRANCH | branch::RETURN,
            Self::Indirect(Indirect::Jump) => {
                branch::BRANCH | branch::RETURN | branch::INDIRECT_JUMP
            }
            _ => 0,
        }
    }
}
