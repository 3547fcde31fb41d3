//! Calls, one by one.

use crate::error::Result;
use crate::losses::Losses;
use crate::thread::Thread;
use crate::trace::Trace;
use crate::view::{Interruption, View};
use ptframe_engine::ThreadContext;
use ptframe_stacks::{EndedCall, Framing, FunctionId, FunctionName, follow_ended_calls};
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
        let mut visit = |call: &EndedCall, names: &[FunctionName], thread: &ThreadContext| {
            let function = |id: FunctionId| Function {
                name: &names[id.0 as usize].name,
                binary: &names[id.0 as usize].binary,
            };
            Interruption::of(visit(&Call {
                function: function(call.function),
                caller: call.caller.map(function),
                thread: Thread::of(thread),
                depth: call.depth,
                start_time: call.start_time,
                end_time: call.end_time,
                instructions: call.instructions,
                has_start: call.has_start,
                has_end: call.has_end,
                has_gap: call.has_gap,
            }))
        };
        let ((), losses) = self.decode(ptframe_stacks::WANTS, |decoding| {
            let framing = Framing::default();
            let followed =
                follow_ended_calls(decoding, &framing, &mut FunctionName::of, &mut visit);
            Interruption::allow_break(followed)
        })?;
        Ok(losses)
    }
}
