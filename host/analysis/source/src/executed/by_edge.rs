//! Counts edges while the call stacks are followed, which gives them times and allows a focus.

use super::Executed;
use super::builder::Builder;
use ptframe_engine::{Decoding, EdgeId, ThreadContext, ThreadContextId};
use ptframe_sdk::Edge;
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, Inlining, Now, Observer, Run, Selected,
    TimeSharing, of_thread,
};
use rustc_hash::FxHashMap;
use std::io;
use std::ops::Range;

/// The sink that counts the runs of each edge, and their time.
#[derive(Default)]
pub struct EdgeTally {
    parts: Vec<EdgePart>,
    /// The index in `parts`.
    indexes: FxHashMap<(EdgeId, Range<u32>), u32>,
    threads: Vec<ThreadTime>,
    is_selected: bool,
}

/// Some or all of an edge's instructions.
struct EdgePart {
    edge: Edge,
    instructions: Range<u32>,
    runs: u64,
    ticks: u64,
}

#[derive(Default)]
struct ThreadTime {
    /// The busy ticks that have been given out, or passed over.
    busy: u64,
    /// The parts that have run since.
    waiting: TimeSharing<u32>,
}

impl EdgeTally {
    /// What it has counted, with times if they are wanted and the trace has them.
    pub fn finish(self, decoding: &Decoding, with_time: bool) -> Executed {
        let timing = decoding.timing();
        let mut duration = timing.durations();
        let mut builder = Builder::new(decoding);
        for part in self.parts {
            let nanoseconds = if with_time { duration(part.ticks) } else { 0 };
            builder.add(&part.edge, part.instructions, part.runs, nanoseconds);
        }
        builder.finish(with_time && timing.matches_records)
    }

    /// Gives the time up to `now` to the parts that have run in it.
    #[inline]
    fn settle_time(&mut self, now: &Now) {
        let thread = of_thread(&mut self.threads, now.thread);
        let ticks = now.busy.wrapping_sub(thread.busy);
        if ticks != 0 {
            thread.busy = now.busy;
            thread.waiting.share(ticks, |index, ticks| {
                let part = &mut self.parts[index as usize];
                part.ticks = part.ticks.saturating_add(ticks);
            });
        }
    }
}

impl Observer for EdgeTally {
    type Data = ();

    fn enter(&mut self, _: Change<()>, _: FunctionId, _: Entry) {}

    fn leave(&mut self, change: Change<()>, _: Frame<()>, _: Exit) {
        self.settle_time(change.now);
    }
}

impl CallSink for EdgeTally {
    type Stop = io::Error;

    const BY_EDGE: bool = true;
    const INLINING: Inlining = Inlining::Exact;

    fn turn(&mut self, _: Option<&Now>, _: ThreadContextId, _: &ThreadContext, now: Selected) {
        self.is_selected = now.run;
    }

    #[inline]
    fn run(&mut self, now: &Now, run: &Run) {
        self.settle_time(now);
        let waiting = &mut self.threads[now.thread.0 as usize].waiting;
        if !self.is_selected {
            waiting.clear();
            return;
        }
        let key = (run.id, run.part.clone());
        let index = *self.indexes.entry(key).or_insert_with(|| {
            self.parts.push(EdgePart {
                edge: *run.edge,
                instructions: run.part.clone(),
                runs: 0,
                ticks: 0,
            });
            self.parts.len() as u32 - 1
        });
        self.parts[index as usize].runs += 1;
        waiting.add(index, run.part.len() as u64);
    }
}
