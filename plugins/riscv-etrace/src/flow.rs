//! Follows the packets of one hart through a segment.
//!
//! The path up to a sync point is known only from its packet. So each segment handles the packet at
//! its end, and takes only the address from the one at its start.

use crate::packet::{Format, Packet, State, is_sync_point};
use crate::path::{Lost, Path, address_info, last_outcome};
use crate::settings::Settings;
use ptframe_riscv::{Arrival, Owner, Prefix, Privilege, Progress, Trap, Walker};
use ptframe_sdk::{Reader, Segment, error};
use riscv_etrace::packet::payload::{InstructionTrace, Payload};
use riscv_etrace::packet::sync::{self, QualStatus, Start, Synchronization};
use riscv_etrace::types;
use std::cell::RefCell;

pub struct Flow<'r, 'a, 'h> {
    walker: &'r RefCell<Walker<'a, 'h>>,
    settings: &'r Settings,
    is_timed: bool,
    state: State,
    progress: Progress,
    owner: Owner,
    /// The last address that was sent.
    address: u64,
    /// It is there while tracing runs, except between a trap and the address of its handler.
    path: Option<Path<'r, 'a, 'h>>,
    /// A trap whose handler is not known yet, and the part of the block before it.
    trap: Option<(Prefix, Trap)>,
}

impl<'r, 'a, 'h> Flow<'r, 'a, 'h> {
    pub fn new(
        walker: &'r RefCell<Walker<'a, 'h>>,
        settings: &'r Settings,
        is_timed: bool,
        state: State,
    ) -> Self {
        Flow {
            walker,
            settings,
            is_timed,
            state,
            progress: Progress::default(),
            owner: Owner::default(),
            address: 0,
            path: None,
            trap: None,
        }
    }

    pub fn decode(mut self, mut reader: Reader, source: u32, segment: &Segment) {
        let format = Format::new(self.settings);
        if segment.start == 0 {
            self.walker.borrow_mut().resume(&Arrival::default());
        }
        while let Some(packet) = format.read(&mut reader) {
            if packet.is_gap() {
                self.cut_short();
                self.progress.gap(&mut self.walker.borrow_mut());
                continue;
            }
            if format.source(&packet) != source {
                continue;
            }
            let mut payload = format.payload(&packet);
            // The tracer never stops after a return, even an implicit one, unless it is notified.
            if self.state.modes.implicit_return
                && let Ok(Payload::InstructionTrace(payload)) = &mut payload
                && let Some(info) = address_info(payload)
                && !info.updiscon
                && info.irdepth.is_none()
            {
                info.notify |= path_ends_next(&format, reader.clone(), source);
            }
            let sync = match &payload {
                Ok(Payload::InstructionTrace(InstructionTrace::Synchronization(sync))) => {
                    Some(sync)
                }
                _ => None,
            };
            format.update(&mut self.state, &packet, sync);
            let result = match (&payload, sync) {
                (_, Some(sync)) if is_sync_point(sync) => {
                    let is_first = segment.start != 0 && packet.offset == segment.start;
                    let (start, arrival) = self.reach_sync_point(sync, &packet, is_first);
                    if packet.offset >= segment.end {
                        break;
                    }
                    self.start_path(start, &arrival)
                }
                (Ok(Payload::DataTrace), _) => Ok(()),
                (Ok(Payload::InstructionTrace(payload)), _) => self.handle(payload, &packet),
                (Err(_), _) if self.progress.is_running() || self.progress.lacks_code() => {
                    Err(error::BAD_PACKET)
                }
                (Err(_), _) => self.skip(&packet),
            };
            if let Err(kind) = result {
                self.lose(kind, &packet);
                _ = self.skip(&packet);
            }
        }
        self.cut_short();
        let advice = "no packet synchronizes: check the encoder's parameters";
        self.progress.finish(&mut self.walker.borrow_mut(), advice);
    }

