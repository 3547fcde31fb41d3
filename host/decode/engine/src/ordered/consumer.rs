//! What takes the trace in order, and what it is told about each step.

use crate::event::Event;
use crate::gap::Gap;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::{Edge, Sample};
use std::ops::Range;

/// Where and when something happened, and whether the selection includes that.
///
/// The trace dates only branches. So the branch that ends an edge has the time `time`, and the
/// instructions before it have the time `since`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At {
    pub stream: u32,
    pub thread: ThreadContextId,
    /// In ticks. All edges of a step end at this time.
    pub time: u64,
    /// The time of the stream's last step or event, or 0 if there has been none.
    pub since: u64,
    pub thread_is_selected: bool,
    pub time_is_selected: bool,
    pub since_is_selected: bool,
}

impl At {
    /// Whether the thread and the time are selected. The edge table knows the same of the code.
    #[inline]
    pub fn is_selected(&self) -> bool {
        self.thread_is_selected && self.time_is_selected
    }

    /// Whether a selected range of time begins or ends inside the next edge.
    #[inline]
    pub fn cuts_edge(&self) -> bool {
        self.thread_is_selected && self.time_is_selected != self.since_is_selected
    }

    /// The indexes of the next edge's instructions whose thread and time are selected.
    #[inline]
    pub fn selected_instructions(&self, edge: &Edge) -> Range<u32> {
        if !self.thread_is_selected {
            return 0..0;
        }
        let before_branch = At::instructions_before_branch(edge);
        let start = if self.since_is_selected {
            0
        } else {
            before_branch
        };
        let end = if self.time_is_selected {
            edge.instructions
        } else {
            before_branch
        };
        start..end
    }

    /// How many of an edge's instructions have the time `since`.
    #[inline]
    pub fn instructions_before_branch(edge: &Edge) -> u32 {
        let ends_with_branch = edge.last_length != 0;
        edge.instructions.saturating_sub(ends_with_branch.into())
    }

    /// Moves on to the next edge of the same step, or past an event.
    #[inline]
    pub fn pass(&mut self) {
        self.since = self.time;
        self.since_is_selected = self.time_is_selected;
    }
}

/// Takes the contents of a window. It gets unselected trace too, because a call stack or a
/// sampling period depends on it.
pub trait Consumer {
    /// Why it may end the walk: a failure, or just that it has seen enough.
    type Stop;

    /// An edge or a path ran. The window's table says which.
    fn step(&mut self, at: &At, step: u32) -> Result<(), Self::Stop>;

    /// Offers the steps at the start of `tokens`, which all end at one time, and shows what follows
    /// them. Returns how many it has taken in place of [`Consumer::step`].
    #[inline]
    fn steps(&mut self, _at: &At, _tokens: &[u32]) -> Result<usize, Self::Stop> {
        Ok(0)
    }

    /// The plugin has reported an event other than an error.
    fn event(&mut self, _at: &At, _event: &Event) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// The plugin has reported a sample of its own.
    #[inline]
    fn sample(&mut self, _at: &At, _sample: &Sample) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// Trace is missing here.
    fn gap(&mut self, _gap: &Gap) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// A record tells of a gap that [`Consumer::gap`] is given at its place in the trace. This is
    /// only for printing it as perf does.
    fn gap_record(&mut self, _gap: &Gap) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// The record with this index in `Recording::records` is due. It tells of no gap.
    fn record(&mut self, _index: usize) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// This many more cycles have passed by the end of the stream's next edge.
    #[inline]
    fn cycles(&mut self, _at: &At, _count: u64) {}

    /// A timing packet set the hardware's clock to `ticks`.
    #[inline]
    fn clock(&mut self, _at: &At, _ticks: u64) {}
}

/// How strictly a consumer needs the streams interleaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Everything by its time. This order is the same for any number of threads.
    Time,
    /// Each stream and each thread in its own order, and the rest roughly. It changes stream far
    /// less often.
    Thread,
}
