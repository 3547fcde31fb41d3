//! Each call as a whole, when it ends.

use crate::{
    CallSink, Change, Entry, Exit, Frame, Framing, Function, FunctionId, GapCause, Now, Observer,
    Selected, ThreadId, of_thread,
};
use ptframe_engine::{Decoding, Order, ThreadContext, ThreadContextId, Timing};
use rustc_hash::FxHashMap;
use std::io;

/// One call of a function. After a tail call, the new function has a call of its own.
#[derive(Clone, Copy, Debug)]
pub struct EndedCall {
    /// What was called.
    pub function: FunctionId,
    /// The function below it on the stack, if the trace has shown one.
    pub caller: Option<FunctionId>,
    /// The thread context in which it ended.
    pub context: ThreadContextId,
    /// How many frames were below it.
    pub depth: usize,
    /// In nanoseconds on the recording's clock, if the trace has times.
    pub start_time: Option<u64>,
    /// On the same clock.
    pub end_time: Option<u64>,
    /// How many instructions its thread had run before.
    pub after_instruction: u64,
    /// Its instructions, with those of the calls that it made.
    pub instructions: u64,
    /// Whether the trace shows it being called.
    pub has_start: bool,
    /// Whether the trace shows it ending.
    pub has_end: bool,
    /// Whether trace was lost in between.
    pub has_gap: bool,
}

/// Takes a call, what is known of each function by its id, and the call's thread.
type Visit<'a, F, E> = dyn FnMut(&EndedCall, &[F], &ThreadContext) -> Result<(), E> + Send + 'a;

/// Decodes the trace, and visits each call in which any instruction is selected. `describe` is asked
/// once for each function.
pub fn follow_ended_calls<F: Send, E: From<io::Error> + Send>(
    decoding: &Decoding,
    framing: &Framing,
    describe: &mut (dyn FnMut(&Function) -> F + Send),
    visit: &mut Visit<F, E>,
) -> Result<(), E> {
    let mut sink = Sink {
        timing: *decoding.timing(),
        describe,
        visit,
        functions: Vec::new(),
        contexts: FxHashMap::default(),
        threads: Vec::new(),
        selected: None,
        ended: Vec::new(),
    };
    crate::follow_frames(decoding, framing, &mut sink).map(drop)
}

struct OpenCall {
    start: Now,
    gaps_before: u64,
}

#[derive(Default)]
struct ThreadState {
    gaps: u64,
    /// How many instructions it had run at the end of its last selected turn.
    selected_until: u64,
}

struct Sink<'a, 'v, F, E> {
    timing: Timing,
    describe: &'a mut (dyn FnMut(&Function) -> F + Send),
    visit: &'a mut Visit<'v, F, E>,
    /// By [`FunctionId`].
    functions: Vec<F>,
    contexts: FxHashMap<ThreadContextId, ThreadContext>,
    threads: Vec<ThreadState>,
    /// The thread context that runs now, if its instructions are selected.
    selected: Option<ThreadContextId>,
    /// The calls that wait for the next flush.
    ended: Vec<EndedCall>,
}

impl<F, E> Observer for Sink<'_, '_, F, E> {
    type Data = OpenCall;

    fn enter(&mut self, change: Change<OpenCall>, _: FunctionId, _: Entry) -> OpenCall {
        let new_functions = change.functions.all()[self.functions.len()..].iter();
        self.functions.extend(new_functions.map(&mut self.describe));
        OpenCall {
            start: *change.now,
            gaps_before: of_thread(&mut self.threads, change.now.thread).gaps,
        }
    }

    fn leave(&mut self, change: Change<OpenCall>, frame: Frame<OpenCall>, exit: Exit) {
        let OpenCall { start, gaps_before } = frame.data;
        let end = change.now;
        let thread = of_thread(&mut self.threads, end.thread);
        if self.selected != Some(end.context) && thread.selected_until <= start.instructions {
            return;
        }
        let time = |ticks: u64| Some(self.timing.recording_time(ticks)).filter(|&time| time != 0);
        self.ended.push(EndedCall {
            function: frame.function,
            caller: change.callers.last().map(|caller| caller.function),
            context: end.context,
            depth: change.callers.len(),
            start_time: time(start.time),
            end_time: time(end.time.max(start.time)),
            after_instruction: start.instructions,
            instructions: end.instructions - start.instructions,
            has_start: frame.entry.is_call(),
            has_end: !exit.is_guessed(),
            has_gap: thread.gaps != gaps_before,
        });
    }
}

impl<F: Send, E: From<io::Error> + Send> CallSink for Sink<'_, '_, F, E> {
    type Stop = E;

    const ORDER: Order = Order::Time;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        thread: &ThreadContext,
        selected: Selected,
    ) {
        if self.selected.is_some()
            && let Some(before) = before
        {
            of_thread(&mut self.threads, before.thread).selected_until = before.instructions;
        }
        self.selected = selected.run.then_some(id);
        self.contexts.entry(id).or_insert_with(|| thread.clone());
    }

    fn gap(&mut self, thread: Option<ThreadId>, _: u64, _: GapCause, _: bool) {
        if let Some(thread) = thread {
            of_thread(&mut self.threads, thread).gaps += 1;
        }
    }

    fn flush(&mut self) -> Result<(), E> {
        for call in self.ended.drain(..) {
            (self.visit)(&call, &self.functions, &self.contexts[&call.context])?;
        }
        Ok(())
    }
}
