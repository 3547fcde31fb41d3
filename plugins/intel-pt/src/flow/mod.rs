//! Reconstructs the flow of execution, by walking the code as the packets direct.
//!
//! Packets drive the decoder: each one that decides a branch moves the current block up to that
//! branch and past it. This file holds the state, [`Flow`]. Its methods are spread over the child
//! modules by topic, so those modules and this one use each other.
//!
//! - `psb`: the entry point, PSB packets, and the boundaries between segments.
//! - `dispatch`: reads each packet, and passes it to the module that handles it.
//! - `walk`: the slow path for TNT and TIP packets, one edge at a time.
//! - `fast_path`: the same result from cached paths, several edges at a time.
//! - `transfer`: tracing on and off, interrupts, and other branches that change the CPU's mode.
//! - `events`: packets that report something other than a branch.
//! - `loss`: errors, and how decoding resumes after them.
//! - `missing_trace`: full buffers, and the holes between snapshots.
//! - `position`: the current block, and the state of the CPU that goes with it.
//! - `timestamps`: reports times and cycles.
//! - `scope`: the current thread and its address spaces.
//! - `context_switch`: changes the thread where the kernel does.
//! - `switch_search`: finds the thread at a PSB in the middle of a context switch.
//! - `addresses_only`: decoding without the code.
//! - `blocks`, `loop_guard` and `pending`: small helpers that do not know [`Flow`].

mod addresses_only;
mod blocks;
mod context_switch;
mod dispatch;
mod events;
mod fast_path;
mod loop_guard;
mod loss;
mod missing_trace;
mod pending;
mod position;
mod psb;
mod scope;
mod switch_search;
mod timestamps;
mod transfer;
mod walk;

use crate::pebs::{self, Counters};
use crate::settings::Settings;
use crate::state::{LastIp, ReturnStack};
use crate::stream::{Next, Trace};
use crate::time::{GuestOffsetFn, Timer};
use fast_path::{BatchBuffers, PathCache};
use pending::PendingEvents;
use position::Position;
use ptframe_sdk::{BlockCache, Context, Host, Place, Scope, SharedCode, wants};

/// The outputs for which the timer must follow CYC packets.
const NEEDS_FINE_TIME: u32 = wants::TIME | wants::CYCLES | wants::CLOCK;

/// What one worker keeps from segment to segment: the code that it has learned, and its buffers.
#[derive(Default)]
pub struct Caches {
    blocks: BlockCache,
    shared: SharedCode,
    paths: PathCache,
    returns: ReturnStack,
    batch: BatchBuffers,
}

/// The CPU's mode. A MODE.Exec or PIP packet announces it, and it applies from the next far branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Mode {
    /// The width of the code: 16, 32 or 64. It is 0 until the trace or the image gives it.
    width: u8,
    /// This is unknown after a PSB that came while tracing was off.
    interrupts_enabled: Option<bool>,
    in_guest: bool,
}

/// The decoder cannot go on from the current address, for a reason from [`ptframe_sdk::error`].
struct FlowLost(u64);

type FlowResult<T = ()> = Result<T, FlowLost>;

/// The decoder's state while it decodes one segment.
pub struct Flow<'a, 'h> {
    settings: &'a Settings,
    counters: &'a Counters,
    trace: Trace<'a>,
    guest_offset: GuestOffsetFn<'a>,
    /// The [`wants`] bits of the output, without `TIME` if the trace has no times.
    wants: u32,
    host: &'a mut Host<'h>,
    blocks: &'a mut BlockCache,
    shared: &'a mut SharedCode,
    paths: &'a mut PathCache,
    returns: &'a mut ReturnStack,
    batch: &'a mut BatchBuffers,

    /// The offset of the current interval in the stream.
    interval_offset: u64,
    /// What follows the current interval.
    after_interval: Next,
    /// The offset in the interval at which the latest PIP ends.
    pip_end: Option<usize>,
    /// The packets before this offset in the interval have failed as a packet run, and are not
    /// tried as one again.
    batch_resumes_at: usize,
    last_ip: LastIp,
    timer: Timer<'a>,
    /// The latest time reported in this interval. An estimate can put it ahead of the timer.
    reported_time: u64,
    /// Whether the cycles counted so far reach up to the current packet.
    cycles_are_exact: bool,

    /// The current block, which starts at the next instruction to run.
    position: Position,
    /// The kind of the latest branch. perf prints it with events that have no address of their own.
    branch_flags: u32,
    /// Whether tracing is on, as it is between a TIP.PGE and a TIP.PGD.
    tracing: bool,
    in_transaction: bool,
    mode: Mode,
    /// The mode that packets have announced for the next far branch.
    next_mode: Mode,
    /// Whether an OVF has come, and no packet has said yet where tracing resumed.
    after_overflow: bool,
    /// This is set while packets are being skipped after an error.
    loss: Option<loss::Loss>,
    /// The latest error since the PSB. `returns` lacks the calls from before it.
    last_error: Option<loss::Cause>,
    pending: PendingEvents,
    /// The PEBS record that is being collected.
    pebs_record: pebs::Record,

    /// The decoder's latest question to the host about which thread runs.
    context: Context,
    /// The host's answer to `context`.
    scope: Scope,
    /// A time at which the records have the current thread on the CPU. It is `None` if the
    /// decoder may have missed a context switch, and the time will tell better than the order.
    thread_recorded_at: Option<u64>,
    /// If the trace is inside a perf sample, this is where that sample's part of the stream ends.
    sample_end: u64,
}

impl<'a, 'h> Flow<'a, 'h> {
    /// A decoder for one segment of `trace`, which reports to `host`.
    pub fn new(
        settings: &'a Settings,
        counters: &'a Counters,
        trace: Trace<'a>,
        guest_offset: GuestOffsetFn<'a>,
        caches: &'a mut Caches,
        host: &'a mut Host<'h>,
    ) -> Self {
        let mut wants = trace.input.wants;
        if !settings.is_timed() {
            wants &= !wants::TIME;
        }
        let position = Position {
            block: caches.blocks.at(Place::default()),
            bias: 0,
            space: 0,
        };
        Flow {
            settings,
            counters,
            trace,
            guest_offset,
            wants,
            host,
            blocks: &mut caches.blocks,
            shared: &mut caches.shared,
            paths: &mut caches.paths,
            returns: &mut caches.returns,
            batch: &mut caches.batch,
            interval_offset: 0,
            after_interval: Next::Nothing,
            pip_end: None,
            batch_resumes_at: 0,
            last_ip: LastIp::default(),
            timer: Timer::new(settings, guest_offset, wants & NEEDS_FINE_TIME != 0),
            reported_time: 0,
            cycles_are_exact: true,
            position,
            branch_flags: 0,
            tracing: false,
            in_transaction: false,
            mode: Mode::default(),
            next_mode: Mode::default(),
            after_overflow: false,
            loss: None,
            last_error: None,
            pending: PendingEvents::default(),
            pebs_record: pebs::Record::default(),
            context: Context::default(),
            scope: Scope::default(),
            thread_recorded_at: None,
            sample_end: u64::MAX,
        }
    }

    /// Whether the output needs any of the [`wants`] bits in `mask`.
    fn wants(&self, mask: u32) -> bool {
        self.wants & mask != 0
    }
}
