//! What packets say about execution.

use std::fmt;

/// An instruction's address, with bit 0 set for T32 as in Arm's own branch targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CodeAddress(pub u64);

impl CodeAddress {
    pub fn new(address: u64, is_t32: bool) -> CodeAddress {
        CodeAddress(address | u64::from(is_t32))
    }

    pub fn address(self) -> u64 {
        self.0 & !1
    }

    pub fn is_t32(self) -> bool {
        self.0 & 1 != 0
    }
}

/// Outcomes in a row, the oldest in bit 0. A set bit (E) means taken or executed, and a clear one (N) not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Atoms {
    pub bits: u32,
    pub count: u8,
}

impl Atoms {
    pub const fn one(taken: bool) -> Atoms {
        Atoms {
            bits: taken as u32,
            count: 1,
        }
    }

    /// `taken` times E, and then `not_taken` times N.
    pub const fn run(taken: u8, not_taken: u8) -> Atoms {
        Atoms {
            bits: (1 << taken) - 1,
            count: taken + not_taken,
        }
    }

    pub fn iter(self) -> impl Iterator<Item = bool> {
        (0..self.count).map(move |index| self.bits >> index & 1 != 0)
    }
}

/// The state of the core. An id that is absent has not changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// `NO_LEVEL` if the protocol does not tell.
    pub level: u8,
    /// 0 non-secure, 1 secure, 2 realm, 3 root.
    pub security: u8,
    pub is_64_bit: bool,
    pub context_id: Option<u32>,
    pub vmid: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExceptionKind {
    SystemCall,
    /// SVC, HVC or SMC: only the code tells which.
    Call,
    /// Caused by an instruction.
    Fault,
    Interrupt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    pub number: u16,
    pub kind: ExceptionKind,
    /// Execution got as far as this. Without it, no instruction ran since the last element.
    pub returns_to: Option<CodeAddress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// One outcome for each branch or other waypoint.
    Atoms(Atoms),
    /// One outcome for each instruction, as ETMv3 has it.
    InstructionAtoms(Atoms),
    /// The last instruction did not complete after all.
    Retract,
    /// Execution goes on here.
    Address(CodeAddress),
    /// Execution went straight on to the branch at this address, and took it.
    SourceAddress(CodeAddress),
    /// Execution went straight on, up to and including the instruction at this address.
    WaypointUpdate(CodeAddress),
    /// Some instructions ran without trace of their branches, and then execution went on at `next`.
    Q {
        instructions: Option<u32>,
        next: CodeAddress,
    },
    Exception(Exception),
    ExceptionReturn,
    Context(Context),
    /// The return stack is empty from here, and this many elements before are still speculative.
    TraceInfo {
        speculative: u32,
        in_transaction: bool,
    },
    /// What follows does not continue what came before.
    TraceOn,
    /// The trace unit dropped trace.
    Overflow,
    Timestamp(u64),
    CycleCount(u32),
    TransactionStart,
    TransactionCommit,
    TransactionFailure,
    /// A TRCIT instruction wrote this.
    Instrumentation(u64),
    /// The oldest speculative elements did happen.
    Commit(u32),
    /// The newest speculative elements did not.
    Cancel(u32),
    /// The newest atom had the other outcome.
    Mispredict,
    /// All speculative elements are void, and trace stops until the next sync.
    Discard,
    /// Is committed like an atom, but says nothing about the flow.
    Placeholder,
}

impl fmt::Display for CodeAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "0x{:016X}{}",
            self.address(),
            if self.is_t32() { " (T32)" } else { "" }
        )
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Ctxt: AArch{}, ", if self.is_64_bit { 64 } else { 32 })?;
        if self.level <= 3 {
            write!(f, "EL{}, ", self.level)?;
        }
        f.write_str(["NS", "S", "Realm", "Root"][usize::from(self.security & 3)])?;
        self.context_id
            .iter()
            .try_for_each(|id| write!(f, "; CID=0x{id:08x}"))?;
        self.vmid
            .iter()
            .try_for_each(|id| write!(f, "; VMID=0x{id:04x}"))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Element::Atoms(atoms) | Element::InstructionAtoms(atoms) => atoms
                .iter()
                .try_for_each(|taken| f.write_str(if taken { "E" } else { "N" })),
            Element::Address(target)
            | Element::SourceAddress(target)
            | Element::WaypointUpdate(target) => {
                write!(f, "Addr={target}")
            }
            Element::Q {
                instructions: Some(count),
                next,
            } => write!(f, "Count({count}); Addr={next}"),
            Element::Q {
                instructions: None,
                next,
            } => write!(f, "Count(unknown); Addr={next}"),
            Element::Exception(Exception {
                number,
                kind,
                returns_to,
            }) => {
                write!(f, "Exception 0x{number:x} ({kind:?})")?;
                returns_to
                    .iter()
                    .try_for_each(|target| write!(f, "; Ret Addr={target}"))
            }
            Element::Context(context) => context.fmt(f),
            Element::TraceInfo {
                speculative,
                in_transaction,
            } => {
                write!(
                    f,
                    "SPEC={speculative}{}",
                    if *in_transaction {
                        "; in a transaction"
                    } else {
                        ""
                    }
                )
            }
            Element::Timestamp(ticks) => write!(f, "Updated val = {ticks:#x}"),
            Element::CycleCount(count) => write!(f, "Count={count:#x}"),
            Element::Instrumentation(value) => write!(f, "Payload={value:#x}"),
            other => write!(f, "{other:?}"),
        }
    }
}
