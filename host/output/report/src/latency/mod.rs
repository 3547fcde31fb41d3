//! How long the calls of one function took.

mod distribution;

use crate::names::Thread;
use crate::threads::of_thread;
use crate::{Function, UnknownFunction, Weight};
use distribution::Distribution;
use ptframe_engine::{Decoding, ThreadContext, ThreadContextId};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, GapCause, Now, Observer, Selected, ThreadId,
};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::io;

/// The name and share in a thousand of each percentile that is reported.
pub(crate) const PERCENTILES: [(&str, u64); 5] = [
    ("p50", 500),
    ("p90", 900),
    ("p99", 990),
    ("p99.9", 999),
    ("max", 1000),
];
pub(crate) const HISTOGRAM_BINS: usize = 16;

/// The distribution of the latencies of one function, and its slowest calls.
pub struct Latency {
    /// Several binaries may have a function of the name.
    pub(crate) functions: Vec<Function>,
    pub(crate) weight: Weight,
    pub(crate) timed: bool,
    pub(crate) distribution: Distribution,
    /// Calls whose start or end the trace, or the filter, does not show.
    pub(crate) incomplete: u64,
    pub(crate) slowest: Vec<SlowCall>,
    pub(crate) gaps: u64,
}

/// One of the slowest calls.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SlowCall {
    /// In nanoseconds, or 0 without time.
    pub start: u64,
    pub end: u64,
    pub thread: Thread,
    /// How many instructions the thread had run before.
    pub first_instruction: u64,
    pub instructions: u64,
    /// The nanoseconds in traced code.
    pub running: u64,
    pub has_gap: bool,
    pub caller: Option<Function>,
}

impl Latency {
    /// Measures in `weight`, and keeps the `keep` slowest calls.
    pub fn of(
        decoding: &Decoding,
        name: &str,
        weight: Weight,
        keep: usize,
    ) -> io::Result<Result<Latency, UnknownFunction>> {
        let mut timer = Timer {
            decoding,
            name,
            weight,
            keep,
            is_named: Vec::new(),
            seen: BTreeSet::new(),
            contexts: FxHashMap::default(),
            selected: Selected::default(),
            threads: Vec::new(),
            distribution: Distribution::default(),
            incomplete: 0,
            slowest: BinaryHeap::new(),
        };
        let stacks = ptframe_stacks::follow_calls(decoding, &mut timer)?;
        if timer.seen.is_empty() {
            let known: Vec<Function> = stacks.functions().all().iter().map(Function::of).collect();
            return Ok(Err(UnknownFunction::new(name, known.iter())));
        }
        Ok(Ok(Latency {
            functions: timer.seen.into_iter().collect(),
            weight,
            timed: decoding.timing().matches_records,
            distribution: timer.distribution,
            incomplete: timer.incomplete,
            slowest: timer
                .slowest
                .into_sorted_vec()
                .into_iter()
                .map(|(_, call)| call)
                .collect(),
            gaps: decoding.losses().gaps(),
        }))
    }
}

/// A call of the function that has not ended yet.
struct OpenCall {
    depth: usize,
    start: Now,
    /// The trace and the filter show its start.
    has_start: bool,
    gaps_before: u64,
}

#[derive(Default)]
struct ThreadCalls {
    open: Vec<OpenCall>,
    gaps: u64,
    /// How many of `open`, from the outermost, have run while the thread was selected.
    selected: usize,
}

/// The sink that measures the calls.
struct Timer<'t> {
    decoding: &'t Decoding<'t>,
    name: &'t str,
    weight: Weight,
    keep: usize,
    /// Whether each function that has been entered has the name.
    is_named: Vec<Option<bool>>,
    seen: BTreeSet<Function>,
    contexts: FxHashMap<ThreadContextId, Thread>,
    selected: Selected,
    threads: Vec<ThreadCalls>,
    distribution: Distribution,
    incomplete: u64,
    /// The fastest of them is on top.
    slowest: BinaryHeap<(Reverse<u64>, SlowCall)>,
}

