//! Gives each step to the stack of its thread.

use crate::effect::Effects;
use crate::stack::Editor;
use crate::{Functions, Now, Observer, Stack, ThreadId};
use ptframe_engine::{At, EdgeId, EdgeTable, Gap, GapSource, ThreadContext, ThreadContextId};
use ptframe_sdk::{Edge, branch};
use ptframe_session::{Session, SpaceId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The stacks of all threads. `D` is the observer's data in each frame.
pub struct Stacks<'a, D = ()> {
    functions: Functions<'a>,
    effects: Effects,
    threads: Vec<Thread<D>>,
    ids: FxHashMap<ThreadKey, ThreadId>,
    by_actor: Vec<Option<ThreadId>>,
    /// That of the thread that ran last, whose own copy is stale.
    now: Now,
    /// The actor whose next step needs no preparing.
    ready: Option<ThreadContextId>,
    /// The thread that ran last on each stream.
    running: FxHashMap<u32, ThreadId>,
    /// The stream and the number of each thread whose stack a restart would change.
    in_use: BTreeSet<(u32, u32)>,
}

struct Thread<D> {
    stack: Stack<D>,
    now: Now,
    /// Where it ran last.
    stream: u32,
    /// Its next edge there goes on from its last, unless another thread runs there first.
    is_flowing: bool,
    /// Whether [`Stacks::in_use`] has it.
    is_in_use: bool,
    /// The records tell of a gap since its last edge, so the time until its next is not its own.
    has_lost_time: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct ThreadKey {
    guest: Option<i32>,
    tid: i32,
    /// The idle thread is one for each CPU, and so is a thread that is not known.
    cpu: Option<(i32, u32)>,
}

impl ThreadKey {
    fn of(actor: &ThreadContext) -> ThreadKey {
        let cpu = actor
            .guest
            .map_or((actor.cpu, actor.source), |(_, vcpu)| (-1, vcpu));
        ThreadKey {
            guest: actor.guest.map(|(pid, _)| pid),
            tid: actor.tid,
            cpu: (actor.tid <= 0).then_some(cpu),
        }
    }
}

impl<'a, D> Stacks<'a, D> {
    pub fn new(session: &'a Session) -> Self {
        let now = Now {
            thread: ThreadId(0),
            context: ThreadContextId(0),
            time: 0,
            instructions: 0,
            busy: 0,
        };
        let (effects, threads, ids, by_actor, running, in_use) = Default::default();
        let functions = Functions::new(session);
        Stacks {
            functions,
            effects,
            threads,
            ids,
            by_actor,
            now,
            ready: None,
            running,
            in_use,
        }
    }

    /// Call this from `Consumer::steps`, to make the coming steps faster.
    #[inline(always)]
    pub(crate) fn prefetch(&self, tokens: &[u32]) {
        self.effects.expect(tokens);
    }

    /// Call this from `Consumer::step`.
    #[inline(always)]
    pub fn step(
        &mut self,
        at: &At,
        step: u32,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        match self.effects.quiet(step) {
            Some(instructions) if self.ready == Some(at.thread) => {
                self.now.instructions += u64::from(instructions);
                self.pass_time(at);
            }
            _ => self.eventful_step(at, step, table, observer),
        }
    }

    #[inline(always)]
    fn pass_time(&mut self, at: &At) {
        self.now.busy = self.now.busy.wrapping_add(at.time.saturating_sub(at.since));
        self.now.time = at.time;
    }

    #[inline(never)]
    fn eventful_step(
        &mut self,
        at: &At,
        step: u32,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        if self.ready == Some(at.thread) {
            self.pass_time(at);
        } else {
            self.prepare(
                at,
                table.edge(table.edges_of(table.step(step))[0]),
                table,
                observer,
            );
        }
        let plan = self.effects.of_step(step, table, &mut self.functions);
        let Thread {
            stack, is_flowing, ..
        } = &mut self.threads[self.now.thread.0 as usize];
        for next in &self.effects.moves[plan.first as usize..plan.end as usize] {
            self.now.instructions += u64::from(next.instructions);
            Editor {
                stack,
                now: &self.now,
                functions: &mut self.functions,
                observer,
            }
            .apply(&next.effect);
            if next.effect.action.ends_trace() {
                (self.ready, *is_flowing) = (None, false);
            }
        }
        self.now.instructions += u64::from(plan.instructions);
    }

