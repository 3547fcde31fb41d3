//! The layer that narrows a trace to the calls of a function, or to some of a thread's instructions.
//!
//! The sink gets no frame from outside the function, so that the function is the root of its trees.

use super::inliner::FrameEditor;
use crate::frame::{Entry, Exit, Frame};
use crate::functions::FunctionId;
use crate::naming::Target;
use crate::observer::{Change, Now, Observer, ThreadId, of_thread};
use crate::threads::ThreadKey;
use crate::walk::{CallSink, GapCause, Run, Selected};
use ptframe_engine::{At, EdgeId, ThreadContext, ThreadContextId};
use ptframe_sdk::Edge;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A part of a trace that only its call stacks can tell. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    /// Only the calls of this function, with all that they call.
    pub function: Option<Target>,
    /// Only this one of those.
    pub call: Option<ChosenCall>,
    /// Only these of each thread's instructions, counted from 0.
    pub instructions: Option<Range<u64>>,
}

/// One call, as another decode of the trace can find it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChosenCall {
    /// The thread that made it.
    pub thread: ThreadKey,
    /// Which of that thread's instructions ran in it.
    pub instructions: Range<u64>,
}

impl Focus {
    /// Whether it leaves nothing out.
    pub fn is_everything(&self) -> bool {
        self.function.is_none() && self.instructions.is_none()
    }
}

struct ThreadFocus<D> {
    /// The frames that the sink knows.
    frames: Vec<Frame<D>>,
    /// A frame of the function is open, or has made a tail call.
    is_in_call: bool,
    /// How many instructions it has run.
    instructions: u64,
}

impl<D> Default for ThreadFocus<D> {
    fn default() -> Self {
        ThreadFocus {
            frames: Vec::new(),
            is_in_call: false,
            instructions: 0,
        }
    }
}

pub struct Focused<'s, S: CallSink> {
    focus: &'s Focus,
    sink: &'s mut S,
    /// Whether each function that has been entered is the focus's.
    is_target: Vec<Option<bool>>,
    threads: Vec<ThreadFocus<S::Data>>,
    /// How many of those are in a call.
    open_calls: usize,
    /// Each context, and its thread once that has run.
    contexts: FxHashMap<ThreadContextId, (ThreadContext, Option<ThreadId>)>,
    /// The context that runs, and what the other filters select of it.
    turn: Option<(ThreadContextId, Selected)>,
    /// Whether the sink was last told that this context is in focus.
    is_in_focus: bool,
}

impl<'s, S: CallSink> Focused<'s, S> {
    pub fn new(focus: &'s Focus, sink: &'s mut S) -> Self {
        Focused {
            focus,
            sink,
            is_target: Vec::new(),
            threads: Vec::new(),
            open_calls: 0,
            contexts: FxHashMap::default(),
            turn: None,
            is_in_focus: true,
        }
    }

