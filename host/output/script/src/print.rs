//! The trait that each format implements.

use ptframe_engine::EdgeId;
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{Run, Sample, Stamp};

/// A format for samples. Its methods mirror those of [`ptframe_samples::SampleSink`], and append
/// whole lines to `text`. A format leaves out those for which it has no line.
pub(crate) trait Print: Send {
    /// Prints a sample.
    fn sample(&mut self, _text: &mut Vec<u8>, _sample: &Sample) {}

    /// Prints a straight run of instructions.
    fn run(&mut self, _text: &mut Vec<u8>, _run: &Run) {}

    /// Takes the steps at the start of `tokens` whose lines it has kept, and returns their number.
    ///
    /// Their lines may wait for [`Print::print_queued`], which must be called before any other line
    /// is printed.
    fn repeat_steps(&mut self, _text: &mut Vec<u8>, _tokens: &[u32], _stamp: &Stamp) -> usize {
        0
    }

    /// Prints the lines that [`Print::repeat_steps`] has left waiting.
    fn print_queued(&mut self, _text: &mut Vec<u8>) {}

    /// Notes that the lines of `step` are those just printed for `event` at `edges`.
    fn keep_step(&mut self, _step: u32, _event: usize, _edges: impl Iterator<Item = EdgeId>) {}

    /// See [`SampleSink::sample_of_kinds`](ptframe_samples::SampleSink::sample_of_kinds). No line
    /// may be queued.
    #[inline]
    fn sample_of_kinds(
        &mut self,
        _text: &mut Vec<u8>,
        _sample: &Sample,
        _events: impl Iterator<Item = usize>,
    ) -> bool {
        false
    }

    /// Prints a gap in the trace.
    fn error(&mut self, _text: &mut Vec<u8>, _error: &AuxtraceError) {}

    /// Prints the record at `index`, if the options ask for its kind.
    fn sideband(&mut self, _text: &mut Vec<u8>, _index: usize) {}

    /// Whether a line depends on the lines before it, so that one thread must print them all.
    fn is_stateful(&self) -> bool {
        false
    }
}
