//! Classifies Arm instructions with masks, which is over a thousand times faster than a disassembler.

mod a32;
mod a64;
mod disassemble;
mod t32;

pub use disassemble::disassemble;
use ptframe_sdk::branch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    A64,
    A32,
    T32,
}

/// Which instructions besides branches and ISB get an atom. That depends on the trace unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waypoints {
    /// WFI, WFE and their forms with a timeout.
    pub waits: bool,
    /// DMB and DSB.
    pub barriers: bool,
}

/// All that decides where a block ends, packed as the `isa` of places and edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IsaMode(pub u8);

impl IsaMode {
    const ISA: u8 = 3;
    const WAITS: u8 = 4;
    const BARRIERS: u8 = 8;

    pub fn new(isa: Isa, waypoints: Waypoints) -> IsaMode {
        IsaMode(
            isa as u8
                | (u8::from(waypoints.waits) * IsaMode::WAITS)
                | (u8::from(waypoints.barriers) * IsaMode::BARRIERS),
        )
    }

    pub fn isa(self) -> Isa {
        match self.0 & IsaMode::ISA {
            0 => Isa::A64,
            1 => Isa::A32,
            _ => Isa::T32,
        }
    }

    pub fn with_isa(self, isa: Isa) -> IsaMode {
        IsaMode(self.0 & !IsaMode::ISA | isa as u8)
    }

    /// Whether an instruction of this kind gets an atom, and so ends a block.
    pub fn stops_at(self, kind: InstructionKind) -> bool {
        match kind {
            InstructionKind::Plain | InstructionKind::SystemCall | InstructionKind::IfThen(_) => {
                false
            }
            InstructionKind::Wait => self.0 & IsaMode::WAITS != 0,
            InstructionKind::Barrier => self.0 & IsaMode::BARRIERS != 0,
            InstructionKind::Waypoint
            | InstructionKind::Direct { .. }
            | InstructionKind::Indirect(_) => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionKind {
    Plain,
    SystemCall,
    /// Makes this many instructions conditional.
    IfThen(u8),
    Wait,
    Barrier,
    /// Gets an atom from every trace unit, but is no branch: ISB and TSTART.
    Waypoint,
    Direct {
        target: u64,
        isa: Isa,
        link: bool,
        conditional: bool,
    },
    Indirect(Indirect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indirect {
    Jump,
    Call,
    Return,
    ExceptionReturn,
}

impl InstructionKind {
    /// The flags that perf gives the instruction.
    pub fn flags(self) -> u32 {
        match self {
            InstructionKind::Direct { link: true, .. } => branch::BRANCH | branch::CALL,
            InstructionKind::Direct {
                conditional: true, ..
            } => branch::BRANCH | branch::CONDITIONAL,
            InstructionKind::Direct { .. } => branch::BRANCH,
            InstructionKind::Indirect(Indirect::Call) => branch::BRANCH | branch::CALL,
            InstructionKind::Indirect(Indirect::Return) => branch::BRANCH | branch::RETURN,
            InstructionKind::Indirect(Indirect::Jump) => {
                branch::BRANCH | branch::RETURN | branch::INDIRECT_JUMP
            }
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub kind: InstructionKind,
    pub length: u8,
}

/// The instruction at the start of `code`, unless it is cut short.
#[inline]
pub fn classify(isa: Isa, address: u64, code: &[u8]) -> Option<Instruction> {
    let word = || code.first_chunk().copied().map(u32::from_le_bytes);
    let (kind, length) = match isa {
        Isa::A64 => (a64::classify(address, word()?), 4),
        Isa::A32 => (a32::classify(address as u32, word()?), 4),
        Isa::T32 => match u16::from_le_bytes(*code.first_chunk()?) {
            half @ ..0xe800 => (t32::classify_narrow(address as u32, half.into()), 2),
            _ => (
                t32::classify_wide(address as u32, word()?.rotate_left(16)),
                4,
            ),
        },
    };
    Some(Instruction { kind, length })
}

/// `width` bits of `word`, from bit `low` up.
fn field(word: u32, low: u32, width: u32) -> u32 {
    (word >> low) & ((1 << width) - 1)
}

fn sign_extend(value: u32, width: u32) -> i32 {
    ((value << (32 - width)) as i32) >> (32 - width)
}
