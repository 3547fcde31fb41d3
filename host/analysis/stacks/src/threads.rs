//! Gives each step to the stack of its thread, and keeps each thread's clock.

use crate::editor::{Editor, ForkedStack};
use crate::effect::{Effect, begins_trace, ends_trace};
use crate::effect_cache::EffectCache;
use crate::functions::Functions;
use crate::observer::{Now, Observer, ThreadId};
use crate::stack::Stack;
use ptframe_engine::{
    At, EdgeId, EdgeTable, Gap, RealAddresses, Recording, ThreadContext, ThreadContextId,
};
use ptframe_perf_data::{Record, kind};
use ptframe_sdk::{Edge, branch};
use ptframe_session::{Session, SpaceId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The stacks of all threads. `D` is the observer's data in each frame.
pub struct Stacks<'a, D = ()> {
    functions: Functions<'a>,
    effects: EffectCache,
    /// Indexed by [`ThreadId`].
    threads: Vec<Thread<D>>,
    ids: FxHashMap<ThreadKey, ThreadId>,
    /// A cache of `ids`, indexed by [`ThreadContextId`].
    ids_by_context: Vec<Option<ThreadId>>,
    /// The progress of the thread that ran last. That thread's own copy is stale.
    now: Now,
    /// The context whose next step can skip [`Self::switch_to`].
    ready: Option<ThreadContextId>,
    /// The thread that ran last on each stream.
    running: FxHashMap<u32, ThreadId>,
    /// Each thread whose stack a restart would change, after the stream on which it ran last.
    in_use: BTreeSet<(u32, ThreadId)>,
    /// The stack that each forked child will start with, until it first runs.
    forked: FxHashMap<ThreadKey, ForkedStack>,
    /// The time up to the end of the edge that has been arrived at is not its thread's own.
    skips_time: bool,
}

struct Thread<D> {
    stack: Stack<D>,
    now: Now,
    /// The stream on which it ran last.
    stream: u32,
    /// Its next edge there goes on from its last, unless another thread runs there first.
    is_tracing: bool,
    /// Whether [`Stacks::in_use`] has it.
    is_in_use: bool,
    /// There was a gap since its last edge, so the time until its next is not its own.
    has_lost_time: bool,
}

impl<D> Thread<D> {
    fn new(now: Now) -> Self {
        Thread {
            stack: Stack::default(),
            now,
            stream: 0,
            is_tracing: false,
            is_in_use: false,
            has_lost_time: false,
        }
    }

    /// Applies an edge's effect. Clears `ready` if the next edge may lie anywhere.
    #[inline(always)]
    fn apply(
        &mut self,
        effect: &Effect,
        now: &Now,
        ready: &mut Option<ThreadContextId>,
        functions: &mut Functions,
        observer: &mut impl Observer<Data = D>,
    ) {
        if functions.addresses.are_relocated() {
            let real = effect.in_thread(&mut functions.addresses);
            self.apply_real(&real, now, ready, functions, observer);
        } else {
            self.apply_real(effect, now, ready, functions, observer);
        }
    }

    /// The same for an effect whose addresses are real.
    #[inline(always)]
    fn apply_real(
        &mut self,
        effect: &Effect,
        now: &Now,
        ready: &mut Option<ThreadContextId>,
        functions: &mut Functions,
        observer: &mut impl Observer<Data = D>,
    ) {
        let mut editor = Editor {
            stack: &mut self.stack,
            now,
            functions,
            observer,
        };
        editor.apply(effect);
        if effect.action.ends_trace() {
            *ready = None;
            self.is_tracing = false;
        }
    }
}

/// What makes two thread contexts one thread, with one stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadKey {
    /// The host's process that runs the guest, for a guest's thread.
    guest: Option<i32>,
    tid: i32,
    /// The CPU and the trace source, for the idle thread and for a thread that is not known. Those
    /// are a different thread on each CPU.
    cpu: Option<(i32, u32)>,
}

impl ThreadKey {
    fn of_host_thread(tid: i32) -> ThreadKey {
        ThreadKey {
            guest: None,
            tid,
            cpu: None,
        }
    }

    /// Whether a context is one of this thread's.
    pub fn is(&self, context: &ThreadContext) -> bool {
        self.tid == context.tid && *self == ThreadKey::of(context)
    }

