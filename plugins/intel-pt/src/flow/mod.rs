//! Walks the code as the packets direct.
//!
//! Decoding is driven by packets: each one that decides a branch moves the current block up to and past that branch.
//! This file holds the state and hands each packet to the file that knows it.
//!
//! - `sync`: PSB packets, and the seams between segments.
//! - `walk`: TNT and TIP packets, one edge at a time.
//! - `hurry`: the same, faster, along paths that recur.
//! - `transfer`: tracing on and off, interrupts, and other branches that change more than the address.
//! - `events`: packets that report something beside the flow.
//! - `loss`: errors, and the way back.
//! - `scope`: time, and the thread that goes with it.
//! - `switches`: the thread at a PSB in the middle of a context switch.
//! - `quick`: what is left when the code is not walked.

mod addresses_only;
mod events;
mod fast_path;
mod loss;
mod psb;
mod scope;
mod switch_search;
mod transfer;
mod walk;

use crate::packet::{Packet, Reader, write_line};
use crate::pebs::{self, Counters};
use crate::settings::{Detail, Settings};
use crate::state::{LastIp, ReturnStack};
use crate::stream::Trace;
use crate::time::{GuestOffsetFn, Timer};
use ptframe_sdk::{
    BlockCache, BlockId, Context, Host, NO_LEVEL, Place, Scope, branch, error, wants,
};

/// One worker's knowledge of the code.
#[derive(Default)]
pub struct Caches {
    blocks: BlockCache,
    paths: fast_path::PathCache,
    returns: ReturnStack,
    batch: fast_path::BatchBuffers,
}

/// The state that a MODE.Exec or PIP packet announces, and that the next far branch brings about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Mode {
    /// 16, 32 or 64, or 0 until the trace or the code tells.
    width: u8,
    /// Unknown after a PSB that came while tracing was off.
    interrupts_enabled: Option<bool>,
    in_guest: bool,
}

/// The flow is lost at the current address, for a reason from [`error`].
struct FlowLost(u64);

type FlowResult<T = ()> = Result<T, FlowLost>;

pub struct Flow<'a, 'h> {
    settings: &'a Settings,
    counters: &'a Counters,
    trace: Trace<'a>,
    offset_of: GuestOffsetFn<'a>,
    wants: u32,
    host: &'a mut Host<'h>,
    blocks: &'a mut BlockCache,
    paths: &'a mut fast_path::PathCache,
    returns: &'a mut ReturnStack,
    batch: &'a mut fast_path::BatchBuffers,

    /// Of the current interval in the stream.
    offset: u64,
    /// Whether another interval follows without a gap.
    continues: bool,
    /// Where in the interval the latest PIP ends.
    pip_end: Option<usize>,
    /// Where in the interval the last search for a stretch to regroup ended.
    batch_resumes_at: usize,
    last_ip: LastIp,
    timer: Timer<'a>,
    /// The latest in this interval. A guess can put it ahead of the timer.
    reported_time: u64,
    /// Whether the cycles counted so far reach up to the packet in hand.
    cycles_are_exact: bool,

    /// Starts at the next instruction to run.
    block: BlockId,
    /// Of the latest branch, which perf prints with events that have no instruction of their own.
    branch_flags: u32,
    tracing: bool,
    in_transaction: bool,
    mode: Mode,
    next_mode: Mode,
    after_overflow: bool,
    loss: Option<loss::Loss>,
    pending: events::PendingEvents,
    sample: pebs::Record,

    context: Context,
    scope: Scope,
    /// Where in the stream the trace of another sample starts.
    sample_end: u64,
}

impl<'a, 'h> Flow<'a, 'h> {
    pub fn new(
        settings: &'a Settings,
        counters: &'a Counters,
        trace: Trace<'a>,
        offset_of: GuestOffsetFn<'a>,
        Caches {
            blocks,
            paths,
            returns,
            batch,
        }: &'a mut Caches,
        host: &'a mut Host<'h>,
    ) -> Self {
        let wants = trace.input.wants
            & if settings.is_timed() {
                u32::MAX
            } else {
                !wants::TIME
            };
        Flow {
            settings,
            counters,
            trace,
            offset_of,
            wants,
            host,
            block: blocks.at(Place::default()),
            blocks,
            paths,
            returns,
            batch,
            offset: 0,
            continues: false,
            pip_end: None,
            batch_resumes_at: 0,
            last_ip: LastIp::default(),
            timer: Timer::new(settings, offset_of, wants & scope::NEEDS_FINE_TIME != 0),
            reported_time: 0,
            cycles_are_exact: true,
            branch_flags: 0,
            tracing: false,
            in_transaction: false,
            mode: Mode::default(),
            next_mode: Mode::default(),
            after_overflow: false,
            loss: None,
            pending: events::PendingEvents::default(),
            sample: pebs::Record::default(),
            context: Context::default(),
            scope: Scope::default(),
            sample_end: u64::MAX,
        }
    }

    fn wants(&self, mask: u32) -> bool {
        self.wants & mask != 0
    }

    /// Decodes the packets from the end of a header to the end of its interval.
    fn decode_packets(&mut self, reader: &mut Reader) {
        loop {
            match self.decode_some(reader) {
                Ok(true) => {}
                Ok(false) => break,
                Err(lost) => self.lose(lost, reader),
            }
        }
        self.end_loss(reader.bytes.len());
    }

