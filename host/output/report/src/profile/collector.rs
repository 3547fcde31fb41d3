//! Follows each thread through the tree of paths, and charges what it runs to the path that it is
//! on.

use super::paths::{Label, Paths};
use ptframe_engine::{ThreadContext, ThreadContextId};
use ptframe_stacks::of_thread;
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, Inlining, MAX_DEPTH, Now, Observer, Selected,
    ThreadId, TimeSharing,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A tree with placeholders is compacted when it has doubled, and has at least this many paths.
const MIN_PATHS_TO_COMPACT: usize = 1 << 16;
/// Threads come and go, so a compaction keeps only the placeholders of this many that ran last.
const MAX_OPEN_PLACEHOLDERS: usize = 64;

/// How many instructions and busy ticks a thread has run.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    instructions: u64,
    ticks: u64,
}

impl Progress {
    #[inline(always)]
    fn of(now: &Now) -> Progress {
        Progress {
            instructions: now.instructions,
            ticks: now.busy,
        }
    }
}

/// Where a thread is in the tree, and what it has been charged.
#[derive(Default)]
struct Thread {
    path: u32,
    /// The path of its name, or the root before it has run.
    comm: u32,
    placeholder: Option<u32>,
    /// How many callers that placeholder has become.
    revealed: usize,
    /// How far it has been charged.
    charged: Progress,
    /// How far it had come when its last turn ended.
    end_of_turn: Progress,
    /// The paths that have run since the last timestamp.
    waiting: TimeSharing<u32>,
    last_turn: u64,
    selected: bool,
    was_selected: bool,
}

impl Thread {
    #[inline(always)]
    fn charge(&mut self, until: Progress, timed: bool, paths: &mut Paths) {
        let instructions = until.instructions - self.charged.instructions;
        let ticks = until.ticks.wrapping_sub(self.charged.ticks);
        self.charged = until;
        if !self.selected {
            return;
        }
        paths.counts_mut(self.path).instructions += instructions;
        self.was_selected |= instructions != 0;
        if ticks != 0 {
            self.waiting.add_last(self.path, instructions);
            self.waiting.share(ticks, |path, ticks| {
                let counts = paths.counts_mut(path);
                counts.ticks = counts.ticks.saturating_add(ticks);
            });
        } else if timed {
            self.waiting.add(self.path, instructions);
        }
    }
}

/// The finished tree.
pub struct Collected {
    pub paths: Paths,
    /// The names of threads, to which labels refer.
    pub comms: Vec<Arc<str>>,
    /// How many threads ran selected instructions.
    pub threads: u64,
}

/// The sink that builds the tree.
pub struct Collector {
    paths: Paths,
    timed: bool,
    /// The running thread. It is taken out of `threads`, where its place is `current_id`.
    current: Thread,
    current_id: ThreadId,
    /// The context for which `current` is ready.
    context: Option<ThreadContextId>,
    selected: Selected,
    threads: Vec<Thread>,
    turns: u64,
    comms: Vec<Arc<str>>,
    comm_labels: FxHashMap<Arc<str>, Label>,
    context_labels: FxHashMap<ThreadContextId, Label>,
    compact_at: usize,
}

impl Collector {
    pub fn new(timed: bool) -> Collector {
        Collector {
            paths: Paths::new(),
            timed,
            current: Thread::default(),
            current_id: ThreadId(0),
            context: None,
            selected: Selected::default(),
            threads: Vec::new(),
            turns: 0,
            comms: Vec::new(),
            comm_labels: FxHashMap::default(),
            context_labels: FxHashMap::default(),
            compact_at: MIN_PATHS_TO_COMPACT,
        }
    }

    pub fn finish(mut self) -> Collected {
        self.swap_current();
        let selected_threads = self.threads.iter().filter(|thread| thread.was_selected);
        Collected {
            threads: selected_threads.count() as u64,
            paths: self.paths,
            comms: self.comms,
        }
    }

