//! How each thread reached the end of its trace.

use crate::Function;
use crate::names::Thread;
use crate::threads::{gap_name, of_thread};
use ptframe_engine::{At, Decoding, EdgeId, ThreadContext, ThreadContextId};
use ptframe_sdk::{Edge, branch};
use ptframe_session::SpaceId;
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, Functions, GapCause, Now, Observer, Selected,
    ThreadId,
};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use std::io;

/// Each thread's last events and its final stack.
#[derive(Serialize)]
pub struct Endings {
    pub(crate) timed: bool,
    pub(crate) gaps: u64,
    /// The one that ran last comes last, where a terminal shows it.
    pub(crate) threads: Vec<Ending>,
}

#[derive(Serialize)]
pub(crate) struct Ending {
    #[serde(flatten)]
    pub thread: Thread,
    pub instructions: u64,
    pub time_ns: Option<u64>,
    /// The oldest first.
    pub events: Vec<CallEvent>,
    /// The innermost first.
    pub stack: Vec<FinalFrame>,
}

#[derive(Serialize)]
pub(crate) struct CallEvent {
    pub kind: &'static str,
    pub time_ns: Option<u64>,
    pub instructions: u64,
    pub depth: usize,
    pub function: Option<Function>,
    pub guessed: bool,
    /// The cause, if the event is a gap.
    pub cause: Option<&'static str>,
    /// The instruction that did it.
    pub at: Option<Place>,
}

#[derive(Serialize)]
pub(crate) struct FinalFrame {
    pub function: Function,
    pub guessed: bool,
    /// The call that it waits in, or where the trace ends.
    pub at: Option<Place>,
}

#[derive(Serialize)]
pub(crate) struct Place {
    #[serde(serialize_with = "hexadecimal")]
    pub address: u64,
    /// `main+0x1c`.
    pub symbol: Option<String>,
    /// `main.c:12`.
    pub source: Option<String>,
}

/// Many readers of JSON round numbers of more than 53 bits.
fn hexadecimal<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}

impl Endings {
    /// Keeps the last `count` events of each thread.
    pub fn of(decoding: &Decoding, count: usize) -> io::Result<Endings> {
        let mut recorder = Recorder {
            count,
            contexts: FxHashMap::default(),
            selected: Selected::default(),
            threads: Vec::new(),
        };
        let stacks = ptframe_stacks::skim_calls(decoding, &mut recorder)?;
        let describe = |log: ThreadLog| {
            let thread = recorder.contexts[&log.last?.context].clone();
            log.describe(thread, decoding, stacks.functions())
        };
        let mut threads: Vec<Ending> = recorder.threads.into_iter().filter_map(describe).collect();
        threads.sort_by_key(|ending| (ending.time_ns, ending.thread.pid, ending.thread.tid));
        Ok(Endings {
            timed: decoding.timing().matches_records,
            gaps: decoding.losses().gaps(),
            threads,
        })
    }
}

/// An address in the traced program, or none. Every call and return copies one that was just
/// written. An `Option` would be read in wider pieces than it was written in, which stalls the CPU.
#[derive(Clone, Copy, PartialEq)]
struct Address {
    space: SpaceId,
    value: u64,
}

impl Address {
    const NONE: Address = Address::new(SpaceId(u32::MAX), 0);

    const fn new(space: SpaceId, value: u64) -> Address {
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
enum EventKind {
    Enter(FunctionId, Entry),
    Return(FunctionId),
    Unwind(FunctionId),
    /// The thread leaves the trace by an edge with these flags.
    TraceEnd(u32),
    Gap(GapCause),
}

impl EventKind {
    fn name(self) -> &'static str {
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
        }
    }

    fn function(self) -> Option<FunctionId> {
        match self {
            Self::Enter(function, _) | Self::Return(function) | Self::Unwind(function) => {
                Some(function)
            }
            Self::TraceEnd(_) | Self::Gap(_) => None,
        }
    }
}

/// A [`CallEvent`] before its names and its time are looked up. Every call and return makes one,
/// and nearly all are dropped unseen, so it holds only what is at hand.
///
/// The order keeps `time` and `instructions` apart. Side by side they are copied as one vector,
/// which has to wait for the count that was just written.
#[repr(C)]
struct RawEvent {
    time: u64,
    kind: EventKind,
    instructions: u64,
    depth: usize,
    at: Address,
}

#[derive(Clone, Copy)]
struct OpenFrame {
    function: FunctionId,
    guessed: bool,
    /// It was open before a gap, so the call may have ended there and another begun.
    spans_gap: bool,
    at: Address,
}

/// What is kept of one thread while the trace is decoded.
#[derive(Default)]
struct ThreadLog {
    /// A ring. Once it is full, the event at `oldest` is the next to be overwritten.
    events: Vec<RawEvent>,
    oldest: usize,
    frames: Vec<OpenFrame>,
    /// The frames after the last edge that was selected, once they have changed since.
    final_frames: Option<Vec<OpenFrame>>,
    /// The end of the last edge that was selected, and where that led.
    last: Option<Now>,
    position: Address,
    /// The last branch.
    source: Address,
    /// Trace was lost since the last edge.
    has_gap: bool,
}