    /// The thread of a context. Unlike a [`ThreadId`], it is the same in every decode.
    pub fn of(context: &ThreadContext) -> ThreadKey {
        let cpu = match context.guest {
            Some((_, vcpu)) => (-1, vcpu),
            None => (context.cpu, context.source),
        };
        ThreadKey {
            guest: context.guest.map(|(pid, _)| pid),
            tid: context.tid,
            cpu: (context.tid <= 0).then_some(cpu),
        }
    }
}

impl<'a, D> Stacks<'a, D> {
    /// Starts with no threads.
    pub fn new(session: &'a Session) -> Self {
        Stacks {
            functions: Functions::new(session),
            effects: EffectCache::default(),
            threads: Vec::new(),
            ids: FxHashMap::default(),
            ids_by_context: Vec::new(),
            now: Now::start(ThreadId(0), ThreadContextId(0)),
            ready: None,
            running: FxHashMap::default(),
            in_use: BTreeSet::new(),
            forked: FxHashMap::default(),
            skips_time: false,
        }
    }

    /// Call this from `Consumer::steps`, to make the coming steps faster.
    #[inline(always)]
    pub(crate) fn prefetch(&self, tokens: &[u32]) {
        self.effects.prefetch(tokens);
    }

    /// Runs a step. Call this from `Consumer::step`.
    #[inline(always)]
    pub fn step(
        &mut self,
        at: &At,
        step: u32,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        match self.effects.instructions_if_no_effect(step) {
            Some(instructions) if self.ready == Some(at.thread) => {
                self.run(instructions);
                self.pass_time(at);
            }
            _ => self.step_with_effects(at, step, table, observer),
        }
    }

    /// Moves the current thread's clocks on to `at`.
    #[inline(always)]
    pub(crate) fn pass_time(&mut self, at: &At) {
        self.now.busy = self.now.busy.wrapping_add(at.time.saturating_sub(at.since));
        self.now.time = at.time;
    }

    #[inline(never)]
    fn step_with_effects(
        &mut self,
        at: &At,
        step: u32,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        if self.ready == Some(at.thread) {
            self.pass_time(at);
        } else {
            let first_edge = table.edge(table.edges_of(table.step(step))[0]);
            self.switch_to(at, table.thread(at.thread), first_edge, observer);
        }
        let summary = self.effects.of_step(step, table, &mut self.functions);
        let thread = &mut self.threads[self.now.thread.0 as usize];
        for branch in self.effects.branches_of(summary) {
            self.now.instructions += u64::from(branch.instructions);
            thread.apply(
                &branch.effect,
                &self.now,
                &mut self.ready,
                &mut self.functions,
                observer,
            );
        }
        self.run(summary.trailing_instructions);
    }

    /// Whether `at`'s thread ran the last edge, and goes on from it.
    #[inline]
    pub(crate) fn goes_on(&self, at: &At) -> bool {
        self.ready == Some(at.thread)
    }

    /// Whether tracing neither begins nor ends with an edge.
    pub(crate) fn is_plain(&mut self, id: EdgeId, table: &EdgeTable) -> bool {
        let edge = table.edge(id);
        let effect = self.effects.of_edge(id, table, &mut self.functions);
        let leaves_trace = edge.is_taken() && ends_trace(edge);
        !begins_trace(edge) && !leaves_trace && !effect.action.ends_trace()
    }

    /// Runs a step of plain edges in the current thread, whose time has passed already.
    #[inline(always)]
    pub(crate) fn skim_step(
        &mut self,
        step: u32,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        match self.effects.instructions_if_no_effect(step) {
            Some(instructions) => self.run(instructions),
            None => self.skim_step_with_effects(step, table, observer),
        }
    }

    #[inline(never)]
    fn skim_step_with_effects(
        &mut self,
        step: u32,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        let summary = self.effects.of_step(step, table, &mut self.functions);
        let thread = &mut self.threads[self.now.thread.0 as usize];
        for branch in self.effects.branches_of(summary) {
            let effect = &branch.effect.in_thread(&mut self.functions.addresses);
            self.now.instructions += u64::from(branch.instructions);
            observer.skimmed_branch(self.now.thread, effect.next.space, effect.source());
            thread.apply_real(
                effect,
                &self.now,
                &mut self.ready,
                &mut self.functions,
                observer,
            );
        }
        self.run(summary.trailing_instructions);
    }

