//! Follows the program through its code as the trace elements direct, and reports edges.
//!
//! A *run* is a sequence of instructions that ran one after another; OpenCSD calls it an
//! instruction range. Most runs are a *block*, which ends at the next instruction that gets an
//! atom. An *edge* is a run and the way that it ended.
//!
//! The newest run is always [`Pending`]: only the next run tells its target, and an exception or
//! the end of trace may yet change how it ended. As in perf, a branch leads to wherever the next
//! run starts. For example, with a block A that ends in a return and a block B:
//!
//! | Element | Effect |
//! |---|---|
//! | Address of A | The next run starts at A |
//! | Atom E | A is pending. The start of the next run is unknown |
//! | Address of B | The next run starts at B |
//! | Atom N | The edge from A to B is reported, and B is pending |
//!
//! All elements act on the same state, so [`Flow`] is one type whose methods are spread over these
//! modules by subject. That is why they and this module use each other's items.
//!
//! | Module | Its methods handle |
//! |---|---|
//! | `elements` | the choice of a method for each element |
//! | `boundaries` | the ends of streams and chunks, and sync points |
//! | `blocks` | atoms |
//! | `fast_path` | whole packets of atoms, addresses and times, without making elements of them |
//! | `shared_code` | the places at which the fast path caches code for all processes |
//! | `instruction_atoms` | ETMv3's atoms |
//! | `runs` | the other elements that move execution on |
//! | `exceptions` | exceptions and transactions |
//! | `trace_end` | the edge that ends a trace |
//! | `gaps` | errors, and the trace that they cost |
//! | `context` | threads, exception levels and address spaces |
//! | `machine` | whether the host or a guest runs |
//! | `pending` | reporting the pending run |
//!
//! The other modules hold types that know nothing of `Flow`.

mod blocks;
mod boundaries;
mod cache;
mod code;
mod context;
mod elements;
mod exceptions;
mod fast_path;
mod gaps;
mod group_timing;
mod instruction_atoms;
mod machine;
mod output;
mod path_cache;
mod pending;
mod return_stack;
mod runs;
mod shared_code;
mod time;
mod trace_end;

pub use cache::WorkerCache;

use ptframe_sdk::{Event, Host, Input, wants};

use crate::config::{Chunk, TraceConfig};
use crate::guests::Stay;
use crate::packets::CodeAddress;
use crate::unit::TraceUnit;
use context::CoreState;
use gaps::Gap;
use instruction_atoms::BlockProgress;
use output::Output;
use pending::Pending;
use return_stack::ReturnStack;

/// The state of following one segment's program flow.
pub struct Flow<'a, 'h> {
    /// The stream offset of the current packet, for errors.
    pub offset: u64,
    /// How many bytes of the unit's own trace were read in this chunk before the current packet.
    /// Gaps are measured in these, as a stream's offsets also count other units' trace.
    pub position: u64,
    input: &'a Input<'a>,
    config: &'a TraceConfig,
    /// The chunk that is being decoded.
    chunk: &'a Chunk,
    /// The trace unit that wrote the chunk.
    unit: &'a TraceUnit,
    /// The bits from [`wants`] that say what the host has asked for.
    wants: u32,
    cache: &'a mut WorkerCache,
    out: Output<'a, 'h>,
    core: CoreState,
    /// The stay in a guest that holds the newest Context or Trace On packet.
    stay: Option<&'a Stay>,
    pending: Pending,
    /// Where the next run starts, if that is known.
    next_address: Option<CodeAddress>,
    /// Whether the trace itself has given that address since the pending run.
    next_address_is_traced: bool,
    /// The position of the last address in the trace. Up to there, the code has agreed with it.
    confirmed_position: u64,
    /// Whether the chunk's trace has named a thread, or the user has been told that it does not.
    has_checked_thread: bool,
    return_stack: ReturnStack,
    block_progress: BlockProgress,
    /// The trace that is being skipped, if any.
    gap: Option<Gap>,
    /// Whether the host has been told of missing trace since the last A-sync packet.
    has_marked_loss: bool,
    /// Whether the chunk has ended in the middle of a packet.
    is_cut_short: bool,
    /// The position of the last gap's end or of the last sync point, if nothing has run since.
    idle_since: Option<u64>,
    /// The events that happened after the pending run, and so must be reported after it.
    deferred_events: Vec<Event<'static>>,
}

impl<'a, 'h> Flow<'a, 'h> {
    /// Makes the state for a segment that starts in `chunk`.
    pub fn new(
        config: &'a TraceConfig,
        chunk: &'a Chunk,
        input: &'a Input<'a>,
        cache: &'a mut WorkerCache,
        host: &'a mut Host<'h>,
    ) -> Self {
        let wants = input.wants;
        let reports_time = config.timing.is_timed() && wants & wants::TIME != 0;
        let mut core = CoreState::default();
        core.tid = chunk.tid;
        Flow {
            offset: 0,
            position: 0,
            input,
            config,
            chunk,
            unit: &config.units[chunk.unit],
            wants,
            cache,
            out: Output::new(host, reports_time),
            core,
            stay: None,
            pending: Pending::TraceBegin,
            next_address: None,
            next_address_is_traced: false,
            confirmed_position: 0,
            has_checked_thread: false,
            return_stack: ReturnStack::default(),
            block_progress: BlockProgress::default(),
            gap: None,
            has_marked_loss: false,
            is_cut_short: false,
            idle_since: None,
            deferred_events: Vec::new(),
        }
    }
}