impl ThreadLog {
    /// Adds an event that the instruction at `at` caused, and keeps only the last `max_events`.
    #[inline(always)]
    fn add(&mut self, kind: EventKind, now: &Now, at: Address, max_events: usize) {
        let event = RawEvent {
            kind,
            time: now.time,
            instructions: now.instructions,
            depth: self.frames.len(),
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
    fn keep_final_frames(&mut self) {
        self.final_frames.get_or_insert_with(|| self.frames.clone());
    }

    /// Marks the open frames as older than a gap. Those below a marked one are marked already.
    fn mark_frames(&mut self) {
        for frame in self
            .frames
            .iter_mut()
            .rev()
            .take_while(|frame| !frame.spans_gap)
        {
            frame.spans_gap = true;
        }
    }

    fn describe(
        mut self,
        thread: Thread,
        decoding: &Decoding,
        functions: &Functions,
    ) -> Option<Ending> {
        let last = self.last?;
        let session = decoding.session();
        let time = |ticks| {
            decoding
                .timing()
                .matches_records
                .then(|| decoding.timing().nanoseconds(ticks))
        };
        let place = |address: Address| {
            if address == Address::NONE {
                return None;
            }
            let location = session.locate(address.space, address.value);
            let symbol = session
                .symbol(&location)
                .map(|symbol| format!("{}+{:#x}", symbol.name, symbol.offset));
            let line = location
                .image
                .and_then(|(_, image)| image.source_line(location.offset));
            Some(Place {
                address: address.value,
                symbol,
                source: line
                    .filter(|line| line.line != 0)
                    .map(|line| line.to_string()),
            })
        };
        let function = |id| Function::of(functions.get(id));
        let name_event = |event: RawEvent| CallEvent {
            kind: event.kind.name(),
            time_ns: time(event.time),
            instructions: event.instructions,
            depth: event.depth,
            function: event.kind.function().map(function),
            guessed: matches!(event.kind, EventKind::Enter(_, entry) if entry.is_guessed()),
            cause: match event.kind {
                EventKind::Gap(cause) => Some(gap_name(cause)),
                _ => None,
            },
            at: place(event.at),
        };
        let mut frames = self.final_frames.unwrap_or(self.frames);
        if let Some(top) = frames.last_mut() {
            top.at = self.position;
        }
        let frame = |frame: OpenFrame| FinalFrame {
            function: function(frame.function),
            guessed: frame.guessed || frame.spans_gap,
            at: place(frame.at),
        };
        self.events.rotate_left(self.oldest);
        let events = self.events.into_iter().map(name_event).collect();
        let stack = frames.into_iter().rev().map(frame).collect();
        Some(Ending {
            thread,
            instructions: last.instructions,
            time_ns: time(last.time),
            events,
            stack,
        })
    }
}

/// The sink that fills the logs.
struct Recorder {
    count: usize,
    contexts: FxHashMap<ThreadContextId, Thread>,
    selected: Selected,
    threads: Vec<ThreadLog>,
}

impl Observer for Recorder {
    type Data = ();

    #[inline(always)]
    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let log = of_thread(&mut self.threads, change.now.thread);
        if self.selected.run {
            let at = if entry.is_call() {
                log.source
            } else {
                Address::NONE
            };
            log.add(
                EventKind::Enter(function, entry),
                change.now,
                at,
                self.count,
            );
        } else {
            log.keep_final_frames();
        }
        // After a jump, the caller still waits in the same call.
        if let Some(caller) = log.frames.last_mut()
            && entry.is_call()
            && entry != Entry::Jump
        {
            caller.at = log.source;
        }
        log.frames.push(OpenFrame {
            function,
            guessed: entry.is_guessed(),
            spans_gap: false,
            at: Address::NONE,
        });
    }

    #[inline(always)]
    fn leave(&mut self, change: Change<()>, frame: Frame<()>, exit: Exit) {
        let log = of_thread(&mut self.threads, change.now.thread);
        if !self.selected.run || exit == Exit::Lost {
            log.keep_final_frames();
        }
        log.frames.pop();
        let kind = match exit {
            Exit::Return => EventKind::Return(frame.function),
            Exit::Unwound => EventKind::Unwind(frame.function),
            _ => return,
        };
        if self.selected.run {
            log.add(kind, change.now, log.source, self.count);
        }
    }

    #[inline(always)]
    fn skimmed_branch(&mut self, thread: ThreadId, space: SpaceId, address: u64) {
        of_thread(&mut self.threads, thread).source = Address::new(space, address);
    }
}

impl CallSink for Recorder {
    type Stop = std::io::Error;

    const BY_EDGE: bool = true;

    fn turn(
        &mut self,
        _: Option<&Now>,
        id: ThreadContextId,
        context: &ThreadContext,
        selected: Selected,
    ) {
        self.selected = selected;
        self.contexts
            .entry(id)
            .or_insert_with(|| Thread::of(context));
    }

    #[inline]
    fn edge(&mut self, now: &Now, at: &At, _: EdgeId, edge: &Edge) {
        let log = of_thread(&mut self.threads, now.thread);
        if !ptframe_stacks::begins_trace(edge) {
            log.source = Address::new(SpaceId(edge.space), edge.source());
        }
        if std::mem::take(&mut log.has_gap) {
            if !self.selected.run {
                log.keep_final_frames();
            }
            log.mark_frames();
        }
        if !self.selected.run {
            return;
        }
        let end = Now {
            time: at.time,
            instructions: now.instructions + u64::from(edge.instructions),
            ..*now
        };
        let leaves_trace = edge.is_taken() && ptframe_stacks::ends_trace(edge);
        log.position = if leaves_trace {
            log.source
        } else {
            Address::new(SpaceId(edge.target_space), edge.target)
        };
        log.last = Some(end);
        log.final_frames = None;
        if leaves_trace {
            log.add(
                EventKind::TraceEnd(edge.flags),
                &end,
                log.source,
                self.count,
            );
        }
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, selected: bool) {
        let Some(thread) = thread else { return };
        let log = of_thread(&mut self.threads, thread);
        log.has_gap = true;
        if selected && let Some(last) = log.last {
            let now = Now {
                time: ticks,
                ..last
            };
            log.add(EventKind::Gap(cause), &now, log.position, self.count);
        }
    }
}
