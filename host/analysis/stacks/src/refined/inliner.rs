//! The layer that puts a frame for each inlined call between the real ones.

use super::inlined_calls::{Call, InlinedCalls};
use crate::frame::{Entry, Exit, Frame};
use crate::functions::{FunctionId, Functions};
use crate::observer::{Change, Now, Observer, ThreadId, of_thread};
use crate::walk::{CallSink, GapCause, Run, Selected};
use ptframe_engine::{At, Decoding, EdgeId, ThreadContext, ThreadContextId};
use ptframe_sdk::Edge;
use std::ops::Range;

/// How a sink wants an inlined call whose instructions are mixed with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    /// Each instruction runs in the frames that DWARF gives it. Between its pieces a call is left
    /// as [`Exit::Suspended`], and it goes on as [`Entry::Resumed`].
    Exact,
    /// The call is one frame from its first instruction to its last.
    Whole,
}

/// The inlined calls in one real frame.
#[derive(Clone, Copy, Default)]
struct Level {
    open: Call,
    /// The call that the sink has frames for.
    shown: Call,
    /// The trace does not show how the frame got to its next instruction.
    is_found: bool,
}

struct ThreadFrames<D> {
    levels: Vec<Level>,
    /// The real and the inlined frames.
    frames: Vec<Frame<D>>,
}

impl<D> Default for ThreadFrames<D> {
    fn default() -> Self {
        ThreadFrames {
            levels: Vec::new(),
            frames: Vec::new(),
        }
    }
}

pub struct Inliner<'a, S: CallSink> {
    pub sink: S,
    decoding: &'a Decoding<'a>,
    /// `None` if the sink gets only the real frames.
    inlining: Option<Inlining>,
    calls: InlinedCalls,
    threads: Vec<ThreadFrames<S::Data>>,
}

impl<'a, S: CallSink> Inliner<'a, S> {
    pub fn new(decoding: &'a Decoding<'a>, inlining: Option<Inlining>, sink: S) -> Self {
        Inliner {
            sink,
            decoding,
            inlining,
            calls: InlinedCalls::new(),
            threads: Vec::new(),
        }
    }

    /// Runs some instructions of an edge that began at `start`, each in its frames.
    #[inline(always)]
    pub fn run_part(
        &mut self,
        start: &Now,
        id: EdgeId,
        edge: &Edge,
        part: Range<u32>,
        functions: &mut Functions,
    ) {
        if part.is_empty() {
            return;
        }
        let run = Run { id, edge, part };
        if let Some(inlining) = self.inlining {
            self.calls.learn(id, edge, self.decoding, functions);
            if !self.stays_in_call(start, id) {
                return self.run_pieces(start, run, inlining, functions);
            }
        }
        self.sink.run(&start.after(run.part.start), &run);
    }

    /// Whether a whole edge was made for the call that is open, as most are.
    #[inline(always)]
    fn stays_in_call(&self, start: &Now, id: EdgeId) -> bool {
        let thread = self.threads.get(start.thread.0 as usize);
        match (
            self.calls.pieces(id),
            thread.and_then(|it| it.levels.last()),
        ) {
            ([piece], Some(level)) => {
                level.open == piece.call && level.shown == piece.call && !level.is_found
            }
            _ => false,
        }
    }

    fn run_pieces(&mut self, start: &Now, run: Run, inlining: Inlining, functions: &Functions) {
        let Run { id, edge, part } = run;
        let calls = &self.calls;
        let thread = of_thread(&mut self.threads, start.thread);
        let pieces = calls.pieces(id);
        for (index, piece) in pieces.iter().enumerate() {
            let end = pieces.get(index + 1).map_or(part.end, |next| next.first);
            let run = Run {
                id,
                edge,
                part: piece.first.max(part.start)..end.min(part.end),
            };
            if run.part.is_empty() {
                continue;
            }
            let now = &start.after(run.part.start);
            if let Some(level) = thread.levels.last_mut() {
                let old = *level;
                let is_same = old.open == piece.call && old.shown == piece.call;
                level.is_found = false;
                if !is_same {
                    level.open = calls.open_during(pieces, index, old.open);
                    level.shown = match inlining {
                        Inlining::Exact => piece.call,
                        Inlining::Whole => level.open,
                    };
                    let new = *level;
                    let mut editor = thread.editor(now, functions, &mut self.sink);
                    editor.change(old, new, calls);
                }
            }
            self.sink.run(now, &run);
        }
    }
}

