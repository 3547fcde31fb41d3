//! Follows each thread through the tree of paths, and charges what it runs to the path that it is on.

use super::paths::{Label, Paths};
use crate::threads::of_thread;
use ptframe_engine::{ThreadContext, ThreadContextId};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, MAX_DEPTH, Now, Observer, Selected, ThreadId,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A tree with placeholders is compacted when it has doubled, and has at least this many paths.
const FEWEST_TO_COMPACT: usize = 1 << 16;
/// Threads come and go, so a compaction keeps only the placeholders of this many that ran last.
const MOST_OPEN_PLACEHOLDERS: usize = 64;
/// Time is shared among at most this many stretches before a timestamp.
const MOST_WAITING: usize = 1 << 12;

#[derive(Default)]
struct Thread {
    path: u32,
    /// The path of its name, or the root before it has run.
    comm: u32,
    placeholder: Option<u32>,
    /// How many callers that placeholder has become.
    revealed: usize,
    /// Instructions and busy ticks: how far it has been charged, and how far it had come when its last turn ended.
    charged: (u64, u64),
    parked: (u64, u64),
    /// The paths that have run since the last timestamp, with their instructions.
    waiting: Vec<(u32, u64)>,
    last_turn: u64,
    shown: bool,
    was_shown: bool,
}

impl Thread {
    #[inline(always)]
    fn charge(&mut self, until: (u64, u64), timed: bool, paths: &mut Paths) {
        let (instructions, ticks) = (
            until.0 - self.charged.0,
            until.1.wrapping_sub(self.charged.1),
        );
        self.charged = until;
        if !self.shown {
            return;
        }
        paths.tally_mut(self.path).instructions += instructions;
        self.was_shown |= instructions != 0;
        if ticks != 0 {
            self.share(instructions, ticks, paths);
        } else if timed {
            if self.waiting.len() == MOST_WAITING {
                self.waiting.clear();
            }
            self.waiting.push((self.path, instructions));
        }
    }

    /// Timestamps come only with certain branches, so the function that one falls in has not taken all the time since
    /// the last. The paths that ran meanwhile share it by their instructions.
    #[inline(never)]
    fn share(&mut self, instructions: u64, ticks: u64, paths: &mut Paths) {
        let all = self
            .waiting
            .iter()
            .fold(instructions, |sum, &(_, instructions)| sum + instructions);
        let (rate, mut done, mut given) = (ticks as f64 / all.max(1) as f64, 0, 0);
        let mut give = |path: u32, until: u64| {
            let tally = paths.tally_mut(path);
            (tally.ticks, given) = (tally.ticks.saturating_add(until - given), until);
        };
        for (path, instructions) in self.waiting.drain(..) {
            done += instructions;
            give(path, ((done as f64 * rate + 0.5) as u64).min(ticks));
        }
        give(self.path, ticks);
    }
}

pub struct Collector {
    paths: Paths,
    timed: bool,
    /// Taken out of `threads`, where its place is `current_id`.
    current: Thread,
    current_id: ThreadId,
    /// The actor for which `current` is ready.
    actor: Option<ThreadContextId>,
    shown: Selected,
    threads: Vec<Thread>,
    turns: u64,
    comms: Vec<Arc<str>>,
    comm_labels: FxHashMap<Arc<str>, Label>,
    actor_labels: FxHashMap<ThreadContextId, Label>,
    compact_at: usize,
}

impl Collector {
    pub fn new(timed: bool) -> Collector {
        let (current, actor, shown, threads, turns, comms, comm_labels, actor_labels) =
            Default::default();
        let (paths, current_id, compact_at) = (Paths::new(), ThreadId(0), FEWEST_TO_COMPACT);
        Collector {
            paths,
            timed,
            current,
            current_id,
            actor,
            shown,
            threads,
            turns,
            comms,
            comm_labels,
            actor_labels,
            compact_at,
        }
    }

    /// The tree, the names that its labels refer to, and the number of threads in it.
    pub fn finish(mut self) -> (Paths, Vec<Arc<str>>, u64) {
        self.swap_current();
        (
            self.paths,
            self.comms,
            self.threads
                .iter()
                .filter(|thread| thread.was_shown)
                .count() as u64,
        )
    }

    /// Charges what the thread has run since its last change.
    #[inline(always)]
    fn settle(&mut self, now: &Now) {
        if self.actor != Some(now.context) {
            self.switch(now);
        }
        self.current
            .charge((now.instructions, now.busy), self.timed, &mut self.paths);
    }

    fn swap_current(&mut self) {
        std::mem::swap(
            of_thread(&mut self.threads, self.current_id),
            &mut self.current,
        );
    }

    /// Where turns end depends on how the trace was split, so a turn alone must not change how time is shared.
    #[cold]
    fn switch(&mut self, now: &Now) {
        self.swap_current();
        (self.actor, self.current_id, self.turns) = (Some(now.context), now.thread, self.turns + 1);
        self.swap_current();
        let (comm, thread) = (
            self.paths
                .child(Paths::ROOT, self.actor_labels[&now.context]),
            &mut self.current,
        );
        if (comm, self.shown.run) != (thread.comm, thread.shown) {
            thread.charge(
                thread.parked.max(thread.charged),
                self.timed,
                &mut self.paths,
            );
            thread.waiting.clear();
        }
        if comm != thread.comm {
            (thread.path, thread.comm, thread.placeholder) =
                (self.paths.moved(thread.path, comm), comm, None);
        }
        (thread.shown, thread.last_turn) = (self.shown.run, self.turns);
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
        self.paths
            .child(self.current.placeholder.unwrap_or(self.current.comm), label)
    }

    fn compact(&mut self) {
        self.current.placeholder = None;
        self.swap_current();
        let mut open: Vec<&mut Thread> = self
            .threads
            .iter_mut()
            .filter(|thread| thread.placeholder.is_some())
            .collect();
        open.sort_by_key(|thread| std::cmp::Reverse(thread.last_turn));
        open.into_iter()
            .skip(MOST_OPEN_PLACEHOLDERS)
            .for_each(|thread| thread.placeholder = None);
        let numbers = self
            .paths
            .compact(self.threads.iter().filter_map(|thread| thread.placeholder));
        for thread in &mut self.threads {
            let number = |path: u32| numbers[path as usize];
            (thread.path, thread.comm) = (number(thread.path), number(thread.comm));
            thread.placeholder = thread.placeholder.map(number);
            thread
                .waiting
                .iter_mut()
                .for_each(|(path, _)| *path = number(*path));
        }
        self.swap_current();
        self.compact_at = FEWEST_TO_COMPACT
            .max(2 * self.paths.len())
            .max(self.threads.len());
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

impl CallSink for Collector {
    type Stop = std::io::Error;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        actor: &ThreadContext,
        shown: Selected,
    ) {
        if let Some(now) = before {
            self.switch(now);
            self.current.parked = (now.instructions, now.busy);
            // A thread that never runs again should hold little.
            self.current.waiting.shrink_to(MOST_WAITING / 16);
        }
        (self.shown, self.actor) = (shown, None);
        self.actor_labels.entry(id).or_insert_with(|| {
            *self
                .comm_labels
                .entry(actor.comm.clone())
                .or_insert_with(|| {
                    self.comms.push(actor.comm.clone());
                    Label::of_comm(self.comms.len() as u32 - 1)
                })
        });
    }
}
