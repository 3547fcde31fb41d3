//! Gives the crate's tracer its instructions, from the walker's blocks.
//!
//! The tracer takes one instruction at a time. To save it most of those steps, all that comes
//! before a block's branch is shown to it as one jump to that branch.

use ptframe_riscv::{Walker, tag};
use ptframe_sdk::{Exit, Shape};
use riscv_etrace::binary::Binary;
use riscv_etrace::instruction::info::Info;
use riscv_etrace::instruction::{Instruction, Size};
use std::cell::RefCell;

/// What the tracer needs to know of an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    pub kind: Kind,
    /// The distance to its target, if the code tells it.
    distance: i32,
    /// The [`tag`] of the block that it ends, or 0.
    pub tag: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// One instruction that is no branch.
    #[default]
    Plain,
    /// Any number of those.
    Run,
    Conditional,
    Inferable,
    Uninferable,
}

impl Info for Effect {
    type Register = ();

    fn branch_target(&self) -> Option<i16> {
        (self.kind == Kind::Conditional).then_some(self.distance as i16)
    }

    fn inferable_jump_target(&self) -> Option<i32> {
        matches!(self.kind, Kind::Run | Kind::Inferable).then_some(self.distance)
    }

    fn uninferable_jump_target(&self) -> Option<((), i16)> {
        (self.kind == Kind::Uninferable).then_some(((), 0))
    }

    fn upper_immediate(&self, _pc: u64) -> Option<((), u64)> {
        None
    }

    fn is_return_from_trap(&self) -> bool {
        false
    }

    fn is_ecall_or_ebreak(&self) -> bool {
        self.tag & tag::ECALL != 0
    }

    fn is_call(&self) -> bool {
        self.tag & (tag::PUSHES | tag::POPS) == tag::PUSHES
    }

    fn is_return(&self) -> bool {
        self.tag & (tag::PUSHES | tag::POPS) == tag::POPS
    }

    fn ignored() -> Self {
        Effect::default()
    }
}

/// There is no instruction at the address.
#[derive(Debug)]
pub struct NoCode;

pub struct Code<'r, 'a, 'h> {
    walker: &'r RefCell<Walker<'a, 'h>>,
    infers_sequential_jumps: bool,
    /// The address in the current packet. The tracer may stop there, so no run may pass over it.
    pub reported: u64,
    /// Whether the code at that address is not to be read, as it may be in another address space.
    pub hides_reported: bool,
    /// The block that the tracer is inside, and the address in it that comes next.
    current: Option<(Shape, u64)>,
}

impl<'r, 'a, 'h> Code<'r, 'a, 'h> {
    pub fn new(
        walker: &'r RefCell<Walker<'a, 'h>>,
        infers_sequential_jumps: bool,
        reported: u64,
    ) -> Self {
        Code {
            walker,
            infers_sequential_jumps,
            reported,
            hides_reported: false,
            current: None,
        }
    }

    #[inline]
    fn branch(&self, shape: &Shape, address: u64) -> Instruction<Effect> {
        let distance = shape.target.wrapping_sub(address) as i64;
        let is_sequential = self.infers_sequential_jumps && shape.tag & tag::SEQUENTIAL != 0;
        let kind = match shape.exit {
            Exit::Conditional => Kind::Conditional,
            Exit::Direct => Kind::Inferable,
            _ if is_sequential => Kind::Inferable,
            _ => Kind::Uninferable,
        };
        Instruction {
            size: size(shape.last_length.into()),
            info: Effect {
                kind,
                distance: distance as i32,
                tag: shape.tag,
            },
        }
    }
}

impl Binary<Effect> for Code<'_, '_, '_> {
    type Error = NoCode;

    #[inline]
    fn get_insn(&mut self, address: u64) -> Result<Instruction<Effect>, NoCode> {
        let is_reported = address == self.reported;
        if is_reported && self.hides_reported {
            return Ok(Info::ignored());
        }
        let shape = match self.current.take() {
            Some((shape, next)) if next == address && address < shape.end => shape,
            _ => self.walker.borrow_mut().shape_at(address),
        };
        let last = shape.end - u64::from(shape.last_length);
        if shape.instructions == 0 || address > last {
            return Err(NoCode);
        }
        if address == last {
            return Ok(self.branch(&shape, address));
        }
        if is_reported {
            let length = self.walker.borrow().length_at(address).ok_or(NoCode)?;
            self.current = Some((shape, address + length as u64));
            return Ok(Instruction {
                size: size(length),
                info: Effect::default(),
            });
        }
        let next = if (address..last).contains(&self.reported) {
            self.reported
        } else {
            last
        };
        self.current = Some((shape, next));
        let info = Effect {
            kind: Kind::Run,
            distance: (next - address) as i32,
            tag: 0,
        };
        Ok(Instruction {
            size: Size::Normal,
            info,
        })
    }
}

#[inline]
fn size(length: usize) -> Size {
    match length {
        2 => Size::Compressed,
        4 => Size::Normal,
        6 => Size::Wide,
        _ => Size::ExtraWide,
    }
}