impl<D> ThreadFrames<D> {
    fn editor<'e, S>(
        &'e mut self,
        now: &'e Now,
        functions: &'e Functions<'e>,
        sink: &'e mut S,
    ) -> FrameEditor<'e, S>
    where
        S: Observer<Data = D>,
    {
        FrameEditor {
            frames: &mut self.frames,
            now,
            functions,
            sink,
        }
    }
}

/// A layer's list of one thread's frames, with all that it takes to tell the sink of a change.
pub struct FrameEditor<'e, S: Observer> {
    pub frames: &'e mut Vec<Frame<S::Data>>,
    pub now: &'e Now,
    pub functions: &'e Functions<'e>,
    pub sink: &'e mut S,
}

impl<S: Observer> FrameEditor<'_, S> {
    pub fn push(&mut self, function: FunctionId, entry: Entry) {
        let change = Change {
            now: self.now,
            functions: self.functions,
            callers: self.frames,
        };
        let data = self.sink.enter(change, function, entry);
        self.frames.push(Frame::unlinked(function, entry, data));
    }

    pub fn pop(&mut self, exit: Exit) {
        if let Some(frame) = self.frames.pop() {
            let change = Change {
                now: self.now,
                functions: self.functions,
                callers: self.frames,
            };
            self.sink.leave(change, frame, exit);
        }
    }

    /// Leaves and enters the inlined frames in which two states of a real frame differ.
    fn change(&mut self, old: Level, new: Level, calls: &InlinedCalls) {
        let still_open = calls.common(old.open, new.open);
        let mut kept = calls.common(old.shown, new.shown);
        // A call that begins now gets a new frame, even if a stray piece has had one.
        if new.open != still_open {
            kept = calls.common(kept, still_open);
        }
        let mut call = old.shown;
        while call != kept {
            let has_ended = calls.holds(call, old.open) && !calls.holds(call, still_open);
            self.pop(if !has_ended {
                Exit::Suspended
            } else if old.is_found {
                Exit::Lost
            } else {
                Exit::Return
            });
            call = calls.caller(call);
        }
        for depth in calls.depth(kept) + 1..=calls.depth(new.shown) {
            let call = calls.at_depth(new.shown, depth);
            let begins = calls.holds(call, new.open) && !calls.holds(call, still_open);
            let entry = if !begins {
                Entry::Resumed
            } else if old.is_found {
                Entry::Found
            } else {
                Entry::Call
            };
            self.push(calls.function(call), entry);
        }
    }
}

impl<S: CallSink> Observer for Inliner<'_, S> {
    type Data = ();

    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let thread = of_thread(&mut self.threads, change.now.thread);
        thread.levels.push(Level {
            is_found: entry.is_guessed() || entry == Entry::Resumed,
            ..Level::default()
        });
        let mut editor = thread.editor(change.now, change.functions, &mut self.sink);
        editor.push(function, entry);
    }

    fn leave(&mut self, change: Change<()>, _: Frame<()>, exit: Exit) {
        let thread = of_thread(&mut self.threads, change.now.thread);
        let level = thread.levels.pop().unwrap_or_default();
        let mut editor = thread.editor(change.now, change.functions, &mut self.sink);
        for _ in 0..self.calls.depth(level.shown) {
            // The function of a tail call takes the place of the real frame.
            editor.pop(if exit == Exit::Jump {
                Exit::Return
            } else {
                exit
            });
        }
        editor.pop(exit);
    }
}

impl<S: CallSink> CallSink for Inliner<'_, S> {
    type Stop = S::Stop;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        thread: &ThreadContext,
        selected: Selected,
    ) {
        self.sink.turn(before, id, thread, selected);
    }

    fn edge(&mut self, now: &Now, at: &At, id: EdgeId, edge: &Edge) {
        self.sink.edge(now, at, id, edge);
    }

    fn branch(&mut self, start: &Now, at: &At, edge: &Edge) {
        self.sink.branch(start, at, edge);
    }

    fn payload(&mut self, now: &Now, value: u64) {
        self.sink.payload(now, value);
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, is_selected: bool) {
        if let Some(thread) = thread
            && let Some(level) = of_thread(&mut self.threads, thread).levels.last_mut()
        {
            level.is_found = true;
        }
        self.sink.gap(thread, ticks, cause, is_selected);
    }

    fn flush(&mut self) -> Result<(), S::Stop> {
        self.sink.flush()
    }
}
