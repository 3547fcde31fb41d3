//! Turns the addresses that the crate's tracer finds into edges.

use crate::code::{Code, Effect, Kind};
use crate::settings::Settings;
use ptframe_riscv::{Arrival, Prefix, Walker, tag};
use ptframe_sdk::{Exit, error};
use riscv_etrace::config::AddressMode;
use riscv_etrace::instruction::Instruction;
use riscv_etrace::packet::payload::{AddressInfo, InstructionTrace};
use riscv_etrace::packet::sync::{Start, Synchronization};
use riscv_etrace::packet::unit::ReferenceIOptions;
use riscv_etrace::tracer::error::Error;
use riscv_etrace::tracer::{self, Tracer};
use riscv_etrace::types::stack::VecStack;
use std::cell::RefCell;
use std::num::NonZeroU8;

/// Bounds the tracer's steps for one packet, where damage has led into a loop of jumps.
const MAX_ITEMS: usize = 1 << 20;

/// One of the kinds in [`error`].
pub type Lost = u64;

/// The path of a hart from one sync point on.
pub struct Path<'r, 'a, 'h> {
    walker: &'r RefCell<Walker<'a, 'h>>,
    tracer: Tracer<Code<'r, 'a, 'h>, VecStack, Effect>,
    modes: ReferenceIOptions,
    /// The last instruction that has retired, and its address. It is in the walker's block.
    last: Option<(u64, Instruction<Effect>)>,
    /// Whether that was taken, if it is a conditional branch.
    is_taken: bool,
}

impl<'r, 'a, 'h> Path<'r, 'a, 'h> {
    /// Starts at the walker's place, which a packet has named.
    pub fn start(
        walker: &'r RefCell<Walker<'a, 'h>>,
        settings: &Settings,
        modes: ReferenceIOptions,
        start: Start,
        at: &Arrival,
    ) -> Result<Self, Lost> {
        // The tracer is given whole addresses, which may be wider than those in the trace.
        let mut parameters = settings.parameters;
        if settings.extends_addresses {
            parameters.iaddress_width_p = const { NonZeroU8::new(u64::BITS as u8).unwrap() };
        }
        let tracer = tracer::builder()
            .with_params(&parameters)
            .with_address_mode(AddressMode::Full)
            .with_implicit_return(modes.implicit_return)
            .with_binary(Code::new(
                walker,
                settings.parameters.sijump_p,
                start.address,
            ))
            .build();
        let mut path = Path {
            walker,
            tracer: tracer.map_err(|_| error::INTERNAL)?,
            modes,
            last: None,
            is_taken: !start.branch,
        };
        path.trace(&Synchronization::Start(start).into(), at)?;
        Ok(path)
    }

    /// Follows a packet of format 1 or 2, or a support packet. `now` has the last address that was
    /// sent.
    #[inline]
    pub fn follow(&mut self, payload: &InstructionTrace, now: &Arrival) -> Result<(), Lost> {
        let mut payload = *payload;
        if let Some(info) = address_info(&mut payload) {
            info.address = now.address.cast_signed();
        }
        match &mut payload {
            InstructionTrace::Extension(_) => return Err(error::BAD_PACKET),
            InstructionTrace::Synchronization(Synchronization::Support(support)) => {
                support.ioptions = ReferenceIOptions {
                    full_address: true,
                    ..self.modes
                }
            }
            _ => {}
        }
        self.tracer.binary_mut().reported = now.address;
        self.is_taken = last_outcome(&payload).unwrap_or(self.is_taken);
        self.trace(&payload, now)
    }

    /// Goes on to the next sync point, and cuts the block there.
    pub fn finish_at(mut self, start: Start, at: &Arrival) -> Result<(), Lost> {
        let code = self.tracer.binary_mut();
        code.reported = start.address;
        code.hides_reported = true;
        self.trace(&Synchronization::Start(start).into(), at)?;
        let mut walker = self.walker.borrow_mut();
        let prefix = walker.prefix_until(start.address).ok_or(error::MISMATCH)?;
        walker.cut(prefix);
        Ok(())
    }

    /// Whether the last instruction is a jump whose target the trace has yet to tell.
    pub fn awaits_target(&self) -> bool {
        self.last.is_some_and(|(_, last)| {
            last.info.kind == Kind::Uninferable && last.info.tag & tag::ECALL == 0
        })
    }

