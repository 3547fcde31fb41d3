//! Counts each batch of tokens as soon as the plugin reports it.
//!
//! No worker reads another's steps here. So if the plugin allows it, each numbers its own, and
//! needs no lock. It can then also start afresh, once most of the code that it has learned belongs
//! to processes that have gone.

use super::counts::CountedPart;
use super::grouping::group_by_process;
use super::tallies::Tallies;
use crate::decoding::Decoding;
use crate::parallel::{WorkQueue, lock, on_each_thread};
use crate::segments::{self, Batch, Plan, Sink};
use crate::table::Interner;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::{Description, Event, Sample};
use rustc_hash::FxHashMap;

/// After this many new steps, a worker looks whether the older ones still run.
const STEPS_BETWEEN_REVIEWS: usize = 100_000;
/// The older steps are given up if fewer than one in this many have run since the last review.
const MAX_STEPS_PER_LIVE_STEP: usize = 8;

pub(super) fn count<T: Send>(
    decoding: &Decoding,
    digest: impl Fn(CountedPart) -> T + Sync,
) -> Vec<T> {
    let Some(instance) = decoding.instance() else {
        return Vec::new();
    };
    decoding.forget_losses();
    let plan = Plan::of(decoding);
    let pieces = group_by_process(decoding, instance, &plan);
    let queue = WorkQueue::new(pieces.chunk_by(|a, b| a.pid == b.pid).map(<[_]>::len));
    let by_thread = on_each_thread(decoding.settings().jobs.min(pieces.len()), || {
        let mut digests = Vec::new();
        let mut tasks = queue.tasks().map(|index| &pieces[index]).peekable();
        loop {
            let mut counter = Counter::new(decoding);
            let mut worker = instance.worker();
            while let Some(piece) = tasks.next() {
                segments::decode(decoding, &plan, &piece.planned, &mut worker, &mut counter);
                if counter.is_due_for_review()
                    && tasks.peek().is_some_and(|next| next.pid != piece.pid)
                    && counter.has_mostly_dead_code()
                {
                    break;
                }
            }
            drop(worker);
            digests.push(digest(counter.finish()));
            if tasks.peek().is_none() {
                return digests;
            }
        }
    });
    by_thread.into_iter().flatten().collect()
}

struct Counter<'a> {
    decoding: &'a Decoding<'a>,
    own_interner: Option<Interner>,
    tallies: Tallies,
    /// The shared table's answers, kept to spare its lock.
    selects_thread: FxHashMap<ThreadContextId, bool>,
    /// How often each step had run at the last review.
    runs_at_review: Vec<u64>,
}

impl<'a> Counter<'a> {
    fn new(decoding: &'a Decoding<'a>) -> Self {
        let has_own_steps = decoding.description().flags & Description::STEPS_STAY_IN_WORKER != 0;
        Counter {
            decoding,
            own_interner: has_own_steps.then(Interner::default),
            tallies: Tallies::default(),
            selects_thread: FxHashMap::default(),
            runs_at_review: Vec::new(),
        }
    }

    fn is_due_for_review(&self) -> bool {
        let new_steps = self.tallies.known_steps() - self.runs_at_review.len();
        self.own_interner.is_some() && new_steps >= STEPS_BETWEEN_REVIEWS
    }

    /// Reviews the steps that were known at the last review.
    fn has_mostly_dead_code(&mut self) -> bool {
        let before = std::mem::replace(&mut self.runs_at_review, self.tallies.runs().collect());
        let pairs = before.iter().zip(&self.runs_at_review);
        let live = pairs.filter(|(before, now)| before != now).count();
        live * MAX_STEPS_PER_LIVE_STEP < before.len()
    }

    #[inline]
    fn selects(&mut self, thread: ThreadContextId) -> bool {
        let ask = || {
            self.decoding
                .with_table(|shared| shared.selects_thread(thread))
        };
        *self.selects_thread.entry(thread).or_insert_with(ask)
    }

    fn learn_steps(&mut self) {
        let filters_edges = self.decoding.selection().filters_edges();
        match &self.own_interner {
            Some(own) => self.tallies.learn_steps(&own.table, filters_edges),
            None => self
                .decoding
                .with_table(|shared| self.tallies.learn_steps(shared, filters_edges)),
        }
    }

    fn finish(self) -> CountedPart {
        let table = match self.own_interner {
            Some(own) => {
                lock(&self.decoding.interner).seen.absorb(own.seen);
                own.table
            }
            None => self.decoding.with_table(Clone::clone),
        };
        self.tallies.finish(self.decoding, table)
    }
}

impl Sink for Counter<'_> {
    fn batch(&mut self, batch: &Batch) {
        if batch.step_limit as usize > self.tallies.known_steps() {
            self.learn_steps();
        }
        if self.selects(batch.thread) {
            self.tallies.add(batch.thread, batch.tokens);
        }
    }

    fn samples(&mut self, thread: ThreadContextId, samples: &[Sample]) {
        if self.selects(thread) {
            self.tallies.add_samples(self.decoding, thread, samples);
        }
    }

    fn event(&mut self, _thread: ThreadContextId, _time: u64, _event: &Event) {}

    fn own_interner(&mut self) -> Option<&mut Interner> {
        self.own_interner.as_mut()
    }
}