    fn skip(&mut self, packet: &Packet) -> Result<(), Lost> {
        self.progress.skip(
            &mut self.walker.borrow_mut(),
            packet.offset,
            packet.size as u64,
        );
        Ok(())
    }

    fn lose(&mut self, kind: Lost, packet: &Packet) {
        self.path = None;
        self.trap = None;
        self.progress
            .lose(&mut self.walker.borrow_mut(), kind, packet.offset);
    }

    #[inline]
    fn arrival(&self, address: u64) -> Arrival {
        Arrival {
            address,
            owner: self.owner,
            time: if self.is_timed { self.state.time } else { 0 },
        }
    }

    /// Any packet but a sync point.
    #[inline]
    fn handle(&mut self, payload: &InstructionTrace, packet: &Packet) -> Result<(), Lost> {
        if let Some(info) = payload.get_address_info() {
            let base = if self.state.modes.full_address {
                0
            } else {
                self.address
            };
            self.address = self
                .settings
                .address(base.wrapping_add_signed(info.address));
        }
        let now = self.arrival(self.address);
        match payload {
            InstructionTrace::Synchronization(Synchronization::Support(support)) => {
                if support.qual_status == QualStatus::TraceLost {
                    self.cut_short();
                    return Err(error::OVERFLOW);
                }
                if support.qual_status == QualStatus::NoChange || !self.progress.is_running() {
                    return Ok(());
                }
                if let Some(path) = &mut self.path {
                    path.follow(payload, &now)?;
                }
                self.stop(now.time)
            }
            InstructionTrace::Synchronization(Synchronization::Context(context)) => {
                self.owner = owner(context);
                Ok(())
            }
            InstructionTrace::Synchronization(Synchronization::Trap(trap)) => {
                self.address = self.settings.address(trap.address);
                if self.progress.is_running() {
                    self.trap(trap)
                } else {
                    self.skip(packet)
                }
            }
            _ if self.can_resume(payload, &now) => {
                self.progress
                    .synchronize(&mut self.walker.borrow_mut(), &now);
                let branch = last_outcome(payload) != Some(true);
                self.start_path(
                    Start {
                        branch,
                        ctx: sync::Context::default(),
                        address: now.address,
                    },
                    &now,
                )
            }
            _ if !self.progress.is_running() => self.skip(packet),
            _ => self
                .path
                .as_mut()
                .ok_or(error::BAD_PACKET)?
                .follow(payload, &now),
        }
    }

    /// Whether a packet leads out of missing code. With implicit returns, its calls would be
    /// needed.
    #[inline]
    fn can_resume(&self, payload: &InstructionTrace, at: &Arrival) -> bool {
        self.progress.lacks_code()
            && !self.state.modes.implicit_return
            && payload.get_address_info().is_some()
            && self.walker.borrow_mut().has_code_at(at)
    }

    fn start_path(&mut self, start: Start, at: &Arrival) -> Result<(), Lost> {
        if let Err(reason) = self.settings.check_modes(self.state.modes) {
            self.walker.borrow_mut().host.note(&reason);
            return Err(error::BAD_PACKET);
        }
        self.path = Some(Path::start(
            self.walker,
            self.settings,
            self.state.modes,
            start,
            at,
        )?);
        Ok(())
    }

