//! The sink that measures calls.

use super::distribution::Distribution;
use super::{Keep, Latency, SlowCall};
use crate::{FunctionName, ThreadName, Weight};
use ptframe_engine::{Decoding, ThreadContext, ThreadContextId};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, GapCause, Now, Observer, Selected, Target,
    ThreadId, ThreadKey, of_thread,
};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use std::collections::{BTreeSet, BinaryHeap};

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

pub(super) struct Timer<'t> {
    decoding: &'t Decoding<'t>,
    target: &'t Target,
    weight: Weight,
    keep: Keep,
    /// Whether each function that has been entered has the name.
    is_named: Vec<Option<bool>>,
    seen: BTreeSet<FunctionName>,
    contexts: FxHashMap<ThreadContextId, (ThreadName, ThreadKey)>,
    selected: Selected,
    threads: Vec<ThreadCalls>,
    distribution: Distribution,
    incomplete: u64,
    /// The first to be dropped is on top.
    kept: BinaryHeap<KeptCall>,
}

#[derive(PartialEq, Eq)]
struct KeptCall {
    rank: u64,
    call: SlowCall,
}

impl KeptCall {
    /// Calls of one rank are in the order in which they began.
    fn order(&self) -> (u64, Option<u64>, &ThreadName, u64) {
        let call = &self.call;
        (
            self.rank,
            call.start_ns,
            &call.thread,
            call.after_instruction,
        )
    }
}

impl Ord for KeptCall {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order().cmp(&other.order())
    }
}

impl PartialOrd for KeptCall {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<'t> Timer<'t> {
    pub fn new(decoding: &'t Decoding<'t>, target: &'t Target, weight: Weight, keep: Keep) -> Self {
        Timer {
            decoding,
            target,
            weight,
            keep,
            is_named: Vec::new(),
            seen: BTreeSet::new(),
            contexts: FxHashMap::default(),
            selected: Selected::default(),
            threads: Vec::new(),
            distribution: Distribution::default(),
            incomplete: 0,
            kept: BinaryHeap::new(),
        }
    }

    pub fn finish(self) -> Latency {
        let kept = self.kept.into_sorted_vec().into_iter();
        Latency {
            functions: self.seen.into_iter().collect(),
            weight: self.weight,
            timed: self.decoding.timing().matches_records,
            max_listed: match self.keep {
                Keep::Slowest(count) | Keep::First(count) => count,
                Keep::NearestTo(_) => 1,
            },
            distribution: self.distribution,
            incomplete_calls: self.incomplete,
            slowest: kept.map(|kept| kept.call).collect(),
            gaps: self.decoding.losses().gaps(),
        }
    }

    /// Looks up whether a function is the one that is measured.
    #[cold]
    fn learn(&mut self, change: &Change<()>, id: FunctionId) -> bool {
        let matching = self.target.name_of(change.functions.get(id));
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
        let time = |nanoseconds| timing.matches_records.then_some(nanoseconds);
        let (rank, count) = match self.keep {
            Keep::Slowest(count) => (u64::MAX - latency, count),
            Keep::First(count) => (start, count),
            Keep::NearestTo(typical) => (latency.abs_diff(typical), 1),
        };
        let is_full = self.kept.len() >= count;
        let (thread, key) = &self.contexts[&now.context];
        let order = (rank, time(start), thread, call.start.instructions);
        if is_full && self.kept.peek().is_none_or(|last| order >= last.order()) {
            return;
        }
        let away = now
            .time
            .saturating_sub(call.start.time)
            .saturating_sub(now.busy.wrapping_sub(call.start.busy));
        let call = SlowCall {
            start_ns: time(start),
            end_ns: time(end),
            thread: thread.clone(),
            key: *key,
            recording: None,
            after_instruction: call.start.instructions,
            instructions,
            latency_ns: time(end - start),
            running_ns: time((end - start).saturating_sub(timing.duration(away))),
            has_gap,
            caller: change
                .callers
                .last()
                .map(|caller| FunctionName::of(change.functions.get(caller.function))),
        };
        self.kept.push(KeptCall { rank, call });
        if is_full {
            self.kept.pop();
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
            .or_insert_with(|| (ThreadName::of(context), ThreadKey::of(context)));
    }

    fn gap(&mut self, thread: Option<ThreadId>, _: u64, _: GapCause, _: bool) {
        if let Some(thread) = thread {
            of_thread(&mut self.threads, thread).gaps += 1;
        }
    }
}
