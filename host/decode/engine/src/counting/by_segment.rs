//! Counts each batch of tokens as soon as the plugin reports it.
//!
//! No worker reads another's steps here. So if the plugin allows it, each numbers its own, and
//! needs no lock.

use super::counts::CountedPart;
use super::grouping::group_by_process;
use super::tallies::Tallies;
use crate::decoding::Decoding;
use crate::parallel::{WorkQueue, lock, on_each_thread};
use crate::segments::{self, Batch, Plan, Sink};
use crate::table::Interner;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::{Description, Event};
use rustc_hash::FxHashMap;

pub(super) fn count<T: Send>(
    decoding: &Decoding,
    digest: impl Fn(CountedPart) -> T + Sync,
) -> Vec<T> {
    let Some(instance) = decoding.instance() else {
        return Vec::new();
    };
    let plan = Plan::of(decoding);
    let pieces = group_by_process(decoding, instance, &plan);
    let queue = WorkQueue::new(pieces.chunk_by(|a, b| a.pid == b.pid).map(<[_]>::len));
    on_each_thread(decoding.settings().jobs.min(pieces.len()), || {
        let mut counter = Counter::new(decoding);
        let mut worker = instance.worker();
        for index in queue.tasks() {
            segments::decode(
                decoding,
                &plan,
                &pieces[index].planned,
                &mut worker,
                &mut counter,
            );
        }
        drop(worker);
        digest(counter.finish())
    })
}

struct Counter<'a> {
    decoding: &'a Decoding<'a>,
    own_interner: Option<Interner>,
    tallies: Tallies,
    /// The shared table's answers, kept to spare its lock.
    selects_thread: FxHashMap<ThreadContextId, bool>,
}

impl<'a> Counter<'a> {
    fn new(decoding: &'a Decoding<'a>) -> Self {
        let has_own_steps = decoding.description().flags & Description::STEPS_STAY_IN_WORKER != 0;
        Counter {
            decoding,
            own_interner: has_own_steps.then(Interner::default),
            tallies: Tallies::default(),
            selects_thread: FxHashMap::default(),
        }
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
        let ask = || {
            self.decoding
                .with_table(|shared| shared.selects_thread(batch.thread))
        };
        if *self.selects_thread.entry(batch.thread).or_insert_with(ask) {
            self.tallies.add(batch.thread, batch.tokens);
        }
    }

    fn event(&mut self, _thread: ThreadContextId, _time: u64, _event: &Event) {}

    fn own_interner(&mut self) -> Option<&mut Interner> {
        self.own_interner.as_mut()
    }
}