    /// Brings the walker to a sync point, and returns what a new path starts with.
    fn reach_sync_point(
        &mut self,
        sync: &Synchronization,
        packet: &Packet,
        is_first: bool,
    ) -> (Start, Arrival) {
        let mut start = match *sync {
            Synchronization::Trap(sync::Trap {
                branch,
                ctx,
                address,
                ..
            }) => Start {
                branch,
                ctx,
                address,
            },
            Synchronization::Start(start) => start,
            _ => unreachable!("only those two are sync points"),
        };
        start.address = self.settings.address(start.address);
        self.owner = owner(&start.ctx);
        self.address = start.address;
        let arrival = self.arrival(start.address);
        if is_first {
            self.progress
                .resume(&mut self.walker.borrow_mut(), &arrival);
            return (start, arrival);
        }
        let result = match sync {
            _ if !self.progress.is_running() => Ok(()),
            Synchronization::Trap(trap) => self.trap(trap),
            _ => self
                .path
                .take()
                .map_or(Ok(()), |path| path.finish_at(start, &arrival)),
        };
        if let Err(kind) = result {
            self.lose(kind, packet);
        }
        let mut walker = self.walker.borrow_mut();
        if let Some((prefix, trap)) = self.trap.take() {
            walker.trap(prefix, trap, &arrival);
        }
        self.progress.synchronize(&mut walker, &arrival);
        (start, arrival)
    }

    /// Ends the path at a trap, whose edge waits for the handler's address.
    fn trap(&mut self, packet: &sync::Trap) -> Result<(), Lost> {
        // Without a path, an earlier trap has led to a handler in which nothing has retired.
        let Some(path) = self.path.take() else {
            return Ok(());
        };
        let kind = if packet.info.is_interrupt() {
            Trap::Interrupt
        } else {
            Trap::Exception
        };
        let prefix = path.finish()?;
        let mut walker = self.walker.borrow_mut();
        match prefix {
            Some(prefix) => self.trap = Some((prefix, kind)),
            None if packet.thaddr => {
                walker.end_with_branch(0);
                self.progress.stop();
            }
            // The packet's address is then the target of the jump.
            None => {
                walker.branch(&Arrival {
                    owner: owner(&packet.ctx),
                    ..self.arrival(self.address)
                });
                self.trap = Some((
                    Prefix {
                        end: walker.address(),
                        instructions: 0,
                    },
                    kind,
                ));
            }
        }
        Ok(())
    }

    /// Ends the trace after the last instruction that was reported.
    fn stop(&mut self, time: u64) -> Result<(), Lost> {
        let prefix = match self.path.take() {
            Some(path) => path.finish()?,
            None => self.trap.take().map(|(prefix, _)| prefix),
        };
        let mut walker = self.walker.borrow_mut();
        match prefix {
            Some(prefix) if !walker.reaches_ecall(prefix) => walker.end(prefix, time),
            _ => walker.end_with_branch(time),
        }
        self.progress.stop();
        Ok(())
    }

    /// Reports what has retired, where the trace breaks off.
    fn cut_short(&mut self) {
        let before_trap = self.trap.take().map(|(prefix, _)| prefix);
        let in_path = self.path.take().and_then(|path| path.finish().ok()?);
        if let Some(prefix) = in_path.or(before_trap) {
            self.walker.borrow_mut().cut(prefix);
        }
    }
}

/// Whether a hart's next packet ends its path. The address before that is of the last instruction
/// that has retired, wherever the path first reaches it.
fn path_ends_next(format: &Format, mut reader: Reader, source: u32) -> bool {
    let mut packets =
        std::iter::from_fn(|| format.read(&mut reader).filter(|packet| !packet.is_gap()));
    let next = packets.find(|packet| format.source(packet) == source);
    match next.and_then(|packet| format.sync_payload(&packet)) {
        Some(Synchronization::Start(_) | Synchronization::Trap(_)) => true,
        Some(Synchronization::Support(support)) => support.qual_status == QualStatus::EndedRep,
        Some(Synchronization::Context(_)) | None => false,
    }
}

fn owner(context: &sync::Context) -> Owner {
    let privilege = match context.privilege {
        types::Privilege::User => Privilege::User,
        types::Privilege::Supervisor => Privilege::Supervisor,
        types::Privilege::Machine | types::Privilege::Debug => Privilege::Machine,
        types::Privilege::VirtUser => Privilege::VirtualUser,
        types::Privilege::VirtSupervisor => Privilege::VirtualSupervisor,
    };
    Owner {
        privilege: Some(privilege),
        context: context.context as u32,
    }
}
