//! What a format must do.

use ptframe_engine::EdgeId;
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{Run, Sample, Stamp};

/// A format for samples. Each method is that of `SampleSink`, and appends whole lines to `text`.
pub(crate) trait Print: Send {
    fn sample(&mut self, _text: &mut Vec<u8>, _sample: &Sample) {}

    fn run(&mut self, _text: &mut Vec<u8>, _run: &Run) {}

    /// Its lines may wait for [`Print::print_queued`], which must be called before any other line
    /// is printed.
    fn repeat_steps(&mut self, _text: &mut Vec<u8>, _tokens: &[u32], _stamp: &Stamp) -> usize {
        0
    }

    fn print_queued(&mut self, _text: &mut Vec<u8>) {}

    fn keep_step(&mut self, _step: u32, _event: usize, _edges: impl Iterator<Item = EdgeId>) {}

    fn error(&mut self, _text: &mut Vec<u8>, _error: &AuxtraceError) {}

    fn sideband(&mut self, _text: &mut Vec<u8>, _index: usize) {}

    /// Whether a line depends on the lines before it.
    fn is_stateful(&self) -> bool {
        false
    }
}