    /// In place of [`Self::step`], for those who take a step edge by edge. From a step's second edge on, `at.since`
    /// should be `at.time`.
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

    /// Runs the first instructions of the edge that the thread has arrived at.
    pub(crate) fn run(&mut self, instructions: u32) {
        self.now.instructions += u64::from(instructions);
    }

    /// [`Self::edge`], of which `done` instructions have been run already.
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
        if self.ready == Some(at.thread) {
            self.pass_time(at);
        } else {
            self.prepare(at, edge, table, observer);
        }
        self.now.instructions += u64::from(edge.instructions - done);
        let effect = self.effects.of_edge(id, table, &mut self.functions);
        let Thread {
            stack, is_flowing, ..
        } = &mut self.threads[self.now.thread.0 as usize];
        Editor {
            stack,
            now: &self.now,
            functions: &mut self.functions,
            observer,
        }
        .apply(effect);
        if effect.action.ends_trace() {
            (self.ready, *is_flowing) = (None, false);
        }
    }

    /// Notes that the thread's next edge may lie anywhere.
    pub fn gap(&mut self, gap: &Gap) {
        if let Some(id) = self.thread_of(&gap.thread) {
            let thread = &mut self.threads[id.0 as usize];
            thread.stack.has_gap = true;
            thread.has_lost_time |= !matches!(gap.source, GapSource::Decoder);
            thread.is_in_use = true;
            self.in_use.insert((thread.stream, id.0));
        }
        self.ready = None;
    }

    /// Notes that a thread ran on a stream that has no trace of it, so that a restart of that
    /// stream forgets its stack. Returns the thread, if it has a stack to forget.
    pub fn ran_unseen(&mut self, actor: &ThreadContext, stream: u32) -> Option<ThreadId> {
        let id = self.thread_of(actor)?;
        let thread = &mut self.threads[id.0 as usize];
        if !self.in_use.remove(&(thread.stream, id.0)) {
            return None;
        }
        thread.stream = stream;
        self.in_use.insert((stream, id.0));
        Some(id)
    }

    /// Forgets the stacks of the threads that last ran on a stream, whose trace starts afresh.
    pub fn restart(&mut self, stream: u32, observer: &mut impl Observer<Data = D>) {
        self.forget(Some(stream), observer);
    }

    /// Leaves all frames, each at its thread's last time. Call this after the last window.
    pub fn finish(&mut self, observer: &mut impl Observer<Data = D>) {
        self.forget(None, observer);
    }