    /// Returns whether there may be more.
    #[inline]
    fn decode_some(&mut self, reader: &mut Reader) -> FlowResult<bool> {
        let left_over = self.run_fast_path(reader);
        if !left_over.is_empty() {
            return self.follow_outcomes(left_over, reader).map(|()| true);
        }
        let Some(packet) = self.next_packet(reader)? else {
            return Ok(false);
        };
        self.cycles_are_exact = !self.settings.has_cyc_threshold || self.timer.follows_cyc(reader);
        if self.loss.is_some() {
            self.seek_address(packet, reader);
        } else {
            self.dispatch(packet, reader)?;
        }
        Ok(true)
    }

    fn dispatch(&mut self, packet: Packet, reader: &mut Reader) -> FlowResult {
        let walks = self.settings.detail == Detail::Full;
        match packet {
            Packet::Tnt(outcomes) if walks => self.follow_outcomes(outcomes, reader)?,
            Packet::Tip(ip) if walks => self.follow_target(ip)?,
            Packet::TipPgd(ip) if walks => self.disable(ip, reader)?,
            Packet::Tip(_) | Packet::TipPgd(_) => self.skim(packet),
            Packet::TipPge(ip) => self.enable(ip),
            Packet::Fup(ip) => self.flow_update(ip, reader)?,
            Packet::Ovf => self.overflow(reader),
            Packet::TraceStop => self.trace_stop(),
            _ => self.side_event(packet, reader),
        }
        Ok(())
    }

    /// Reads a packet and takes in what it says about time and mode, which holds whatever the flow is doing.
    #[inline]
    fn next_packet(&mut self, reader: &mut Reader) -> FlowResult<Option<Packet>> {
        let was_in_block = reader.item_size != 0;
        let read = reader.read();
        if self.wants(wants::LOG) && read != Ok(None) {
            self.log(read.ok().flatten(), reader);
        }
        let Some(packet) = read.map_err(|_| FlowLost(error::BAD_PACKET))? else {
            return Ok(None);
        };
        if self.offset + reader.packet_start as u64 >= self.sample_end {
            self.enter_buffer(self.offset + reader.packet_start as u64);
            self.enter_scope(self.context.time);
        }
        match packet {
            Packet::Pip { non_root, .. } => {
                (self.next_mode.in_guest, self.pip_end) = (non_root, Some(reader.position))
            }
            Packet::ModeExec {
                width,
                interrupts_enabled,
            } => {
                self.next_mode = Mode {
                    width,
                    interrupts_enabled: Some(interrupts_enabled),
                    ..self.next_mode
                };
            }
            Packet::Cbr { ratio, .. } => self.pending.frequency |= ratio != self.timer.ratio,
            Packet::Bbp { .. } if !was_in_block => self.sample.clear(),
            _ => {}
        }
        if self.timer.update(packet, reader) || packet == Packet::Ovf {
            self.report_clock();
        }
        Ok(Some(packet))
    }

    /// The next packet that is more than status.
    fn next_flow_packet(&mut self, reader: &mut Reader) -> FlowResult<Option<Packet>> {
        loop {
            match self.next_packet(reader)? {
                Some(packet) if packet.is_status() => {}
                other => return Ok(other),
            }
        }
    }

    #[cold]
    fn log(&mut self, packet: Option<Packet>, reader: &Reader) {
        let start = reader.packet_start;
        let bytes = &reader.bytes[start..reader.position.max(start + 1)];
        let mut line = String::new();
        if write_line(
            &mut line,
            self.trace.padded_offset(self.offset + start as u64),
            bytes,
            packet,
        )
        .is_ok()
        {
            self.host.log(&line);
        }
    }

    /// The next instruction to run, or 0.
    fn address(&self) -> u64 {
        self.blocks[self.block].place.address
    }

    /// The flags that the CPU's state gives to every edge and event.
    fn state_flags(&self) -> u32 {
        let masked =
            self.settings.has_interrupt_flag && self.mode.interrupts_enabled == Some(false);
        (if masked {
            branch::INTERRUPTS_DISABLED
        } else {
            0
        }) | (if self.in_transaction {
            branch::IN_TRANSACTION
        } else {
            0
        })
    }

    fn place(&mut self, address: u64) -> Place {
        let space = self.scope.space(address);
        if self.mode.width == 0 && address != 0 {
            self.mode.width = if self.host.code(space, address).bitness == 32 {
                32
            } else {
                64
            };
            if self.next_mode.width == 0 {
                self.next_mode.width = self.mode.width;
            }
        }
        Place {
            address,
            space,
            isa: self.mode.width,
            level: NO_LEVEL,
            flags: self.state_flags() as u16,
        }
    }

    fn move_to(&mut self, address: u64) {
        let place = self.place(address);
        self.block = self.blocks.at(place);
    }

    /// Makes the current block agree with the scope and the mode, which may have changed since it was reached.
    #[inline]
    fn settle(&mut self) {
        let current = self.blocks[self.block].place;
        if self.place(current.address) != current {
            self.move_to(current.address);
        }
    }

    fn set_tracing(&mut self, on: bool) {
        self.tracing = on;
        self.timer.set_tracing(on);
    }
}