impl Timer<'_> {
    /// Looks up whether a function is the one that is measured.
    #[cold]
    fn learn(&mut self, change: &Change<()>, id: FunctionId) -> bool {
        let function = change.functions.get(id);
        let mut names =
            std::iter::once(Function::of(function)).chain(Function::aliases_of(function));
        let matching = names.find(|function| function.is_called(self.name));
        let is_named = matching.is_some();
        self.seen.extend(matching);
        self.is_named.resize(change.functions.all().len(), None);
        *self.is_named[id.0 as usize].insert(is_named)
    }

    /// Records a call that has just ended.
    fn measure(&mut self, call: &OpenCall, change: &Change<()>, has_gap: bool) {
        let timing = self.decoding.timing();
        let now = change.now;
        let nanoseconds = |ticks| {
            if timing.matches_records {
                timing.nanoseconds(ticks)
            } else {
                0
            }
        };
        let start = nanoseconds(call.start.time);
        let end = nanoseconds(now.time).max(start);
        let instructions = now.instructions - call.start.instructions;
        let latency = match self.weight {
            Weight::Instructions => instructions,
            // It began before the first timestamp.
            Weight::Time if start == 0 => {
                self.incomplete += 1;
                return;
            }
            Weight::Time => end - start,
        };
        self.distribution.add(latency);
        let is_full = self.slowest.len() >= self.keep;
        if is_full
            && self
                .slowest
                .peek()
                .is_none_or(|(fastest, call)| (latency, call.start) <= (fastest.0, start))
        {
            return;
        }
        let away = now
            .time
            .saturating_sub(call.start.time)
            .saturating_sub(now.busy.wrapping_sub(call.start.busy));
        let call = SlowCall {
            start,
            end,
            thread: self.contexts[&now.context].clone(),
            first_instruction: call.start.instructions,
            instructions,
            running: (end - start).saturating_sub(timing.duration(away)),
            has_gap,
            caller: change
                .callers
                .last()
                .map(|caller| Function::of(change.functions.get(caller.function))),
        };
        self.slowest.push((Reverse(latency), call));
        if is_full {
            self.slowest.pop();
        }
    }
}

impl Observer for Timer<'_> {
    type Data = ();

    #[inline]
    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let known = self.is_named.get(function.0 as usize).copied().flatten();
        if !known.unwrap_or_else(|| self.learn(&change, function)) || entry == Entry::Resumed {
            return;
        }
        let thread = of_thread(&mut self.threads, change.now.thread);
        let depth = change.callers.len();
        // Tail calls that come back to the function are still the same call.
        if thread.open.last().is_none_or(|call| call.depth != depth) {
            let has_start = entry.is_call() && self.selected.target;
            thread.open.push(OpenCall {
                depth,
                start: *change.now,
                has_start,
                gaps_before: thread.gaps,
            });
            if self.selected.target {
                thread.selected = thread.open.len();
            }
        }
    }

    /// A call lasts until its caller goes on, so through any tail calls.
    #[inline]
    fn leave(&mut self, change: Change<()>, _: Frame<()>, exit: Exit) {
        let thread = of_thread(&mut self.threads, change.now.thread);
        let Some(call) = thread
            .open
            .pop_if(|call| call.depth == change.callers.len() && exit != Exit::Jump)
        else {
            return;
        };
        let was_selected = thread.selected > thread.open.len();
        let has_gap = thread.gaps != call.gaps_before;
        thread.selected = thread.selected.min(thread.open.len());
        if call.has_start && self.selected.run && !exit.is_guessed() {
            self.measure(&call, &change, has_gap);
        } else if was_selected || self.selected.run && !exit.is_guessed() {
            self.incomplete += 1;
        }
    }
}

impl CallSink for Timer<'_> {
    type Stop = std::io::Error;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        context: &ThreadContext,
        selected: Selected,
    ) {
        if let Some(now) = before
            && self.selected.run
        {
            let thread = of_thread(&mut self.threads, now.thread);
            thread.selected = thread.open.len();
        }
        self.selected = selected;
        self.contexts
            .entry(id)
            .or_insert_with(|| Thread::of(context));
    }

    fn gap(&mut self, thread: Option<ThreadId>, _: u64, _: GapCause, _: bool) {
        if let Some(thread) = thread {
            of_thread(&mut self.threads, thread).gaps += 1;
        }
    }
}