    /// The chosen call, unless the sink is in it.
    pub fn awaited_call(&self) -> Option<&'s ChosenCall> {
        if self.open_calls != 0 {
            return None;
        }
        self.focus.call.as_ref()
    }

    /// Whether the next instruction of a thread is in focus.
    fn includes(&self, thread: Option<ThreadId>) -> bool {
        let unseen = ThreadFocus::default();
        let thread = thread.and_then(|id| self.threads.get(id.0 as usize));
        let thread = thread.unwrap_or(&unseen);
        let range = self.focus.instructions.as_ref();
        (thread.is_in_call || self.focus.function.is_none())
            && range.is_none_or(|range| range.contains(&thread.instructions))
    }

    /// Tells the sink if the thread that runs has come into focus, or gone out of it.
    #[inline(always)]
    fn update(&mut self, now: &Now) {
        if !self.focus.is_everything() {
            self.update_narrowed(now);
        }
    }

    fn update_narrowed(&mut self, now: &Now) {
        of_thread(&mut self.threads, now.thread).instructions = now.instructions;
        let is_in_focus = self.includes(Some(now.thread));
        if let Some((id, selected)) = self.turn
            && id == now.context
            && is_in_focus != self.is_in_focus
        {
            self.is_in_focus = is_in_focus;
            let selected = if is_in_focus {
                selected
            } else {
                Selected::default()
            };
            self.sink.refocus(now, &self.contexts[&id].0, selected);
        }
    }

    /// Splits a run where the range of instructions begins and ends.
    fn run_across(&mut self, range: &Range<u64>, now: &Now, run: &Run) {
        let length = u64::from(run.part.end - run.part.start);
        let mut done = 0;
        for limit in [range.start, range.end, u64::MAX] {
            let end = limit.saturating_sub(now.instructions).min(length) as u32;
            if end > done {
                let now = &now.after(done);
                let part = run.part.start + done..run.part.start + end;
                self.update(now);
                self.sink.run(now, &Run { part, ..*run });
                done = end;
            }
        }
    }

    /// Whether a frame that is entered outside the focus is one of its calls.
    fn begins_call(&mut self, change: &Change<()>, id: FunctionId) -> bool {
        let Some(target) = &self.focus.function else {
            return true;
        };
        if let Some(call) = &self.focus.call {
            let context = self.contexts.get(&change.now.context);
            if !call.instructions.contains(&change.now.instructions)
                || !context.is_some_and(|(context, _)| call.thread.is(context))
            {
                return false;
            }
        }
        self.is_target.resize(change.functions.all().len(), None);
        *self.is_target[id.0 as usize]
            .get_or_insert_with(|| target.name_of(change.functions.get(id)).is_some())
    }

    fn editor<'e>(&'e mut self, change: &Change<'e, ()>) -> FrameEditor<'e, S> {
        FrameEditor {
            frames: &mut of_thread(&mut self.threads, change.now.thread).frames,
            now: change.now,
            functions: change.functions,
            sink: self.sink,
        }
    }
}

impl<S: CallSink> Observer for Focused<'_, S> {
    type Data = ();

    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let thread = change.now.thread;
        if !of_thread(&mut self.threads, thread).is_in_call {
            if !self.begins_call(&change, function) {
                return;
            }
            of_thread(&mut self.threads, thread).is_in_call = true;
            self.open_calls += 1;
        }
        self.update(change.now);
        self.editor(&change).push(function, entry);
    }

    fn leave(&mut self, change: Change<()>, _: Frame<()>, exit: Exit) {
        self.editor(&change).pop(exit);
        let thread = of_thread(&mut self.threads, change.now.thread);
        if thread.is_in_call && thread.frames.is_empty() && exit != Exit::Jump {
            thread.is_in_call = false;
            self.open_calls -= 1;
            self.update(change.now);
        }
    }
}

impl<S: CallSink> CallSink for Focused<'_, S> {
    type Stop = S::Stop;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        context: &ThreadContext,
        mut selected: Selected,
    ) {
        self.turn = Some((id, selected));
        if let Some(now) = before
            && let Some((_, thread)) = self.contexts.get_mut(&now.context)
        {
            *thread = Some(now.thread);
        }
        let known = self.contexts.entry(id);
        let &mut (_, thread) = known.or_insert_with(|| (context.clone(), None));
        self.is_in_focus = self.includes(thread);
        if !self.is_in_focus {
            selected = Selected::default();
        }
        self.sink.turn(before, id, context, selected);
    }

    fn edge(&mut self, now: &Now, at: &At, id: EdgeId, edge: &Edge) {
        self.update(now);
        self.sink.edge(now, at, id, edge);
    }

    #[inline(always)]
    fn run(&mut self, now: &Now, run: &Run) {
        match &self.focus.instructions {
            Some(range) => self.run_across(range, now, run),
            None => self.sink.run(now, run),
        }
    }

    fn branch(&mut self, start: &Now, at: &At, edge: &Edge) {
        self.sink.branch(start, at, edge);
    }

    fn payload(&mut self, now: &Now, value: u64) {
        if self.includes(Some(now.thread)) {
            self.sink.payload(now, value);
        }
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, is_selected: bool) {
        // Any gap may have hidden a call of the function, but not a part of a call that has ended.
        let matters = self.focus.call.is_none() || self.includes(thread);
        self.sink.gap(thread, ticks, cause, is_selected && matters);
    }

    fn flush(&mut self) -> Result<(), S::Stop> {
        self.sink.flush()
    }
}
