//! Calls, one by one.

use crate::error::Result;
use crate::losses::Losses;
use crate::thread::Thread;
use crate::trace::Trace;
use crate::view::{Interruption, View};
use ptframe_engine::{Order, ThreadContext, ThreadContextId, Timing};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, GapCause, Now, Observer, Selected, ThreadId,
};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow;

/// A function of the traced program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Function<'a> {
    /// Its symbol, or without one something like `libc.so.6+0x29d90`.
    pub name: &'a str,
    /// The binary that it is in.
    pub binary: &'a str,
}

/// One call of a function, from its start to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call<'a> {
    /// What was called. After a tail call, the new function has a call of its own.
    pub function: Function<'a>,
    /// The function below it on the stack, if the trace has shown one.
    pub caller: Option<Function<'a>>,
    /// The thread as it was at the end of the call.
    pub thread: Thread<'a>,
    /// How many frames were below it.
    pub depth: usize,
    /// In nanoseconds on the recording's clock, if the trace has times.
    pub start_time: Option<u64>,
    /// On the same clock.
    pub end_time: Option<u64>,
    /// Its instructions, with those of the calls that it made.
    pub instructions: u64,
    /// Whether the trace shows it being called. If not, it was found running.
    pub has_start: bool,
    /// Whether the trace shows it ending. If not, the trace ended or was lost first, or the thread
    /// went on with another stack.
    pub has_end: bool,
    /// Whether trace was lost in between, so that it ran more instructions than are counted.
    pub has_gap: bool,
}

impl Trace {
    /// Calls `visit` with each call when it ends, and so after the calls that it made, until
    /// `visit` breaks. The same holds of threads and losses as for [`Trace::samples`].
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// let trace = ptframe::Trace::demo(&ptframe::Options::default())?;
    /// let mut largest = 0;
    /// trace.calls(|call| {
    ///     if call.function.name == "fibonacci" {
    ///         largest = largest.max(call.instructions);
    ///     }
    ///     ControlFlow::Continue(())
    /// })?;
    /// assert!(largest > 100);
    /// # Ok::<(), ptframe::Error>(())
    /// ```
    pub fn calls(&self, visit: impl FnMut(&Call) -> ControlFlow<()> + Send) -> Result<Losses> {
        self.whole().calls(visit)
    }
}

impl View<'_> {
    /// See [`Trace::calls`]. A call is included if any instruction within it is selected, and then
    /// has its whole times and size.
    pub fn calls(&self, mut visit: impl FnMut(&Call) -> ControlFlow<()> + Send) -> Result<Losses> {
        let ((), losses) = self.decode(ptframe_stacks::WANTS, |decoding| {
            let mut sink = Sink {
                timing: *decoding.timing(),
                visit: &mut visit,
                functions: Vec::new(),
                contexts: FxHashMap::default(),
                threads: FxHashMap::default(),
                selected: None,
                ended: Vec::new(),
            };
            Interruption::allow_break(ptframe_stacks::follow_calls(decoding, &mut sink))
        })?;
        Ok(losses)
    }
}

struct OpenCall {
    start: Now,
    gaps_before: u64,
}

struct EndedCall {
    function: FunctionId,
    caller: Option<FunctionId>,
    depth: usize,
    start: Now,
    end: Now,
    has_start: bool,
    has_end: bool,
    has_gap: bool,
}

#[derive(Default)]
struct ThreadState {
    gaps: u64,
    /// How many instructions it had run at the end of its last selected turn.
    selected_until: u64,
}

struct Sink<'a> {
    timing: Timing,
    visit: &'a mut (dyn FnMut(&Call) -> ControlFlow<()> + Send),
    /// By [`FunctionId`].
    functions: Vec<ptframe_report::FunctionName>,
    contexts: FxHashMap<ThreadContextId, ThreadContext>,
    threads: FxHashMap<ThreadId, ThreadState>,
    /// The thread context that runs now, if its instructions are selected.
    selected: Option<ThreadContextId>,
    /// The calls that wait for the next flush.
    ended: Vec<EndedCall>,
}

impl Observer for Sink<'_> {
    type Data = OpenCall;

    fn enter(&mut self, change: Change<OpenCall>, _: FunctionId, _: Entry) -> OpenCall {
        let new_functions = &change.functions.all()[self.functions.len()..];
        self.functions
            .extend(new_functions.iter().map(ptframe_report::FunctionName::of));
        let gaps_before = self.threads.entry(change.now.thread).or_default().gaps;
        OpenCall {
            start: *change.now,
            gaps_before,
        }
    }

    fn leave(&mut self, change: Change<OpenCall>, frame: Frame<OpenCall>, exit: Exit) {
        let OpenCall { start, gaps_before } = frame.data;
        let end = *change.now;
        let thread = self.threads.entry(end.thread).or_default();
        if self.selected == Some(end.context) || thread.selected_until > start.instructions {
            self.ended.push(EndedCall {
                function: frame.function,
                caller: change.callers.last().map(|caller| caller.function),
                depth: change.callers.len(),
                start,
                end,
                has_start: frame.entry.is_call(),
                has_end: !exit.is_guessed(),
                has_gap: thread.gaps != gaps_before,
            });
        }
    }
}

impl CallSink for Sink<'_> {
    type Stop = Interruption;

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
            self.threads
                .entry(before.thread)
                .or_default()
                .selected_until = before.instructions;
        }
        self.selected = selected.run.then_some(id);
        self.contexts.entry(id).or_insert_with(|| thread.clone());
    }

    fn gap(&mut self, thread: Option<ThreadId>, _: u64, _: GapCause, _: bool) {
        if let Some(thread) = thread {
            self.threads.entry(thread).or_default().gaps += 1;
        }
    }

    fn flush(&mut self) -> std::result::Result<(), Interruption> {
        let function = |id: FunctionId| {
            let function = &self.functions[id.0 as usize];
            Function {
                name: &function.name,
                binary: &function.binary,
            }
        };
        let time = |ticks: u64| Some(self.timing.recording_time(ticks)).filter(|&time| time != 0);
        for call in self.ended.drain(..) {
            Interruption::of((self.visit)(&Call {
                function: function(call.function),
                caller: call.caller.map(function),
                thread: Thread::of(&self.contexts[&call.end.context]),
                depth: call.depth,
                start_time: time(call.start.time),
                end_time: time(call.end.time.max(call.start.time)),
                instructions: call.end.instructions - call.start.instructions,
                has_start: call.has_start,
                has_end: call.has_end,
                has_gap: call.has_gap,
            }))?;
        }
        Ok(())
    }
}