    /// Moves a thread to a child of its path.
    #[inline(always)]
    pub fn descend(&mut self, now: &Now, label: Label, entry: Entry, is_outermost: bool) {
        self.charge_until(now);
        self.current.path = if is_outermost {
            self.outermost(label, entry)
        } else {
            self.paths.child(self.current.path, label)
        };
        let counts = self.paths.counts_mut(self.current.path);
        counts.calls += u64::from(entry.is_call() && self.selected.target);
        counts.guessed |= entry.is_guessed();
    }

    /// Moves a thread to the parent of its path.
    #[inline(always)]
    pub fn ascend(&mut self, now: &Now) {
        self.charge_until(now);
        self.current.path = self.paths.parent(self.current.path);
    }

    /// Charges what the thread has run since its last change.
    #[inline(always)]
    fn charge_until(&mut self, now: &Now) {
        if self.context != Some(now.context) {
            self.switch(now);
        }
        self.current
            .charge(Progress::of(now), self.timed, &mut self.paths);
    }

    fn swap_current(&mut self) {
        std::mem::swap(
            of_thread(&mut self.threads, self.current_id),
            &mut self.current,
        );
    }

    /// Where turns end depends on how the trace was split, so a turn alone must not change how time
    /// is shared.
    #[cold]
    fn switch(&mut self, now: &Now) {
        self.swap_current();
        self.context = Some(now.context);
        self.current_id = now.thread;
        self.turns += 1;
        self.swap_current();
        let comm = self
            .paths
            .child(Paths::ROOT, self.context_labels[&now.context]);
        let thread = &mut self.current;
        if comm != thread.comm || self.selected.run != thread.selected {
            thread.charge(
                thread.end_of_turn.max(thread.charged),
                self.timed,
                &mut self.paths,
            );
            thread.waiting.clear();
        }
        if comm != thread.comm {
            thread.path = self.paths.moved(thread.path, comm);
            thread.comm = comm;
            thread.placeholder = None;
        }
        thread.selected = self.selected.run;
        thread.last_turn = self.turns;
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
                self.current.placeholder = Some(self.paths.placeholder(self.current.comm));
                self.current.revealed = 0;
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
        for thread in open.into_iter().skip(MAX_OPEN_PLACEHOLDERS) {
            thread.placeholder = None;
        }
        let numbers = self
            .paths
            .compact(self.threads.iter().filter_map(|thread| thread.placeholder));
        for thread in &mut self.threads {
            let number = |path: u32| numbers[path as usize];
            thread.path = number(thread.path);
            thread.comm = number(thread.comm);
            thread.placeholder = thread.placeholder.map(number);
            for path in thread.waiting.owners_mut() {
                *path = number(*path);
            }
        }
        self.swap_current();
        self.compact_at = MIN_PATHS_TO_COMPACT
            .max(2 * self.paths.len())
            .max(self.threads.len());
    }
}

impl Observer for Collector {
    type Data = ();

    #[inline(always)]
    fn enter(&mut self, change: Change<()>, function: FunctionId, entry: Entry) {
        let label = Label::of_function(function);
        self.descend(change.now, label, entry, change.callers.is_empty());
    }

    #[inline(always)]
    fn leave(&mut self, change: Change<()>, _: Frame<()>, _: Exit) {
        self.ascend(change.now);
    }
}

impl CallSink for Collector {
    type Stop = std::io::Error;

    const INLINING: Inlining = Inlining::Exact;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        context: &ThreadContext,
        selected: Selected,
    ) {
        if let Some(now) = before {
            self.switch(now);
            self.current.end_of_turn = Progress::of(now);
            self.current.waiting.shrink();
        }
        self.selected = selected;
        self.context = None;
        self.context_labels.entry(id).or_insert_with(|| {
            *self
                .comm_labels
                .entry(context.comm.clone())
                .or_insert_with(|| {
                    self.comms.push(context.comm.clone());
                    Label::of_comm(self.comms.len() as u32 - 1)
                })
        });
    }
}