    pub fn functions(&self) -> &Functions<'a> {
        &self.functions
    }

    /// How far the thread of the last step has come.
    #[inline]
    pub fn now(&self) -> &Now {
        &self.now
    }

    /// Each thread that has run, by [`ThreadId`].
    pub fn threads(&self) -> impl Iterator<Item = (&Now, &Stack<D>)> {
        let threads = self.threads.iter();
        threads.map(|thread| {
            (
                if thread.now.thread == self.now.thread {
                    &self.now
                } else {
                    &thread.now
                },
                &thread.stack,
            )
        })
    }

    /// An actor's thread, if it has run. The actor need not be in the table.
    pub fn thread_of(&self, actor: &ThreadContext) -> Option<ThreadId> {
        self.ids.get(&ThreadKey::of(actor)).copied()
    }

    #[inline]
    pub fn stack(&self, thread: ThreadId) -> &Stack<D> {
        &self.threads[thread.0 as usize].stack
    }

    /// Makes the stack of `at`'s thread the current one, and fits it to the edge that comes next. Afterwards
    /// [`Self::now`] is that thread's. Stepping does this by itself.
    #[inline]
    pub fn arrive(
        &mut self,
        at: &At,
        id: EdgeId,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        // After an edge that begins the trace, the stack is fitted by that edge.
        if self.ready != Some(at.thread) {
            self.prepare(
                &At {
                    since: at.time,
                    ..*at
                },
                table.edge(id),
                table,
                observer,
            );
            self.ready = self
                .ready
                .filter(|_| table.edge(id).flags & branch::TRACE_BEGIN == 0);
        }
    }

    /// Changes to the thread of `at`, whose next edge is `edge`, and moves its time on.
    #[cold]
    fn prepare(
        &mut self,
        at: &At,
        edge: &Edge,
        table: &EdgeTable,
        observer: &mut impl Observer<Data = D>,
    ) {
        self.save_now();
        let id = self.number(at.thread, table);
        let thread = &mut self.threads[id.0 as usize];
        if !std::mem::replace(&mut thread.is_in_use, true) || thread.stream != at.stream {
            self.in_use.remove(&(thread.stream, id.0));
            self.in_use.insert((at.stream, id.0));
        }
        let stayed = self.running.insert(at.stream, id) == Some(id) && thread.stream == at.stream;
        let goes_on =
            std::mem::replace(&mut thread.is_flowing, true) && stayed && !thread.stack.has_gap;
        (self.now, thread.stream, self.ready) = (
            Now {
                context: at.thread,
                ..thread.now
            },
            at.stream,
            Some(at.thread),
        );
        let has_lost_time = std::mem::take(&mut thread.has_lost_time);
        if edge.flags & branch::TRACE_BEGIN != 0 || edge.end == 0 {
            self.now.time = at.time;
            return;
        }
        let since = if at.since == 0 || has_lost_time {
            at.time
        } else {
            at.since.max(self.now.time).min(at.time)
        };
        self.now.time = since;
        let stack = &mut thread.stack;
        (stack.has_gap, stack.paused_at) = (false, None);
        if stack.frames.is_empty() || !goes_on && stack.frameless.is_empty() {
            let function = self.functions.at(SpaceId(edge.space), edge.start);
            Editor {
                stack,
                now: &self.now,
                functions: &mut self.functions,
                observer,
            }
            .find(function);
        }
        self.pass_time(&At { since, ..*at });
    }

    fn save_now(&mut self) {
        if let Some(thread) = self.threads.get_mut(self.now.thread.0 as usize) {
            thread.now = self.now;
        }
    }

    fn number(&mut self, actor: ThreadContextId, table: &EdgeTable) -> ThreadId {
        self.by_actor
            .resize(table.threads().len().max(self.by_actor.len()), None);
        *self.by_actor[actor.0 as usize].get_or_insert_with(|| {
            *self
                .ids
                .entry(ThreadKey::of(table.thread(actor)))
                .or_insert_with(|| {
                    let thread = ThreadId(self.threads.len() as u32);
                    let now = Now {
                        thread,
                        context: actor,
                        time: 0,
                        instructions: 0,
                        busy: 0,
                    };
                    self.threads.push(Thread {
                        stack: Stack::default(),
                        now,
                        stream: 0,
                        is_flowing: false,
                        is_in_use: false,
                        has_lost_time: false,
                    });
                    thread
                })
        })
    }

    /// Forgets the stacks of the threads that last ran on a stream, or of all.
    fn forget(&mut self, stream: Option<u32>, observer: &mut impl Observer<Data = D>) {
        self.save_now();
        self.ready = None;
        let on_stream = (stream.unwrap_or(0), 0)..=(stream.unwrap_or(u32::MAX), u32::MAX);
        let mut numbers: Vec<u32> = self
            .in_use
            .extract_if(on_stream, |_| true)
            .map(|(_, number)| number)
            .collect();
        numbers.sort_unstable();
        for number in numbers {
            let thread = &mut self.threads[number as usize];
            thread.is_in_use = false;
            Editor {
                stack: &mut thread.stack,
                now: &thread.now,
                functions: &mut self.functions,
                observer,
            }
            .restart();
        }
    }
}
