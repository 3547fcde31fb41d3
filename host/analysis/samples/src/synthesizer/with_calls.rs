//! Samples and call stacks in one pass, for a sink that relates the two.

use super::Synthesizer;
use super::walk::Walk;
use crate::sink::SampleSink;
use ptframe_engine::{At, Consumer, Event, Gap, Order};
use ptframe_stacks::{CallSink, CallWalk};

/// Takes both samples and call stacks. For each edge it gets [`CallSink::edge`], then the edge's
/// samples, then the frames that the edge enters and leaves, and last [`Self::edge_has_ended`].
pub trait SampleAndCallSink: CallSink + SampleSink<Stop = <Self as CallSink>::Stop> {
    /// This many more cycles have passed by the end of the stream's next edge.
    fn cycles(&mut self, stream: u32, count: u64);

    /// All samples and frames of the edge have been given.
    fn edge_has_ended(&mut self);
}

impl Synthesizer<'_> {
    /// Decodes the trace, and hands all samples and calls to `sink`. The sink gets the cycles
    /// themselves, so no work is spent on giving samples an `ipc`.
    pub fn run_with_calls<S: SampleAndCallSink>(
        mut self,
        sink: &mut S,
    ) -> Result<(), <S as CallSink>::Stop> {
        self.accuracy = None;
        let decoding = self.decoding;
        let mut calls = CallWalk::new(decoding);
        decoding.in_order(|window| {
            let samples = Walk::new(&mut self, window.table(), sink);
            let mut both = SampleAndCallWalk {
                samples,
                calls: &mut calls,
            };
            window.walk(Order::Time, &mut both)?;
            sink.flush()
        })?;
        calls.finish(sink)?;
        Ok(())
    }
}

/// Hands each edge of a window to both walks.
struct SampleAndCallWalk<'w, 'a, S: SampleAndCallSink> {
    samples: Walk<'w, 'a, S>,
    calls: &'w mut CallWalk<'a, S::Data>,
}

impl<S: SampleAndCallSink> Consumer for SampleAndCallWalk<'_, '_, S> {
    type Stop = <S as CallSink>::Stop;

    fn step(&mut self, at: &At, step: u32) -> Result<(), Self::Stop> {
        let table = self.samples.table;
        let mut at = *at;
        for &id in table.edges_of(table.step(step)) {
            self.calls.begin_edge(&at, id, table, self.samples.sink);
            self.samples.sample_edge(&at, id)?;
            self.calls.end_edge(&at, id, table, self.samples.sink);
            self.samples.sink.edge_has_ended();
            at.pass();
        }
        Ok(())
    }

    fn event(&mut self, at: &At, event: &Event) -> Result<(), Self::Stop> {
        self.calls
            .event(at, event, self.samples.table, self.samples.sink);
        self.samples.event(at, event)
    }

    fn sample(&mut self, at: &At, sample: &ptframe_sdk::Sample) -> Result<(), Self::Stop> {
        Consumer::sample(&mut self.samples, at, sample)
    }

    fn gap(&mut self, gap: &Gap) -> Result<(), Self::Stop> {
        self.calls.gap(gap, self.samples.sink);
        self.samples.gap(gap)
    }

    fn gap_record(&mut self, gap: &Gap) -> Result<(), Self::Stop> {
        self.samples.gap_record(gap)
    }

    fn record(&mut self, index: usize) -> Result<(), Self::Stop> {
        self.calls.record(index, self.samples.sink);
        self.samples.record(index)
    }

    fn cycles(&mut self, at: &At, count: u64) {
        self.samples.cycles(at, count);
        self.samples.sink.cycles(at.stream, count);
    }

    fn clock(&mut self, at: &At, ticks: u64) {
        self.samples.clock(at, ticks);
    }
}
