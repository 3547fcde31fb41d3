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
use std::collections::VecDeque;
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
        let stacks = ptframe_stacks::follow_calls(decoding, &mut recorder)?;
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

type Address = (SpaceId, u64);

/// A [`CallEvent`] before its names and its time are looked up.
struct RawEvent {
    kind: &'static str,
    time: u64,
    instructions: u64,
    depth: usize,
    function: Option<FunctionId>,
    guessed: bool,
    cause: Option<&'static str>,
    at: Option<Address>,
}

#[derive(Clone, Copy)]
struct OpenFrame {
    function: FunctionId,
    guessed: bool,
    /// It was open before a gap, so the call may have ended there and another begun.
    spans_gap: bool,
    at: Option<Address>,
}

/// What is kept of one thread while the trace is decoded.
#[derive(Default)]
struct ThreadLog {
    events: VecDeque<RawEvent>,
    frames: Vec<OpenFrame>,
    /// The frames after the last edge that was selected, once they have changed since.
    final_frames: Option<Vec<OpenFrame>>,
    /// The end of the last edge that was selected, and where that led.
    last: Option<Now>,
    position: Option<Address>,
    /// The last branch.
    source: Option<Address>,
    /// Trace was lost since the last edge.
    has_gap: bool,
}

impl ThreadLog {
    fn add(&mut self, event: RawEvent, max_events: usize) {
        self.events.push_back(event);
        if self.events.len() > max_events {
            self.events.pop_front();
        }
    }

    fn new_event(&self, kind: &'static str, now: &Now) -> RawEvent {
        RawEvent {
            kind,
            time: now.time,
            instructions: now.instructions,
            depth: self.frames.len(),
            function: None,
            guessed: false,
            cause: None,
            at: self.source,
        }
    }

    /// Call this before a change to the frames that the report must not show.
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
        self,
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
        let place = |(space, address): Address| {
            let location = session.locate(space, address);
            let symbol = session
                .symbol(&location)
                .map(|symbol| format!("{}+{:#x}", symbol.name, symbol.offset));
            let line = location
                .image
                .and_then(|(_, image)| image.source_line(location.offset));
            Place {
                address,
                symbol,
                source: line
                    .filter(|line| line.line != 0)
                    .map(|line| line.to_string()),
            }
        };
        let function = |id| Function::of(functions.get(id));
        let name_event = |event: RawEvent| CallEvent {
            kind: event.kind,
            time_ns: time(event.time),
            instructions: event.instructions,
            depth: event.depth,
            function: event.function.map(function),
            guessed: event.guessed,
            cause: event.cause,
            at: event.at.map(place),
        };
        let mut frames = self.final_frames.unwrap_or(self.frames);
        if let Some(top) = frames.last_mut() {
            top.at = self.position;
        }
        let frame = |frame: OpenFrame| FinalFrame {
            function: function(frame.function),
            guessed: frame.guessed || frame.spans_gap,
            at: frame.at.map(place),
        };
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

    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let log = of_thread(&mut self.threads, change.now.thread);
        let guessed = entry.is_guessed();
        let kind = match entry {
            Entry::Call => "call",
            Entry::Jump => "jump",
            Entry::Trap => "trap",
            Entry::Signal => "signal",
            Entry::Resumed => "resume",
            _ => "in",
        };
        if self.selected.run {
            let event = log.new_event(kind, change.now);
            let at = if entry.is_call() { event.at } else { None };
            log.add(
                RawEvent {
                    function: Some(function),
                    guessed,
                    at,
                    ..event
                },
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
            guessed,
            spans_gap: false,
            at: None,
        });
    }

    fn leave(&mut self, change: Change<()>, frame: Frame<()>, exit: Exit) {
        let log = of_thread(&mut self.threads, change.now.thread);
        if !self.selected.run || exit == Exit::Lost {
            log.keep_final_frames();
        }
        log.frames.pop();
        if self.selected.run && matches!(exit, Exit::Return | Exit::Unwound) {
            let kind = if exit == Exit::Return {
                "return"
            } else {
                "unwind"
            };
            let event = log.new_event(kind, change.now);
            log.add(
                RawEvent {
                    function: Some(frame.function),
                    ..event
                },
                self.count,
            );
        }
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
            log.source = Some((SpaceId(edge.space), edge.source()));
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
            Some((SpaceId(edge.target_space), edge.target))
        };
        log.last = Some(end);
        log.final_frames = None;
        if leaves_trace {
            let kind = match edge.flags {
                flags if flags & branch::SYSCALL != 0 => "syscall",
                flags if flags & (branch::INTERRUPT | branch::ASYNC) != 0 => "interrupt",
                _ => "untraced",
            };
            log.add(log.new_event(kind, &end), self.count);
        }
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, selected: bool) {
        let Some(thread) = thread else { return };
        let log = of_thread(&mut self.threads, thread);
        log.has_gap = true;
        if selected && let Some(last) = log.last {
            let event = RawEvent {
                cause: Some(gap_name(cause)),
                at: log.position,
                ..log.new_event(
                    "gap",
                    &Now {
                        time: ticks,
                        ..last
                    },
                )
            };
            log.add(event, self.count);
        }
    }
}
