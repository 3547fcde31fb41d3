//! Reads runs of instructions from the host's code, and describes them as edges and blocks.

use ptframe_sdk::{Edge, Exit, Host, Place, Shape, branch};

use crate::isa::{Indirect, Instruction, InstructionKind, Isa, IsaMode, classify, is_undefined};
use crate::packets::CodeAddress;

/// No run is read further than this. It is far above real straight-line code, and bounds the time
/// that a wrong address into data can cost.
const MAX_RUN_INSTRUCTIONS: u32 = 1 << 18;

const MAX_INSTRUCTION_LENGTH: usize = 4;

/// The [`Shape::tag`] of a block that ends in an exception return.
pub const EXCEPTION_RETURN_TAG: u8 = 1;
/// The [`Shape::tag`] of a block that runs through undefined instructions.
pub const UNDEFINED_TAG: u8 = 2;

/// A sequence of instructions that lie one after another.
#[derive(Clone, Copy)]
pub struct Run {
    /// Where the run starts.
    pub place: Place,
    /// The address after its last instruction.
    pub end: u64,
    pub instructions: u32,
    pub last: Instruction,
    /// This is false if the code ended before the run should have.
    pub is_complete: bool,
}

impl Run {
    /// Makes a run of no instructions.
    pub fn empty(place: Place) -> Run {
        Run {
            place,
            end: place.address,
            instructions: 0,
            last: Instruction {
                kind: InstructionKind::Plain,
                length: 0,
            },
            is_complete: false,
        }
    }

    /// Reads instructions from `place` until `is_complete` accepts the run, or the code ends. It
    /// also ends at an undefined instruction.
    pub fn read_until(host: &Host, place: Place, is_complete: impl FnMut(&Run) -> bool) -> Run {
        Run::read(host, place, true, is_complete)
    }

    /// Does the same, but takes undefined instructions for plain ones.
    pub fn read_anything_until(
        host: &Host,
        place: Place,
        is_complete: impl FnMut(&Run) -> bool,
    ) -> Run {
        Run::read(host, place, false, is_complete)
    }

    fn read(
        host: &Host,
        place: Place,
        stops_at_undefined: bool,
        mut is_complete: impl FnMut(&Run) -> bool,
    ) -> Run {
        let isa = IsaMode(place.isa).isa();
        let mut run = Run::empty(place);
        let mut code: &[u8] = &[];
        // How many more instructions an IT instruction makes conditional.
        let mut left_in_it_block: u8 = 0;
        while !run.is_complete && run.instructions < MAX_RUN_INSTRUCTIONS {
            if code.len() < MAX_INSTRUCTION_LENGTH {
                code = host.code(place.space, run.end).from(run.end);
            }
            if code.is_empty() {
                break;
            }
            let classify_across_regions = || {
                let mut buffer = [0; MAX_INSTRUCTION_LENGTH];
                classify(isa, run.end, host.read(place.space, run.end, &mut buffer))
            };
            let found = classify(isa, run.end, code).or_else(classify_across_regions);
            let Some(mut instruction) = found else {
                break;
            };
            let Some(end) = run.end.checked_add(instruction.length.into()) else {
                break;
            };
            // An IT instruction can make the core skip an undefined one.
            let traps = stops_at_undefined && left_in_it_block == 0 && is_undefined(isa, code);
            let before = run;
            if let InstructionKind::Direct { conditional, .. } = &mut instruction.kind {
                *conditional |= left_in_it_block != 0;
            }
            left_in_it_block = match instruction.kind {
                InstructionKind::IfThen(count) => count,
                _ => left_in_it_block.saturating_sub(1),
            };
            code = code.get(instruction.length.into()..).unwrap_or_default();
            run.end = end;
            run.instructions += 1;
            run.last = instruction;
            run.is_complete = is_complete(&run);
            // A run may end with an undefined instruction, where the trace has its exception.
            if traps && !run.is_complete {
                return before;
            }
        }
        run
    }

    /// Reads up to and including the next instruction that gets an atom.
    pub fn read_block(host: &Host, place: Place) -> Run {
        Run::read_until(host, place, Run::ends_in_waypoint)
    }