    /// Runs one edge, for callers that take a step edge by edge in place of [`Self::step`]. From a
    /// step's second edge on, `at.since` should be `at.time`.
    #[inline]
    pub fn edge(
        &mut self,
        at: &At,
        id: EdgeId,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        self.rest_of_edge(at, id, 0, table, observer);
    }

    /// Counts instructions of the current thread.
    #[inline(always)]
    pub(crate) fn run(&mut self, instructions: u32) {
        self.now.instructions += u64::from(instructions);
    }

    /// Runs an edge of which `done` instructions have been counted already.
    #[inline]
    pub(crate) fn rest_of_edge(
        &mut self,
        at: &At,
        id: EdgeId,
        done: u32,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        let edge = table.edge(id);
        if self.skips_time {
            self.skips_time = false;
        } else if self.ready == Some(at.thread) {
            self.pass_time(at);
        } else {
            self.switch_to(at, table.thread(at.thread), edge, observer);
        }
        self.run(edge.instructions - done);
        let effect = self.effects.of_edge(id, table, &mut self.functions);
        let thread = &mut self.threads[self.now.thread.0 as usize];
        thread.apply(
            effect,
            &self.now,
            &mut self.ready,
            &mut self.functions,
            observer,
        );
    }

    /// Runs an edge that is in no table, which only a decode can fill.
    #[cfg(test)]
    pub(crate) fn edge_without_table(
        &mut self,
        at: &At,
        context: &ThreadContext,
        edge: &Edge,
        observer: &mut impl Observer<Data = D>,
    ) {
        if self.ready == Some(at.thread) {
            self.pass_time(at);
        } else {
            self.switch_to(at, context, edge, observer);
        }
        self.run(edge.instructions);
        let effect = Effect::of(edge, &mut self.functions);
        let thread = &mut self.threads[self.now.thread.0 as usize];
        thread.apply(
            &effect,
            &self.now,
            &mut self.ready,
            &mut self.functions,
            observer,
        );
    }

    /// Notes that trace was lost, so that the thread's next edge may lie anywhere.
    pub fn gap(&mut self, gap: &Gap) {
        if let Some(id) = self.thread_of(&gap.thread) {
            let thread = &mut self.threads[id.0 as usize];
            thread.stack.has_gap = true;
            thread.has_lost_time = true;
            thread.is_in_use = true;
            self.in_use.insert((thread.stream, id));
        }
        // A child may have run in the gap.
        self.forked.clear();
        self.ready = None;
    }

    /// Notes that a thread ran on a stream that has no trace of it, so that a restart of that
    /// stream forgets its stack. Returns the thread, if it has a stack to forget.
    pub fn ran_unseen(&mut self, context: &ThreadContext, stream: u32) -> Option<ThreadId> {
        let id = self.thread_of(context)?;
        let thread = &mut self.threads[id.0 as usize];
        if !self.in_use.remove(&(thread.stream, id)) {
            return None;
        }
        thread.stream = stream;
        self.in_use.insert((stream, id));
        Some(id)
    }

    /// Takes the record at `index`. Only a fork matters to the stacks.
    pub fn record(
        &mut self,
        recording: &Recording,
        index: usize,
        observer: &mut impl Observer<Data = D>,
    ) {
        let Some(data) = recording.perf_data() else {
            return;
        };
        let record = data.records()[index];
        // A new thread of the same process gets a new stack.
        if record.kind == kind::FORK
            && let Ok(Record::Fork(task)) = data.parse(record)
            && task.pid != task.ppid
            && !task.synthesized
        {
            self.fork(task.ptid, task.tid, observer);
        }
    }

