//! What takes samples.

use crate::sample::Sample;
use ptframe_engine::{EdgeId, ThreadContext, ThreadContextId};
use ptframe_perf_data::AuxtraceError;

/// The thread, CPU and time of a sample. Everything else in a branch's sample is fixed by its edge,
/// so a sink can cache it.
#[derive(Clone, Copy, Debug)]
pub struct Stamp<'a> {
    /// An index into `EventList::attrs`.
    pub event: usize,
    pub thread: &'a ThreadContext,
    /// The number of `thread`, for caches.
    pub thread_id: ThreadContextId,
    /// The time in nanoseconds, or 0 if it is unknown.
    pub time: u64,
}

/// Instructions that ran one after the other, with no branch taken between them.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub thread: &'a ThreadContext,
    /// The address of the first instruction.
    pub start: u64,
    /// The address after the last instruction.
    pub end: u64,
    pub instructions: u32,
    /// The exception level, or `NO_LEVEL`.
    pub level: u8,
}

/// Takes what the selection includes, in order of time. Any call can end the walk.
pub trait SampleSink {
    /// Why it may end the walk: a failure, or just that it has seen enough.
    type Stop;

    /// Whether it takes a sample's `ip` and `addr` as the edge has them, and restores them itself
    /// if they are relocated. It can then cache them with the site.
    const TAKES_RELOCATED: bool = false;

    /// Takes a sample.
    fn sample(&mut self, sample: &Sample) -> Result<(), Self::Stop>;

    /// Takes a sample that is left out only because it is not in the selected binaries or symbols.
    /// perf shows those to a dlfilter.
    fn sample_elsewhere(&mut self, _sample: &Sample) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// Takes a run of instructions. It is called only if `Itrace::runs` is set.
    fn run(&mut self, _run: &Run) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// Offers all samples of the steps at the start of `tokens` at once, which spares making them.
    /// A sink takes the steps that it has kept with [`Self::keep_step`], and says how many. The
    /// samples of the next step then follow one by one.
    #[inline]
    fn repeat_steps(&mut self, _tokens: &[u32], _stamp: &Stamp) -> Result<usize, Self::Stop> {
        Ok(0)
    }

    /// Follows the samples of a step that was offered and not taken. They were those of `event` at
    /// `edges`, and will be the same whenever the step runs.
    fn keep_step(&mut self, _step: u32, _event: usize, _edges: impl Iterator<Item = EdgeId>) {}

    /// Offers at once the samples of all `events` that one of a plugin's own is of. `sample` has
    /// what they have in common. If the sink does not take them, they follow one by one.
    #[inline]
    fn sample_of_kinds(
        &mut self,
        _sample: &Sample,
        _events: impl Iterator<Item = usize>,
    ) -> Result<bool, Self::Stop> {
        Ok(false)
    }

    /// Takes a gap, in the form of perf's error record.
    fn error(&mut self, _error: &AuxtraceError) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// Takes a gap for which perf has no error: a repeat of the last, or a hole between snapshots.
    fn quiet_gap(&mut self, _error: &AuxtraceError) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// The record at `index` is due, and is neither a sample nor about the trace's buffers.
    fn sideband(&mut self, _index: usize) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// Takes lines of the decoder's log.
    fn log(&mut self, _lines: &[u8]) -> Result<(), Self::Stop> {
        Ok(())
    }
}
