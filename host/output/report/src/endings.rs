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
    /// Of a gap.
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
            actors: FxHashMap::default(),
            shown: Selected::default(),
            threads: Vec::new(),
        };
        let stacks = ptframe_stacks::follow_calls(decoding, &mut recorder)?;
        let describe = |trail: Trail| {
            let thread = recorder.actors[&trail.last?.context].clone();
            trail.describe(thread, decoding, stacks.functions())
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

struct Step {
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
    at: Option<Address>,
}

#[derive(Default)]
struct Trail {
    steps: VecDeque<Step>,
    frames: Vec<OpenFrame>,
    /// The frames after the last edge that was shown, once they have changed since.
    final_frames: Option<Vec<OpenFrame>>,
    /// The end of the last edge that was shown, and where that led.
    last: Option<Now>,
    position: Option<Address>,
    /// The last branch.
    source: Option<Address>,
}

impl Trail {
    fn add(&mut self, step: Step, most: usize) {
        self.steps.push_back(step);
        if self.steps.len() > most {
            self.steps.pop_front();
        }
    }

    fn step(&self, kind: &'static str, now: &Now) -> Step {
        let (time, instructions, depth) = (now.time, now.instructions, self.frames.len());
        Step {
            kind,
            time,
            instructions,
            depth,
            function: None,
            guessed: false,
            cause: None,
            at: self.source,
        }
    }

    fn keep_final_frames(&mut self) {
        self.final_frames.get_or_insert_with(|| self.frames.clone());
    }

    fn describe(
        self,
        thread: Thread,
        decoding: &Decoding,
        functions: &Functions,
    ) -> Option<Ending> {
        let (last, session) = (self.last?, decoding.session());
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
        let happening = |step: Step| CallEvent {
            kind: step.kind,
            time_ns: time(step.time),
            instructions: step.instructions,
            depth: step.depth,
            function: step.function.map(function),
            guessed: step.guessed,
            cause: step.cause,
            at: step.at.map(place),
        };
        let mut frames = self.final_frames.unwrap_or(self.frames);
        frames
            .last_mut()
            .into_iter()
            .for_each(|top| top.at = self.position);
        let frame = |frame: OpenFrame| FinalFrame {
            function: function(frame.function),
            guessed: frame.guessed,
            at: frame.at.map(place),
        };
        let (events, stack) = (
            self.steps.into_iter().map(happening).collect(),
            frames.into_iter().rev().map(frame).collect(),
        );
        Some(Ending {
            thread,
            instructions: last.instructions,
            time_ns: time(last.time),
            events,
            stack,
        })
    }
}

struct Recorder {
    count: usize,
    actors: FxHashMap<ThreadContextId, Thread>,
    shown: Selected,
    threads: Vec<Trail>,
}

impl Observer for Recorder {
    type Data = ();

    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let (trail, guessed) = (
            of_thread(&mut self.threads, change.now.thread),
            entry.is_guessed(),
        );
        let kind = match entry {
            Entry::Call => "call",
            Entry::Jump => "jump",
            Entry::Trap => "trap",
            Entry::Signal => "signal",
            Entry::Resumed => "resume",
            _ => "in",
        };
        if self.shown.run {
            let step = trail.step(kind, change.now);
            let at = step.at.filter(|_| entry.is_call());
            trail.add(
                Step {
                    function: Some(function),
                    guessed,
                    at,
                    ..step
                },
                self.count,
            );
        } else {
            trail.keep_final_frames();
        }
        // After a jump, the caller still waits in the same call.
        if let Some(caller) = trail
            .frames
            .last_mut()
            .filter(|_| entry.is_call() && entry != Entry::Jump)
        {
            caller.at = trail.source;
        }
        trail.frames.push(OpenFrame {
            function,
            guessed,
            at: None,
        });
    }

    fn leave(&mut self, change: Change<()>, frame: Frame<()>, exit: Exit) {
        let trail = of_thread(&mut self.threads, change.now.thread);
        if !self.shown.run || exit == Exit::Lost {
            trail.keep_final_frames();
        }
        trail.frames.pop();
        if self.shown.run && matches!(exit, Exit::Return | Exit::Unwound) {
            let step = trail.step(
                if exit == Exit::Return {
                    "return"
                } else {
                    "unwind"
                },
                change.now,
            );
            trail.add(
                Step {
                    function: Some(frame.function),
                    ..step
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
        actor: &ThreadContext,
        shown: Selected,
    ) {
        self.shown = shown;
        self.actors.entry(id).or_insert_with(|| Thread::of(actor));
    }

    #[inline]
    fn edge(&mut self, now: &Now, at: &At, _: EdgeId, edge: &Edge) {
        let trail = of_thread(&mut self.threads, now.thread);
        if edge.end != 0 {
            trail.source = Some((SpaceId(edge.space), edge.source()));
        }
        if !self.shown.run {
            return;
        }
        let end = Now {
            time: at.time,
            instructions: now.instructions + u64::from(edge.instructions),
            ..*now
        };
        let leaves_trace =
            edge.is_taken() && (edge.target == 0 || edge.flags & branch::TRACE_END != 0);
        trail.position = if leaves_trace {
            trail.source
        } else {
            Some((SpaceId(edge.target_space), edge.target))
        };
        (trail.last, trail.final_frames) = (Some(end), None);
        if leaves_trace {
            let kind = match edge.flags {
                flags if flags & branch::SYSCALL != 0 => "syscall",
                flags if flags & (branch::INTERRUPT | branch::ASYNC) != 0 => "interrupt",
                _ => "untraced",
            };
            trail.add(trail.step(kind, &end), self.count);
        }
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, shown: bool) {
        let Some(trail) = thread
            .filter(|_| shown)
            .map(|thread| of_thread(&mut self.threads, thread))
        else {
            return;
        };
        if let Some(last) = trail.last {
            let step = Step {
                cause: Some(gap_name(cause)),
                at: trail.position,
                ..trail.step(
                    "gap",
                    &Now {
                        time: ticks,
                        ..last
                    },
                )
            };
            trail.add(step, self.count);
        }
    }
}