    /// Keeps a copy of the parent's stack for the child.
    pub(crate) fn fork(
        &mut self,
        parent_tid: i32,
        child_tid: i32,
        observer: &mut impl Observer<Data = D>,
    ) {
        let Some(parent) = self.ids.get(&ThreadKey::of_host_thread(parent_tid)) else {
            return;
        };
        let thread = &mut self.threads[parent.0 as usize];
        let editor = Editor {
            stack: &mut thread.stack,
            now: &thread.now,
            functions: &mut self.functions,
            observer,
        };
        if let Some(stack) = editor.fork() {
            self.forked
                .insert(ThreadKey::of_host_thread(child_tid), stack);
        }
    }

    /// Forgets the stacks of the threads that last ran on a stream, whose trace starts afresh.
    pub fn restart(&mut self, stream: u32, observer: &mut impl Observer<Data = D>) {
        self.forget(stream, stream, observer);
    }

    /// Leaves all frames, each at its thread's last time. Call this after the last window.
    pub fn finish(&mut self, observer: &mut impl Observer<Data = D>) {
        self.forget(0, u32::MAX, observer);
    }

    /// The functions that have been seen so far.
    pub fn functions(&self) -> &Functions<'a> {
        &self.functions
    }

    pub(crate) fn functions_mut(&mut self) -> &mut Functions<'a> {
        &mut self.functions
    }

    pub(crate) fn into_functions(self) -> Functions<'a> {
        self.functions
    }

    /// How far a thread has come.
    pub(crate) fn now_of(&self, thread: ThreadId) -> &Now {
        if thread == self.now.thread {
            &self.now
        } else {
            &self.threads[thread.0 as usize].now
        }
    }

    /// How many instructions a thread has run.
    pub(crate) fn instructions_of(&self, thread: &ThreadKey) -> u64 {
        let id = self.ids.get(thread);
        id.map_or(0, |&id| self.now_of(id).instructions)
    }

    /// How far the thread of the last step has come.
    #[inline]
    pub fn now(&self) -> &Now {
        &self.now
    }

    /// What gives the real addresses in the thread of the last step.
    #[inline]
    pub fn real(&self) -> RealAddresses<'a> {
        self.functions.addresses.real()
    }

    /// A context's thread, if it has run. The context need not be in the table.
    pub fn thread_of(&self, context: &ThreadContext) -> Option<ThreadId> {
        self.ids.get(&ThreadKey::of(context)).copied()
    }

    /// The stack of `at`'s thread, if that ran the last edge and goes on from it.
    #[inline]
    pub fn running_stack(&self, at: &At) -> Option<&Stack<D>> {
        (self.ready == Some(at.thread)).then(|| self.stack(self.now.thread))
    }

    /// A thread's stack after its last edge.
    #[inline]
    pub fn stack(&self, thread: ThreadId) -> &Stack<D> {
        &self.threads[thread.0 as usize].stack
    }

    /// Makes the stack of `at`'s thread the current one, and fits it to the edge that comes next.
    /// Afterwards [`Self::now`] is that thread's. Running a step or an edge does this by itself, so
    /// call it only to look at the stack before the edge.
    #[inline]
    pub fn arrive(
        &mut self,
        at: &At,
        id: EdgeId,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        if self.ready == Some(at.thread) {
            return;
        }
        let edge = table.edge(id);
        let context = table.thread(at.thread);
        let has_lost_time = self
            .thread_of(context)
            .is_some_and(|id| self.threads[id.0 as usize].has_lost_time);
        // The edge's time passes when it is run.
        let without_duration = At {
            since: at.time,
            ..*at
        };
        self.switch_to(&without_duration, context, edge, observer);
        // The time before an edge that begins the trace must not pass then either.
        if edge.flags & branch::TRACE_BEGIN != 0 {
            self.ready = None;
        } else {
            self.skips_time = has_lost_time || at.since == 0;
        }
    }

    /// Changes to the thread of `at`, whose next edge is `edge`, and moves its time on.
    #[cold]
    fn switch_to(
        &mut self,
        at: &At,
        context: &ThreadContext,
        edge: &Edge,
        observer: &mut impl Observer<Data = D>,
    ) {
        self.save_now();
        self.functions.addresses.enter(context.family);
        let edge = &self.real().edge(edge);
        let id = self.find_or_add_thread(at.thread, context);
        let thread = &mut self.threads[id.0 as usize];
        if !thread.is_in_use || thread.stream != at.stream {
            self.in_use.remove(&(thread.stream, id));
            self.in_use.insert((at.stream, id));
        }
        let ran_last = self.running.insert(at.stream, id);
        let stayed_on_cpu = ran_last == Some(id) && thread.stream == at.stream;
        let was_paused = !thread.is_tracing && !thread.stack.has_gap;
        let goes_on = thread.is_tracing && stayed_on_cpu && !thread.stack.has_gap;
        thread.is_in_use = true;
        thread.is_tracing = true;
        thread.stream = at.stream;
        self.ready = Some(at.thread);
        self.now = Now {
            context: at.thread,
            ..thread.now
        };

        let has_lost_time = std::mem::take(&mut thread.has_lost_time);
        if begins_trace(edge) {
            // The edge's own effect fits the stack.
            self.now.time = at.time;
            self.inherit(context, edge.target_space, edge.target, observer);
            return;
        }
        let since = if at.since == 0 || has_lost_time {
            at.time
        } else {
            at.since.max(self.now.time).min(at.time)
        };
        self.now.time = since;
        self.inherit(context, edge.space, edge.start, observer);
        let stack = &mut self.threads[id.0 as usize].stack;
        stack.has_gap = false;
        stack.paused_at = None;
        if stack.frames.is_empty() || !goes_on && stack.frameless.is_empty() {
            let function = self.functions.at(SpaceId(edge.space), edge.start);
            let mut editor = Editor {
                stack,
                now: &self.now,
                functions: &mut self.functions,
                observer,
            };
            if was_paused {
                editor.resync_after_pause(function);
            } else {
                editor.resync(function);
            }
        }
        self.pass_time(&At { since, ..*at });
    }

    /// Gives the current thread its parent's stack, if it is a child that first runs at `address`.
    fn inherit(
        &mut self,
        context: &ThreadContext,
        space: u32,
        address: u64,
        observer: &mut impl Observer<Data = D>,
    ) {
        if self.forked.is_empty() {
            return;
        }
        let Some(parent) = self.forked.remove(&ThreadKey::of(context)) else {
            return;
        };
        let stack = &mut self.threads[self.now.thread.0 as usize].stack;
        let is_in_kernel = self.functions.session.space(SpaceId(space)).is_kernel;
        if stack.frames.is_empty() && (is_in_kernel || address == parent.returns_to.address) {
            let function = self.functions.at(SpaceId(space), address);
            let mut editor = Editor {
                stack,
                now: &self.now,
                functions: &mut self.functions,
                observer,
            };
            editor.inherit(parent, is_in_kernel.then_some(function));
        }
    }

    fn save_now(&mut self) {
        if let Some(thread) = self.threads.get_mut(self.now.thread.0 as usize) {
            thread.now = self.now;
        }
    }

    fn find_or_add_thread(&mut self, id: ThreadContextId, context: &ThreadContext) -> ThreadId {
        let index = id.0 as usize;
        if index >= self.ids_by_context.len() {
            self.ids_by_context.resize(index + 1, None);
        }
        if let Some(thread) = self.ids_by_context[index] {
            return thread;
        }
        let unused = ThreadId(self.threads.len() as u32);
        let thread = *self.ids.entry(ThreadKey::of(context)).or_insert(unused);
        if thread == unused {
            self.threads.push(Thread::new(Now::start(thread, id)));
        }
        self.ids_by_context[index] = Some(thread);
        thread
    }

    /// Forgets the stacks of the threads that last ran on the streams from `first` to `last`.
    fn forget(&mut self, first: u32, last: u32, observer: &mut impl Observer<Data = D>) {
        self.save_now();
        self.ready = None;
        self.forked.clear();
        let on_streams = (first, ThreadId(0))..=(last, ThreadId(u32::MAX));
        let mut ids = Vec::new();
        while let Some(&(stream, id)) = self.in_use.range(on_streams.clone()).next() {
            self.in_use.remove(&(stream, id));
            ids.push(id);
        }
        ids.sort_unstable();
        for id in ids {
            let thread = &mut self.threads[id.0 as usize];
            thread.is_in_use = false;
            let mut editor = Editor {
                stack: &mut thread.stack,
                now: &thread.now,
                functions: &mut self.functions,
                observer,
            };
            editor.restart();
        }
    }
}
