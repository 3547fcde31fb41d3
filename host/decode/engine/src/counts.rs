//! Totals of a whole trace, which need no order and no tape.

use crate::counter::Counter;
use crate::services;
use crate::work_queue::WorkQueue;
use crate::{Decoding, EdgeId, EdgeTable, ThreadContext};
use ptframe_sdk::{Edge, branch};

/// What ran, within the filter. Both lists are sorted by their contents, so they do not depend on the threads.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// How often each edge ran.
    pub edges: Vec<(Edge, u64)>,
    /// A thread has an entry for each of its CPUs and names.
    pub threads: Vec<ThreadCount>,
}

#[derive(Clone, Debug)]
pub struct ThreadCount {
    pub actor: ThreadContext,
    pub instructions: u64,
    pub taken_branches: u64,
}

impl Counts {
    /// Whether an edge is a taken branch with both ends traced.
    pub fn is_whole_branch(edge: &Edge) -> bool {
        let open_ended = edge.flags & (branch::TRACE_BEGIN | branch::TRACE_END) != 0;
        edge.is_taken() && !open_ended && edge.source() != 0 && edge.target != 0
    }

    fn merged(self, other: Counts) -> Counts {
        let edges = merge(
            self.edges,
            other.edges,
            |(edge, _)| edge,
            |(_, runs), (_, more)| *runs += more,
        );
        let add = |thread: &mut ThreadCount, more: ThreadCount| {
            thread.instructions += more.instructions;
            thread.taken_branches += more.taken_branches;
        };
        Counts {
            edges,
            threads: merge(self.threads, other.threads, |thread| &thread.actor, add),
        }
    }
}

/// What one thread counted. Other parts may hold the same edges and threads, and nothing is in any order.
pub struct CountedPart {
    pub(crate) edge_table: EdgeTable,
    /// By edge.
    pub(crate) runs: Vec<u64>,
    pub threads: Vec<ThreadCount>,
}

impl CountedPart {
    /// The edges that ran, and how often.
    pub fn edges(&self) -> impl Iterator<Item = (&Edge, u64)> {
        self.edge_table
            .edges()
            .zip(self.runs.iter().copied())
            .filter(|&(_, runs)| runs != 0)
    }

    fn sorted(mut self) -> Counts {
        // Edges are large, so their numbers are sorted first, by the start alone.
        let starts = self.edge_table.edges().map(|edge| edge.start);
        let mut order: Vec<(u64, u32)> = starts
            .zip(0..)
            .filter(|&(_, id)| self.runs[id as usize] != 0)
            .collect();
        order.sort_unstable_by_key(|&(start, _)| start);
        let counted =
            |&(_, id): &(u64, u32)| (*self.edge_table.edge(EdgeId(id)), self.runs[id as usize]);
        let mut edges: Vec<(Edge, u64)> = order.iter().map(counted).collect();
        edges
            .chunk_by_mut(|a, b| a.0.start == b.0.start)
            .for_each(<[_]>::sort_unstable);
        self.threads.sort_unstable_by(|a, b| a.actor.cmp(&b.actor));
        Counts {
            edges,
            threads: self.threads,
        }
    }
}

impl Decoding<'_> {
    pub fn count(&self) -> Counts {
        self.count_in_parts(CountedPart::sorted)
            .into_iter()
            .reduce(Counts::merged)
            .unwrap_or_default()
    }

    /// Has each thread `digest` what it has counted.
    pub fn count_in_parts<T: Send>(&self, digest: impl Fn(CountedPart) -> T + Sync) -> Vec<T> {
        let Some(instance) = self.instance() else {
            return Vec::new();
        };
        let plan = self.plan_by_process(instance);
        let work_queue = WorkQueue::new(plan.chunk_by(|a, b| a.pid == b.pid).map(<[_]>::len));
        self.on_each_thread(plan.len(), || {
            let (mut counter, mut worker) = (Counter::new(self), instance.worker());
            for index in work_queue.take() {
                services::decode(self, &mut worker, &plan[index].planned, &mut counter);
            }
            drop(worker);
            digest(counter.finish())
        })
    }
}

/// Merges two lists that are sorted by `key`, and adds the items that both have.
fn merge<T, K: Ord>(
    ours: Vec<T>,
    theirs: Vec<T>,
    key: impl Fn(&T) -> &K,
    add: impl Fn(&mut T, T),
) -> Vec<T> {
    let (mut merged, mut theirs) = (
        Vec::with_capacity(ours.len() + theirs.len()),
        theirs.into_iter().peekable(),
    );
    for mut item in ours {
        while let Some(other) = theirs.next_if(|other| key(other) <= key(&item)) {
            if key(&other) == key(&item) {
                add(&mut item, other)
            } else {
                merged.push(other)
            }
        }
        merged.push(item);
    }
    merged.extend(theirs);
    merged
}
