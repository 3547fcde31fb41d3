//! Follows each thread through the tree of paths, and charges what it runs to the path that it is on.

use super::paths::{Label, Paths};
use crate::walk::{Listener, Shown, of_thread};
use ptframe_engine::{Actor, ActorId};
use ptframe_stacks::{Change, Entry, Exit, Frame, FunctionId, MAX_DEPTH, Now, Observer, ThreadId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A tree with placeholders is compacted when it has doubled, and has at least this many paths.
const FEWEST_TO_COMPACT: usize = 1 << 16;
/// Threads come and go, so a compaction keeps only the placeholders of this many that ran last.
const MOST_OPEN_PLACEHOLDERS: usize = 64;

#[derive(Clone, Copy, Default)]
struct Thread {
    path: u32,
    /// The path of its name, or the root before it has run.
    comm: u32,
    placeholder: Option<u32>,
    /// How many callers that placeholder has become.
    revealed: usize,
    /// The readings of [`Now`] that have been charged.
    instructions: u64,
    busy: u64,
    last_turn: u64,
    was_shown: bool,
}

pub struct Collector {
    paths: Paths,
    /// The thread of `actor`, whose entry in `threads` is stale.
    current: Thread,
    actor: Option<(ActorId, ThreadId)>,
    shown: Shown,
    threads: Vec<Thread>,
    turns: u64,
    comms: Vec<Arc<str>>,
    comm_labels: FxHashMap<Arc<str>, Label>,
    actor_labels: FxHashMap<ActorId, Label>,
    compact_at: usize,
}

impl Collector {
    pub fn new() -> Collector {
        let (current, shown, threads, comms, comm_labels, actor_labels) = Default::default();
        let (paths, compact_at) = (Paths::new(), FEWEST_TO_COMPACT);
        Collector {
            paths,
            current,
            actor: None,
            shown,
            threads,
            turns: 0,
            comms,
            comm_labels,
            actor_labels,
            compact_at,
        }
    }

    /// The tree, the names that its labels refer to, and the number of threads in it.
    pub fn finish(mut self) -> (Paths, Vec<Arc<str>>, u64) {
        self.put_back();
        (self.paths, self.comms, self.threads.iter().filter(|thread| thread.was_shown).count() as u64)
    }

    /// Charges what the thread has run since its last change.
    #[inline(always)]
    fn settle(&mut self, now: &Now) {
        if self.actor != Some((now.actor, now.thread)) {
            self.switch(now);
        }
        let thread = &mut self.current;
        if self.shown.run {
            let tally = self.paths.tally_mut(thread.path);
            tally.instructions += now.instructions - thread.instructions;
            tally.ticks = tally.ticks.saturating_add(now.busy.wrapping_sub(thread.busy));
            thread.was_shown |= now.instructions != thread.instructions;
        }
        (thread.instructions, thread.busy) = (now.instructions, now.busy);
    }

    fn put_back(&mut self) {
        if let Some((_, thread)) = self.actor {
            *of_thread(&mut self.threads, thread) = self.current;
        }
    }

    #[cold]
    fn switch(&mut self, now: &Now) {
        self.put_back();
        self.turns += 1;
        self.actor = Some((now.actor, now.thread));
        self.current = Thread { last_turn: self.turns, ..*of_thread(&mut self.threads, now.thread) };
        let comm = self.paths.child(Paths::ROOT, self.actor_labels[&now.actor]);
        if comm != self.current.comm {
            let path = self.paths.moved(self.current.path, comm);
            self.current = Thread { path, comm, placeholder: None, ..self.current };
        }
    }

    /// The path of a frame that has no caller.
    #[cold]
    fn outermost(&mut self, label: Label, entry: Entry) -> u32 {
        match (entry, self.current.placeholder) {
            (Entry::Revealed, Some(placeholder)) if self.current.revealed < MAX_DEPTH => {
                self.current.placeholder = Some(self.paths.reveal(placeholder, label));
                self.current.revealed += 1;
                return placeholder;
            }
            (Entry::Jump, _) => {}
            _ if entry.is_guessed() => {
                if self.paths.len() >= self.compact_at {
                    self.compact();
                }
                (self.current.placeholder, self.current.revealed) =
                    (Some(self.paths.placeholder(self.current.comm)), 0);
            }
            _ => self.current.placeholder = None,
        }
        self.paths.child(self.current.placeholder.unwrap_or(self.current.comm), label)
    }

    fn compact(&mut self) {
        self.current.placeholder = None;
        self.put_back();
        let mut open: Vec<&mut Thread> =
            self.threads.iter_mut().filter(|thread| thread.placeholder.is_some()).collect();
        open.sort_by_key(|thread| std::cmp::Reverse(thread.last_turn));
        open.into_iter().skip(MOST_OPEN_PLACEHOLDERS).for_each(|thread| thread.placeholder = None);
        let numbers = self.paths.compact(self.threads.iter().filter_map(|thread| thread.placeholder));
        for thread in self.threads.iter_mut().chain([&mut self.current]) {
            let number = |path: u32| numbers[path as usize];
            (thread.path, thread.comm) = (number(thread.path), number(thread.comm));
            thread.placeholder = thread.placeholder.map(number);
        }
        self.compact_at = FEWEST_TO_COMPACT.max(2 * self.paths.len()).max(self.threads.len());
    }
}

impl Observer for Collector {
    type Data = ();

    #[inline(always)]
    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        self.settle(change.now);
        let label = Label::of_function(function);
        self.current.path = match change.callers {
            [] => self.outermost(label, entry),
            _ => self.paths.child(self.current.path, label),
        };
        let tally = self.paths.tally_mut(self.current.path);
        tally.calls += u64::from(entry.is_call() && self.shown.target);
        tally.guessed |= entry.is_guessed();
    }

    #[inline(always)]
    fn leave(&mut self, change: Change<()>, _: Frame<()>, _: Exit) {
        self.settle(change.now);
        self.current.path = self.paths.parent(self.current.path);
    }
}

impl Listener for Collector {
    fn turn(&mut self, before: Option<&Now>, id: ActorId, actor: &Actor, shown: Shown) {
        before.inspect(|now| self.settle(now));
        self.shown = shown;
        self.actor_labels.entry(id).or_insert_with(|| {
            *self.comm_labels.entry(actor.comm.clone()).or_insert_with(|| {
                self.comms.push(actor.comm.clone());
                Label::of_comm(self.comms.len() as u32 - 1)
            })
        });
    }
}
