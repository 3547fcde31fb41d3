//! Trace elements, which are what packets say about execution. They are the same for all
//! protocols, and are displayed as `ptframe dump` lists them.

use std::fmt;

use crate::unit::ThreadIdRegister;

/// An instruction's address, with bit 0 set for T32 as in Arm's own branch targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CodeAddress(pub u64);

impl CodeAddress {
    pub fn new(address: u64, is_t32: bool) -> CodeAddress {
        CodeAddress(address | u64::from(is_t32))
    }

    /// Returns the address without the T32 bit.
    pub fn address(self) -> u64 {
        self.0 & !1
    }

    pub fn is_t32(self) -> bool {
        self.0 & 1 != 0
    }
}

/// A sequence of atoms. An E atom means taken or executed, and an N atom means not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Atoms {
    /// A bit for each atom, which is set for E. The oldest is bit 0.
    pub bits: u32,
    pub count: u8,
}

impl Atoms {
    /// Makes a single atom.
    pub const fn one(taken: bool) -> Atoms {
        Atoms {
            bits: taken as u32,
            count: 1,
        }
    }

    /// Makes `e_count` E atoms followed by `n_count` N atoms.
    pub const fn e_then_n(e_count: u8, n_count: u8) -> Atoms {
        Atoms {
            bits: (1 << e_count) - 1,
            count: e_count + n_count,
        }
    }

    /// Returns true for each E and false for each N, oldest first.
    pub fn iter(self) -> impl Iterator<Item = bool> {
        (0..self.count).map(move |index| self.bits >> index & 1 != 0)
    }
}

/// The execution context of the core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// The exception level, or `NO_LEVEL` if the protocol does not give it.
    pub level: u8,
    /// The security state: 0 is non-secure, 1 secure, 2 realm and 3 root.
    pub security: u8,
    /// Whether the core is in AArch64 state.
    pub is_64_bit: bool,
    /// The context ID, or `None` if it has not changed.
    pub context_id: Option<u32>,
    /// The VMID, or `None` if it has not changed.
    pub vmid: Option<u32>,
}

impl Context {
    /// Returns the thread ID, if the context includes the register that holds it.
    pub fn thread_id(&self, register: ThreadIdRegister) -> Option<u32> {
        match register {
            ThreadIdRegister::Untraced => None,
            ThreadIdRegister::ContextId => self.context_id,
            ThreadIdRegister::Vmid => self.vmid,
        }
    }
}

/// The classes of exception that perf gives different flags. A dump prints the variants' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExceptionKind {
    /// The exception of an SVC.
    SystemCall,
    /// The exception of an SVC, HVC or SMC. Only the code tells which.
    Call,
    /// Any other exception that an instruction caused.
    Fault,
    /// An asynchronous exception.
    Interrupt,
}

/// An exception that the core took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    /// The protocol's number for the type of exception.
    pub number: u16,
    pub kind: ExceptionKind,
    /// The preferred return address, which is how far execution got. If it is `None`, no
    /// instruction ran since the last element.
    pub return_address: Option<CodeAddress>,
}

/// One fact about execution. A dump prints the names of the variants that have no text of their
/// own below, so renaming one changes the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// These are the outcomes of the next branches or other waypoints.
    Atoms(Atoms),
    /// These are the outcomes of the next instructions. ETMv3 has an atom for every instruction.
    InstructionAtoms(Atoms),
    /// ETMv3: an exception cancelled the last instruction, so it did not complete after all.
    Retract,
    /// Execution continues at this address.
    Address(CodeAddress),
    /// ETE: no branch was taken until the one at this address, which was.
    SourceAddress(CodeAddress),
    /// PTM: execution went straight on, up to and including the instruction at this address.
    WaypointUpdate(CodeAddress),
    /// Some instructions ran without trace of their branches, and execution continues at `next`.
    Q {
        /// How many instructions ran, if the packet says.
        instructions: Option<u32>,
        next: CodeAddress,
    },
    /// The core took an exception.
    Exception(Exception),
    /// The last waypoint returned from an exception.
    ExceptionReturn,
    /// The instructions that follow run in this context.
    Context(Context),
    /// The trace unit restates its state, and its return stack is empty from here.
    TraceInfo {
        /// How many P0 elements before this one are still speculative.
        speculation_depth: u32,
        in_transaction: bool,
    },
    /// What follows does not continue what came before.
    TraceOn,
    /// The trace unit dropped trace.
    Overflow,
    /// The trace's clock had this value.
    Timestamp(u64),
    /// This many cycles have passed since the last count.
    CycleCount(u32),
    /// ETE: a transaction started.
    TransactionStart,
    /// ETE: the transaction succeeded.
    TransactionCommit,
    /// ETE: the transaction was rolled back.
    TransactionFailure,
    /// ETE: a TRCIT instruction wrote this value.
    Instrumentation(u64),
    /// This many of the oldest speculative P0 elements did happen.
    Commit(u32),
    /// This many of the newest speculative P0 elements did not happen.
    Cancel(u32),
    /// The newest atom had the other outcome.
    Mispredict,
    /// All speculative elements are void, and trace stops until the next A-sync.
    Discard,
    /// This stands for a P0 element that says nothing about the flow, but that commits count.
    Placeholder,
}

impl fmt::Display for CodeAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "0x{:016X}", self.address())?;
        if self.is_t32() {
            f.write_str(" (T32)")?;
        }
        Ok(())
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Ctxt: AArch{}, ", if self.is_64_bit { 64 } else { 32 })?;
        if self.level <= 3 {
            write!(f, "EL{}, ", self.level)?;
        }
        f.write_str(["NS", "S", "Realm", "Root"][usize::from(self.security & 3)])?;
        if let Some(id) = self.context_id {
            write!(f, "; CID=0x{id:08x}")?;
        }
        if let Some(id) = self.vmid {
            write!(f, "; VMID=0x{id:04x}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Exception 0x{:x} ({:?})", self.number, self.kind)?;
        if let Some(address) = self.return_address {
            write!(f, "; Ret Addr={address}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Element::Atoms(atoms) | Element::InstructionAtoms(atoms) => {
                for taken in atoms.iter() {
                    f.write_str(if taken { "E" } else { "N" })?;
                }
                Ok(())
            }
            Element::Address(address)
            | Element::SourceAddress(address)
            | Element::WaypointUpdate(address) => write!(f, "Addr={address}"),
            Element::Q { instructions, next } => match instructions {
                Some(count) => write!(f, "Count({count}); Addr={next}"),
                None => write!(f, "Count(unknown); Addr={next}"),
            },
            Element::Exception(exception) => exception.fmt(f),
            Element::Context(context) => context.fmt(f),
            Element::TraceInfo {
                speculation_depth,
                in_transaction,
            } => {
                write!(f, "SPEC={speculation_depth}")?;
                if in_transaction {
                    f.write_str("; in a transaction")?;
                }
                Ok(())
            }
            Element::Timestamp(ticks) => write!(f, "Updated val = {ticks:#x}"),
            Element::CycleCount(count) => write!(f, "Count={count:#x}"),
            Element::Instrumentation(value) => write!(f, "Payload={value:#x}"),
            other => write!(f, "{other:?}"),
        }
    }
}
