//! What is kept of each thread while the trace is decoded.

use ptframe_sdk::branch;
use ptframe_session::SpaceId;
use ptframe_stacks::{Entry, FunctionId, GapCause, Now};

/// An address in the traced program, or none. Every call and return copies one that was just
/// written. An `Option` would be read in wider pieces than it was written in, which stalls the CPU.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Address {
    pub space: SpaceId,
    pub value: u64,
}

impl Address {
    pub const NONE: Address = Address::new(SpaceId(u32::MAX), 0);

    pub const fn new(space: SpaceId, value: u64) -> Address {
        Address { space, value }
    }
}

impl Default for Address {
    fn default() -> Self {
        Address::NONE
    }
}

/// What a [`RawEvent`] tells of.
#[derive(Clone, Copy)]
pub(super) enum EventKind {
    Enter(FunctionId, Entry),
    Return(FunctionId),
    Unwind(FunctionId),
    /// The thread leaves the trace by an edge with these flags.
    TraceEnd(u32),
    Gap(GapCause),
    /// The thread comes to another line of source.
    Line,
    /// A branch goes to this address.
    Taken(Address),
    NotTaken,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Enter(_, Entry::Call) => "call",
            Self::Enter(_, Entry::Jump) => "jump",
            Self::Enter(_, Entry::Trap) => "trap",
            Self::Enter(_, Entry::Signal) => "signal",
            Self::Enter(_, Entry::Resumed) => "resume",
            Self::Enter(..) => "in",
            Self::Return(_) => "return",
            Self::Unwind(_) => "unwind",
            Self::TraceEnd(flags) if flags & branch::SYSCALL != 0 => "syscall",
            Self::TraceEnd(flags) if flags & (branch::INTERRUPT | branch::ASYNC) != 0 => {
                "interrupt"
            }
            Self::TraceEnd(_) => "untraced",
            Self::Gap(_) => "gap",
            Self::Line => "line",
            Self::Taken(_) => "taken",
            Self::NotTaken => "not taken",
        }
    }
}

/// A [`CallEvent`](super::CallEvent) before its names and its time are looked up. Every call and return makes one,
/// and nearly all are dropped unseen, so it holds only what is at hand.
///
/// The order keeps `time` and `instructions` apart. Side by side they are copied as one vector,
/// which has to wait for the count that was just written.
#[repr(C)]
pub(super) struct RawEvent {
    pub time: u64,
    pub kind: EventKind,
    pub instructions: u64,
    pub depth: usize,
    pub at: Address,
}

#[derive(Clone, Copy)]
pub(super) struct OpenFrame {
    pub function: FunctionId,
    pub guessed: bool,
    /// It was open before a gap, so the call may have ended there and another begun.
    pub spans_gap: bool,
    pub at: Address,
}

/// What is kept of one thread while the trace is decoded.
#[derive(Default)]
pub(super) struct ThreadLog {
    /// A ring. Once it is full, the event at `oldest` is the next to be overwritten.
    pub events: Vec<RawEvent>,
    pub oldest: usize,
    pub frames: Vec<OpenFrame>,
    /// How many inlined frames are open among those.
    pub inlined_frames: usize,
    /// The line that it has reached, by its number in `LineStarts`.
    pub line: Option<u32>,
    /// The frames after the last edge that was selected, once they have changed since.
    pub final_frames: Option<Vec<OpenFrame>>,
    /// The end of the last edge that was selected, and where that led.
    pub last: Option<Now>,
    pub position: Address,
    /// The last branch.
    pub source: Address,
    /// Trace was lost since the last edge.
    pub has_gap: bool,
}

impl ThreadLog {
    /// Adds an event that the instruction at `at` caused, and keeps only the last `max_events`.
    #[inline(always)]
    pub fn add(&mut self, kind: EventKind, now: &Now, at: Address, max_events: usize) {
        let event = RawEvent {
            kind,
            time: now.time,
            instructions: now.instructions,
            depth: self.frames.len() + self.inlined_frames,
            at,
        };
        if self.events.len() < max_events {
            self.events.push(event);
        } else if let Some(oldest) = self.events.get_mut(self.oldest) {
            *oldest = event;
            self.oldest += 1;
            if self.oldest == max_events {
                self.oldest = 0;
            }
        }
    }

    /// Call this before a change to the frames that the report must not show.
    #[cold]
    pub fn keep_final_frames(&mut self) {
        self.final_frames.get_or_insert_with(|| self.frames.clone());
    }

    /// Marks the open frames as older than a gap. Those below a marked one are marked already.
    pub fn mark_frames(&mut self) {
        for frame in self
            .frames
            .iter_mut()
            .rev()
            .take_while(|frame| !frame.spans_gap)
        {
            frame.spans_gap = true;
        }
    }
}
