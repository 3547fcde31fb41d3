//! Which instructions end a block.
//!
//! An instruction that gets an atom is a *waypoint*. That is the word of PTM's manual and of
//! OpenCSD; ETE's manual calls it a P0 instruction. A block runs up to and including a waypoint.

use super::instruction::{InstructionKind, Isa};

/// The instructions that only some trace units treat as waypoints. Branches and ISB always are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OptionalWaypoints {
    /// WFI, WFE and their forms with a timeout.
    pub waits: bool,
    /// DMB and DSB.
    pub barriers: bool,
}

/// An instruction set and a trace unit's optional waypoints, packed into the `isa` byte of the
/// SDK's places and edges. Together they decide where a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IsaMode(pub u8);

impl IsaMode {
    const ISA_MASK: u8 = 0b0011;
    const WAITS: u8 = 0b0100;
    const BARRIERS: u8 = 0b1000;

    pub fn new(isa: Isa, waypoints: OptionalWaypoints) -> IsaMode {
        let waits = u8::from(waypoints.waits) * IsaMode::WAITS;
        let barriers = u8::from(waypoints.barriers) * IsaMode::BARRIERS;
        IsaMode(isa as u8 | waits | barriers)
    }

    pub fn isa(self) -> Isa {
        match self.0 & IsaMode::ISA_MASK {
            0 => Isa::A64,
            1 => Isa::A32,
            _ => Isa::T32,
        }
    }

    /// Returns the mode with the same optional waypoints and another instruction set.
    pub fn with_isa(self, isa: Isa) -> IsaMode {
        IsaMode(self.0 & !IsaMode::ISA_MASK | isa as u8)
    }

    /// Returns whether an instruction of this kind gets an atom, and so ends a block.
    pub fn is_waypoint(self, kind: InstructionKind) -> bool {
        use InstructionKind::*;
        match kind {
            Plain | SystemCall | IfThen(_) => false,
            Wait => self.0 & IsaMode::WAITS != 0,
            Barrier => self.0 & IsaMode::BARRIERS != 0,
            Waypoint | Direct { .. } | Indirect(_) => true,
        }
    }
}
