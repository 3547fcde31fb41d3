//! Follows the program through its code as the elements direct, and reports edges.
//!
//! The newest run is always held back: only the next run tells its target, and an exception or the end of trace may
//! yet change how it ended. As in perf, a branch leads to wherever the next run starts.

mod code;
mod context;
mod exceptions;
mod fast_path;
mod gaps;
mod output;
mod path_cache;
mod return_stack;
mod runs;
mod time;

use ptframe_sdk::{BlockCache, BlockId, Edge, Event, Host, error, event, wants};

use crate::config::{Chunk, Timing, TraceConfig};
use crate::packets::{CodeAddress, Element};
use crate::sync_point::SyncSequence;
use crate::unit::TraceUnit;
use context::CoreState;
use gaps::Gap;
use output::Output;
use path_cache::PathCache;
use return_stack::ReturnStack;
use runs::BlockProgress;

/// What one thread has learnt about the code.
#[derive(Default)]
pub struct WorkerCache {
    blocks: BlockCache,
    paths: PathCache,
}

impl WorkerCache {
    pub fn trim(&mut self) {
        if self.blocks.trim() {
            self.paths = PathCache::default();
        }
    }
}

/// The run that is held back.
#[derive(Clone, Copy)]
enum Pending {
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
    layout: &'a TraceConfig,
    piece: &'a Chunk,
    unit: &'a TraceUnit,
    wants: u32,
    cache: &'a mut WorkerCache,
    out: Output<'a, 'h>,
    core: CoreState,
    last: Pending,
    /// Where the next run starts, if that is known.
    next: Option<CodeAddress>,
    returns: ReturnStack,
    stride: BlockProgress,
    gap: Option<Gap>,
    /// Where the last gap ended, if nothing has run since.
    idle_since: Option<u64>,
    /// Events that happened after the run that is held back.
    deferred: Vec<Event<'static>>,
}

impl<'a, 'h> Flow<'a, 'h> {
    pub fn new(
        layout: &'a TraceConfig,
        piece: &'a Chunk,
        wants: u32,
        cache: &'a mut WorkerCache,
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
            core: CoreState::default(),
            last: Pending::Break,
            next: None,
            returns: ReturnStack::default(),
            stride: BlockProgress::default(),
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

    pub fn start_piece(&mut self, piece: &'a Chunk) {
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
    pub fn end_at(&mut self, seam: &SyncSequence) {
        self.core.set_time(seam.time);
        seam.elements
            .iter()
            .for_each(|&element| self.apply(element));
        self.out.timeline(|timeline| timeline.jump_to(seam.time));
        if let Some(place) = self.place() {
            let id = self.block_at(place);
            if self.cache.blocks[id].shape.instructions != 0 || !matches!(self.last, Pending::Break)
            {
                self.report_last(place);
            }
        }
        self.report_deferred();
        self.out.release();
    }

    /// Forgets all but what the seam says.
    pub fn start_at(&mut self, seam: &SyncSequence) {
        (self.core, self.last) = (CoreState::default(), Pending::Break);
        (self.gap, self.idle_since) = (None, Some(self.offset));
        self.out
            .timeline(|timeline| *timeline = time::TimeEstimator::starting(seam.time));
        for &element in seam
            .elements
            .iter()
            .filter(|element| !matches!(element, Element::CycleCount(_)))
        {
            self.apply(element);
        }
        self.last = Pending::Reported;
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
        if self.stride.is_open() && !BlockProgress::goes_on_after(&element) {
            self.end_stride();
        }
        match element {
            Element::Atoms(atoms) => atoms.iter().for_each(|taken| self.atom(taken)),
            Element::InstructionAtoms(atoms) => {
                atoms.iter().for_each(|executed| self.instruction(executed))
            }
            Element::Retract => self.stride.retract(),
            Element::Address(target) => {
                self.close_gap();
                self.returns.address_given();
                self.next = Some(target);
            }
            Element::SourceAddress(source) => self.run_to_branch(source),
            Element::WaypointUpdate(last) => self.run_through(last),
            Element::Q { instructions, next } => self.run_unexplained(instructions, next),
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
            Element::CycleCount(count) if self.wants & wants::CYCLES != 0 => self.out.cycles(count),
            Element::TransactionStart => self.transaction(true),
            Element::TransactionCommit => self.transaction(false),
            Element::TransactionFailure => self.transaction_failure(),
            Element::Instrumentation(value) if self.wants & wants::PAYLOADS != 0 => {
                self.defer(event::PAYLOAD, 0, value)
            }
            Element::Timestamp(_) | Element::CycleCount(_) | Element::Instrumentation(_) => {}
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
