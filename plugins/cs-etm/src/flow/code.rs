//! Reads runs of instructions from the host's code.

use ptframe_sdk::{Edge, Exit, Host, Place, Shape, branch};

use crate::isa::{Indirect, Instruction, InstructionKind, Isa, IsaMode, classify};
use crate::packets::CodeAddress;

/// Far above real straight-line code. It bounds the time that a wrong address into data can cost.
const MAX_RUN_INSTRUCTIONS: u32 = 1 << 18;

/// In a [`Shape`]'s tag: the block ends in an exception return.
pub const ENDS_EXCEPTION: u8 = 1;

#[derive(Clone, Copy)]
pub struct Run {
    pub place: Place,
    pub end: u64,
    pub instructions: u32,
    pub last: Instruction,
    /// False if the code ended first.
    pub is_complete: bool,
}

impl Run {
    pub fn empty(place: Place) -> Run {
        let last = Instruction {
            kind: InstructionKind::Plain,
            length: 0,
        };
        Run {
            place,
            end: place.address,
            instructions: 0,
            last,
            is_complete: false,
        }
    }

    /// Reads instructions from `place` until `is_complete` says so.
    pub fn read(host: &Host, place: Place, mut is_complete: impl FnMut(&Run) -> bool) -> Run {
        let (mut run, isa) = (Run::empty(place), IsaMode(place.isa).isa());
        let (mut code, mut conditional_left): (&[u8], u8) = (&[], 0);
        while !run.is_complete && run.instructions < MAX_RUN_INSTRUCTIONS {
            if code.len() < 4 {
                code = host.code(place.space, run.end).from(run.end);
            }
            let straddling =
                || classify(isa, run.end, host.read(place.space, run.end, &mut [0; 4]));
            let found = if code.is_empty() {
                None
            } else {
                classify(isa, run.end, code).or_else(straddling)
            };
            let Some((mut last, end)) =
                found.and_then(|it| Some((it, run.end.checked_add(it.length.into())?)))
            else {
                break;
            };
            if let InstructionKind::Direct { conditional, .. } = &mut last.kind {
                *conditional |= conditional_left != 0;
            }
            conditional_left = if let InstructionKind::IfThen(count) = last.kind {
                count
            } else {
                conditional_left.saturating_sub(1)
            };
            code = code.get(last.length.into()..).unwrap_or_default();
            (run.end, run.instructions, run.last) = (end, run.instructions + 1, last);
            run.is_complete = is_complete(&run);
        }
        run
    }

    /// Reads up to the next instruction that gets an atom.
    pub fn block(host: &Host, place: Place) -> Run {
        Run::read(host, place, Run::is_at_waypoint)
    }

    pub fn is_at_waypoint(&self) -> bool {
        IsaMode(self.place.isa).stops_at(self.last.kind)
    }

    pub fn is_at_branch(&self) -> bool {
        matches!(
            self.last.kind,
            InstructionKind::Direct { .. } | InstructionKind::Indirect(_)
        )
    }

    /// The edge on which the run goes straight on.
    pub fn edge(&self) -> Edge {
        let Place {
            address,
            space,
            isa,
            level,
            flags,
        } = self.place;
        Edge {
            start: address,
            end: self.end,
            target: self.end,
            instructions: self.instructions,
            flags: u32::from(flags) | self.last.kind.flags(),
            space,
            target_space: space,
            last_length: self.last.length,
            isa,
            level,
            target_level: level,
            reserved: 0,
        }
    }

    pub fn shape(&self) -> Shape {
        let mode = IsaMode(self.place.isa);
        let (exit, target, target_isa) = match self.last.kind {
            _ if !self.is_complete => (Exit::NoCode, 0, mode.isa()),
            InstructionKind::Direct {
                target,
                isa,
                conditional: true,
                ..
            } => (Exit::Conditional, target, isa),
            InstructionKind::Direct { target, isa, .. } => (Exit::Direct, target, isa),
            InstructionKind::Indirect(_) => (Exit::Indirect, 0, mode.isa()),
            _ => (Exit::FallThrough, 0, mode.isa()),
        };
        Shape {
            end: self.end,
            target,
            instructions: self.instructions,
            flags: self.last.kind.flags(),
            last_length: if self.is_complete {
                self.last.length
            } else {
                0
            },
            target_isa: mode.with_isa(target_isa).0,
            exit,
            tag: if self.last.kind == InstructionKind::Indirect(Indirect::ExceptionReturn) {
                ENDS_EXCEPTION
            } else {
                0
            },
        }
    }
}

pub fn target(address: u64, mode: u8) -> CodeAddress {
    CodeAddress::new(address, IsaMode(mode).isa() == Isa::T32)
}

/// Whether the instruction that ends at `end` is an SVC.
pub fn follows_system_call(host: &Host, space: u32, mode: u8, end: u64) -> bool {
    let isa = IsaMode(mode).isa();
    let address = end.wrapping_sub(if isa == Isa::T32 { 2 } else { 4 });
    classify(isa, address, host.code(space, address).from(address))
        .is_some_and(|it| it.kind == InstructionKind::SystemCall)
}

/// The run of `edge` alone, without how it ended.
pub fn cut_short(edge: Edge) -> Edge {
    Edge {
        flags: edge.flags & branch::IN_TRANSACTION,
        last_length: 0,
        ..edge
    }
}

/// `edge`, taken to `place`.
pub fn taken_to(edge: Edge, place: Place) -> Edge {
    let flags = edge.flags | branch::TAKEN;
    Edge {
        target: place.address,
        target_space: place.space,
        target_level: place.level,
        flags,
        ..edge
    }
}
