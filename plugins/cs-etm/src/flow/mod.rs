//! Follows the program through its code as the elements direct, and reports edges.
//!
//! The newest run is always held back: only the next run tells its target, and an exception or the end of trace may
//! yet change how it ended. As in perf, a branch leads to wherever the next run starts.

mod code;
mod exceptions;
mod gaps;
mod output;
mod paths;
mod position;
mod returns;
mod runs;
mod shortcut;
mod timeline;

use ptframe_sdk::{BlockCache, BlockId, Edge, Event, Host, error, event, wants};

use crate::layout::{Layout, Piece, Timing};
use crate::packets::{Element, Target};
use crate::seam::Seam;
use crate::unit::Unit;
use gaps::Gap;
use output::Output;
use paths::Paths;
use position::Core;
use returns::ReturnStack;
use runs::Stride;

/// What one thread has learnt about the code.
#[derive(Default)]
pub struct Cache {
    blocks: BlockCache,
    paths: Paths,
}

impl Cache {
    pub fn trim(&mut self) {
        if self.blocks.trim() {
            self.paths = Paths::default();
        }
    }
}

/// The run that is held back.
#[derive(Clone, Copy)]
enum Last {
    /// There is none, and the next run begins a trace.
    Break,
    /// There is none, and the next run continues the trace.
    Reported,
    Block {
        id: BlockId,
        taken: bool,
    },
    /// An edge that only waits for its time.
    Step(u32),
    /// Any other run. If the edge is taken, it lacks its target.
    Run(Edge),
}

pub struct Flow<'a, 'h> {
    /// The stream offset of the packet in hand.
    pub offset: u64,
    layout: &'a Layout,
    piece: &'a Piece,
    unit: &'a Unit,
    wants: u32,
    cache: &'a mut Cache,
    out: Output<'a, 'h>,
    core: Core,
    last: Last,
    /// Where the next run starts, if that is known.
    next: Option<Target>,
    returns: ReturnStack,
    stride: Stride,
    gap: Option<Gap>,
    /// Where the last gap ended, if nothing has run since.
    idle_since: Option<u64>,
    /// Events that happened after the run that is held back.
    deferred: Vec<Event<'static>>,
}

impl<'a, 'h> Flow<'a, 'h> {
    pub fn new(
        layout: &'a Layout,
        piece: &'a Piece,
        wants: u32,
        cache: &'a mut Cache,
        host: &'a mut Host<'h>,
    ) -> Self {
        Flow {
            offset: 0,
            layout,
            piece,
            unit: &layout.units[piece.unit],
            wants,
            cache,
            out: Output::new(host, layout.timing.is_timed() && wants & wants::TIME != 0),
            core: Core::default(),
            last: Last::Break,
            next: None,
            returns: ReturnStack::default(),
            stride: Stride::default(),
            gap: None,
            idle_since: None,
            deferred: Vec::new(),
        }
    }

    pub fn start_stream(&mut self) {
        self.resolve_scope();
        self.out.host.enter(&self.core.scope);
        self.layout
            .notes
            .iter()
            .for_each(|note| self.out.host.note(note));
    }

    pub fn start_piece(&mut self, piece: &'a Piece) {
        if piece.follows_loss {
            self.restart()
        } else {
            self.end_trace()
        }
        (self.piece, self.unit) = (piece, &self.layout.units[piece.unit]);
        self.core.forget_context();
    }

    /// perf has no sample for a stream's last branch, because no run follows it. Its instructions still count.
    pub fn end_stream(&mut self) {
        self.end_stride();
        if self.layout.reports_last_branch && self.last_edge().is_some_and(|edge| edge.is_taken()) {
            self.end_trace();
        }
        if let Some(edge) = self.last_edge().filter(|edge| edge.instructions != 0) {
            self.out.edge(&code::cut_short(edge));
        }
        self.report_deferred();
        self.out.release();
    }