    pub fn ends_in_waypoint(&self) -> bool {
        IsaMode(self.place.isa).is_waypoint(self.last.kind)
    }

    pub fn ends_in_branch(&self) -> bool {
        matches!(
            self.last.kind,
            InstructionKind::Direct { .. } | InstructionKind::Indirect(_)
        )
    }

    /// Returns the edge on which the last instruction falls through.
    pub fn edge(&self) -> Edge {
        let place = self.place;
        Edge {
            start: place.address,
            end: self.end,
            target: self.end,
            instructions: self.instructions,
            flags: u32::from(place.flags) | self.last.kind.flags(),
            space: place.space,
            target_space: place.space,
            last_length: self.last.length,
            isa: place.isa,
            level: place.level,
            target_level: place.level,
            reserved: 0,
        }
    }

    /// Describes a run from [`read_block`](Self::read_block) for the SDK's block cache.
    pub fn shape(&self) -> Shape {
        let mode = IsaMode(self.place.isa);
        let kind = self.last.kind;
        let mut shape = Shape {
            end: self.end,
            target: 0,
            instructions: self.instructions,
            flags: kind.flags(),
            last_length: 0,
            target_isa: mode.0,
            exit: Exit::NoCode,
            tag: 0,
        };
        if kind == InstructionKind::Indirect(Indirect::ExceptionReturn) {
            shape.tag = EXCEPTION_RETURN_TAG;
        }
        if !self.is_complete {
            return shape;
        }
        shape.last_length = self.last.length;
        match kind {
            InstructionKind::Direct {
                target,
                isa,
                conditional,
                ..
            } => {
                shape.exit = if conditional {
                    Exit::Conditional
                } else {
                    Exit::Direct
                };
                shape.target = target;
                shape.target_isa = mode.with_isa(isa).0;
            }
            InstructionKind::Indirect(_) => shape.exit = Exit::Indirect,
            _ => shape.exit = Exit::FallThrough,
        }
        shape
    }
}

/// Returns whether a block ends in a branch that has no condition, so that an N atom contradicts
/// it. `mode` is the byte of an [`IsaMode`].
pub fn always_branches(shape: &Shape, mode: u8) -> bool {
    /// An IT instruction makes up to this many instructions conditional.
    const MAX_IT_BLOCK: u32 = 4;

    match IsaMode(mode).isa() {
        Isa::A64 => matches!(shape.exit, Exit::Direct | Exit::Indirect),
        Isa::A32 => shape.exit == Exit::Direct,
        // A shorter block may start after the IT instruction that its branch depends on.
        Isa::T32 => shape.exit == Exit::Direct && shape.instructions > MAX_IT_BLOCK,
    }
}

/// Adds the T32 bit to an address. `mode` is the byte of an [`IsaMode`].
pub fn code_address(address: u64, mode: u8) -> CodeAddress {
    CodeAddress::new(address, IsaMode(mode).isa() == Isa::T32)
}

/// Returns whether the instruction that ends at the address `end` is an SVC.
pub fn follows_system_call(host: &Host, space: u32, mode: u8, end: u64) -> bool {
    let isa = IsaMode(mode).isa();
    let svc_length = if isa == Isa::T32 { 2 } else { 4 };
    let address = end.wrapping_sub(svc_length);
    let instruction = classify(isa, address, host.code(space, address).from(address));
    instruction.is_some_and(|instruction| instruction.kind == InstructionKind::SystemCall)
}

/// Returns an edge with the same instructions, but without a branch at their end.
pub fn without_branch(edge: Edge) -> Edge {
    Edge {
        flags: edge.flags & branch::IN_TRANSACTION,
        last_length: 0,
        ..edge
    }
}

/// Returns `edge` as a taken branch to `place`.
pub fn taken_to(edge: Edge, place: Place) -> Edge {
    Edge {
        target: place.address,
        target_space: place.space,
        target_level: place.level,
        flags: edge.flags | branch::TAKEN,
        ..edge
    }
}