    /// Passes the last instruction, and returns how much of the walker's block has then retired.
    /// There is no answer if the path [awaits a target](Self::awaits_target).
    pub fn finish(self) -> Result<Option<Prefix>, Lost> {
        if self.awaits_target() {
            return Ok(None);
        }
        let mut walker = self.walker.borrow_mut();
        let (address, last) = self.last.ok_or(error::MISMATCH)?;
        let shape = walker.shape();
        match last.info.kind {
            Kind::Conditional if shape.exit == Exit::Conditional => walker.follow(self.is_taken),
            Kind::Inferable => walker.jump(shape.target),
            _ => {
                let prefix = walker.prefix_until(address + u64::from(last.size));
                return prefix.map(Some).ok_or(error::MISMATCH);
            }
        }
        Ok(Some(Prefix {
            end: walker.address(),
            instructions: 0,
        }))
    }

    #[inline]
    fn trace(&mut self, payload: &InstructionTrace, now: &Arrival) -> Result<(), Lost> {
        match self.tracer.process_te_inst(payload) {
            Err(Error::CannotGetInstruction(..)) => return Err(error::NO_CODE),
            Err(Error::UnsupportedFeature(_)) => return Err(error::BAD_PACKET),
            Err(_) => return Err(error::MISMATCH),
            Ok(()) => {}
        }
        // Each instruction is handled only once it is known whether it is the packet's last.
        let mut held = None;
        for _ in 0..MAX_ITEMS {
            let next = match self.tracer.next() {
                Some(Ok(item)) => match item.instruction() {
                    Some(&instruction) => Ok((item.pc(), instruction)),
                    None => continue,
                },
                Some(Err(Error::CannotGetInstruction(_, address))) => Err(address),
                Some(Err(_)) => return Err(error::MISMATCH),
                None => {
                    if let Some((address, instruction)) = held {
                        self.advance(address, instruction, Some(now))?;
                    }
                    self.walker.borrow_mut().confirm(0);
                    return Ok(());
                }
            };
            if let Some((address, instruction)) = held {
                self.advance(address, instruction, None)?;
            }
            match next {
                Ok(next) => held = Some(next),
                Err(address) => return self.reach_missing_code(address, now),
            }
        }
        Err(error::ENDLESS_LOOP)
    }

    #[cold]
    fn reach_missing_code(&mut self, address: u64, now: &Arrival) -> Result<(), Lost> {
        self.advance(
            address,
            Instruction {
                size: Default::default(),
                info: Effect::default(),
            },
            Some(now),
        )?;
        let mut walker = self.walker.borrow_mut();
        let prefix = walker.prefix_until(address).ok_or(error::MISMATCH)?;
        walker.cut(prefix);
        Err(error::NO_CODE)
    }

    /// Moves on to the next instruction. `now` is given if it is the one that a packet reports.
    #[inline]
    fn advance(
        &mut self,
        address: u64,
        next: Instruction<Effect>,
        now: Option<&Arrival>,
    ) -> Result<(), Lost> {
        let Some((from, last)) = self.last.replace((address, next)) else {
            return Ok(());
        };
        let mut walker = self.walker.borrow_mut();
        let shape = walker.shape();
        if matches!(last.info.kind, Kind::Plain | Kind::Run) {
            if address == shape.end && shape.exit == Exit::FallThrough {
                walker.follow(false);
            }
            return Ok(());
        }
        match (shape.exit, now) {
            _ if from + u64::from(last.size) != shape.end => return Err(error::MISMATCH),
            (Exit::Conditional, _) => walker.follow(address != shape.end),
            (Exit::Direct, _) => walker.follow(true),
            (_, Some(now)) => walker.branch(&Arrival { address, ..*now }),
            (_, None) => walker.jump(address),
        }
        Ok(())
    }
}

/// The address of a packet of format 1 or 2, with its flags.
#[inline]
pub fn address_info(payload: &mut InstructionTrace) -> Option<&mut AddressInfo> {
    match payload {
        InstructionTrace::Address(info) => Some(info),
        InstructionTrace::Branch(branch) => branch.address.as_mut(),
        _ => None,
    }
}

/// Whether the last of a packet's conditional branches was taken, if it has any.
#[inline]
pub fn last_outcome(payload: &InstructionTrace) -> Option<bool> {
    let InstructionTrace::Branch(branch) = payload else {
        return None;
    };
    let last = branch.branch_map.count().checked_sub(1)?;
    Some(branch.branch_map.raw_map() >> last & 1 == 0)
}