    /// Reports all that belongs before a seam, with the edge that leads across it.
    pub fn end_at(&mut self, seam: &Seam) {
        self.core.set_time(seam.time);
        seam.elements
            .iter()
            .for_each(|&element| self.apply(element));
        self.out.timeline(|timeline| timeline.jump_to(seam.time));
        if let Some(place) = self.place() {
            let id = self.block_at(place);
            if self.cache.blocks[id].shape.instructions != 0 || !matches!(self.last, Last::Break) {
                self.report_last(place);
            }
        }
        self.report_deferred();
        self.out.release();
    }

    /// Forgets all but what the seam says.
    pub fn start_at(&mut self, seam: &Seam) {
        (self.core, self.last) = (Core::default(), Last::Break);
        (self.gap, self.idle_since) = (None, Some(self.offset));
        self.out
            .timeline(|timeline| *timeline = timeline::Timeline::starting(seam.time));
        for &element in seam
            .elements
            .iter()
            .filter(|element| !matches!(element, Element::Cycles(_)))
        {
            self.apply(element);
        }
        self.last = Last::Reported;
        self.resolve_scope();
        self.out.host.enter(&self.core.scope);
        self.out.release();
    }

    /// Gives the next timestamp ahead of its turn, so that a new context gets the maps of its own time.
    pub fn expect(&mut self, timestamp: Option<u64>) {
        let time = match (timestamp, self.layout.timing) {
            (Some(timestamp), timing) => timing.time(timestamp),
            (None, Timing::Kernel(_)) if self.core.time == 0 => self.piece.time,
            (None, _) => return,
        };
        self.core.set_time(time);
        self.out.timeline(|timeline| timeline.expect(time));
    }

    #[inline]
    pub fn apply(&mut self, element: Element) {
        if self.stride.is_open() && !Stride::goes_on_after(&element) {
            self.end_stride();
        }
        match element {
            Element::Atoms(atoms) => atoms.iter().for_each(|taken| self.atom(taken)),
            Element::Instructions(atoms) => {
                atoms.iter().for_each(|executed| self.instruction(executed))
            }
            Element::Retract => self.stride.retract(),
            Element::Address(target) => {
                self.close_gap();
                self.returns.address_given();
                self.next = Some(target);
            }
            Element::Source(source) => self.run_to_branch(source),
            Element::Reached(last) => self.run_through(last),
            Element::Unexplained { instructions, next } => self.run_unexplained(instructions, next),
            Element::Exception(exception) => self.exception(exception),
            Element::ExceptionReturn => self.exception_return(),
            Element::Context(context) => self.set_context(&context),
            Element::TraceInfo { in_transaction, .. } => {
                self.take_predicted_return();
                self.returns.restart();
                self.core.in_transaction = in_transaction;
            }
            Element::TraceOn => self.end_trace(),
            Element::Discard => {
                self.end_trace();
                self.core.forget_context();
            }
            Element::Overflow => self.fail(error::OVERFLOW, ""),
            Element::Timestamp(timestamp) if self.layout.timing.is_timed() => {
                let time = self.layout.timing.time(timestamp);
                self.core.set_time(time);
                self.out.timestamp(time);
            }
            Element::Cycles(count) if self.wants & wants::CYCLES != 0 => self.out.cycles(count),
            Element::TransactionStart => self.transaction(true),
            Element::TransactionCommit => self.transaction(false),
            Element::TransactionFailure => self.transaction_failure(),
            Element::Payload(value) if self.wants & wants::PAYLOADS != 0 => {
                self.defer(event::PAYLOAD, 0, value)
            }
            Element::Timestamp(_) | Element::Cycles(_) | Element::Payload(_) => {}
            Element::Commit(_)
            | Element::Cancel(_)
            | Element::Mispredict
            | Element::Placeholder => {}
        }
    }

    /// Reports an event in the run that starts next.
    fn defer(&mut self, kind: u32, flags: u32, value: u64) {
        const LIMIT: usize = 1024;
        let (space, address) = self.whereabouts();
        self.deferred.push(Event {
            flags,
            space,
            address,
            ..Event::new(kind, [value, 0, 0])
        });
        if self.deferred.len() == LIMIT {
            self.report_deferred();
        }
    }

    #[inline]
    fn report_deferred(&mut self) {
        if !self.deferred.is_empty() {
            self.deferred
                .drain(..)
                .for_each(|event| self.out.event(event));
        }
    }
}
