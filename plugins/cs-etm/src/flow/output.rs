//! Passes results to the host in order, and holds them back while their time is unknown.

use ptframe_sdk::{Edge, Event, Host, NONE, Scope};

use super::time::TimeEstimator;

/// The most steps that wait for a timestamp. It is the number of runs for which perf waits.
const MAX_HELD_STEPS: usize = 1023;
/// The most results of all kinds that wait for a timestamp.
const MAX_HELD_RESULTS: usize = 16 * MAX_HELD_STEPS;

/// A result that waits for its time.
enum Held {
    Step(u32),
    Enter(Scope),
    Cycles(u32),
    Event(Event<'static>),
}

/// The host, with a queue in front of it for results whose time is not known yet.
pub struct Output<'a, 'h> {
    /// Results that are passed to the host directly overtake those that are held.
    pub host: &'a mut Host<'h>,
    /// This is `None` if the trace is untimed, or the host does not want times.
    time: Option<TimeEstimator>,
    held: Vec<Held>,
    /// How many of the held results are steps.
    held_steps: usize,
    /// The [`Scope::actor`] of the newest [`Held::Enter`], or `NONE`.
    held_actor: u32,
    /// Whether the last trace that ended did so at a known time.
    end_is_dated: bool,
}

impl<'a, 'h> Output<'a, 'h> {
    pub fn new(host: &'a mut Host<'h>, reports_time: bool) -> Self {
        Output {
            host,
            time: reports_time.then(TimeEstimator::default),
            held: Vec::new(),
            held_steps: 0,
            held_actor: NONE,
            end_is_dated: false,
        }
    }

    /// Returns whether each edge is reported with a time.
    pub fn reports_time(&self) -> bool {
        self.time.is_some()
    }

    /// Calls `update` with the estimator of time, if times are reported.
    #[inline]
    pub fn update_time(&mut self, update: impl FnOnce(&mut TimeEstimator)) {
        if let Some(time) = &mut self.time {
            update(time);
        }
    }

    /// Moves time on by a run's instructions. This comes before the branch that leads to the run is
    /// reported, because perf gives that branch the time of the run.
    #[inline]
    pub fn count_instructions(&mut self, instructions: u32) {
        self.update_time(|time| time.count_instructions(instructions));
    }

    /// Takes a timestamp, which gives the held results their time.
    #[inline]
    pub fn timestamp(&mut self, time: u64) {
        self.update_time(|estimator| estimator.timestamp(time));
        if !self.held.is_empty() {
            self.flush();
        }
    }

    /// Reports that the edge with this step ran.
    #[inline(always)]
    pub fn step(&mut self, step: u32) {
        if let Some(time) = &mut self.time {
            if !time.is_known() || !self.held.is_empty() {
                self.hold(Held::Step(step));
                return;
            }
            let now = time.now();
            // One burst for both tokens is much faster than two.
            if self.host.burst(|burst| burst.time(now) && burst.step(step)) {
                return;
            }
            self.host.time(now);
        }
        self.host.step(step);
    }

    /// Reports that an edge ran. It costs a look-up in the host, so it is only for rare edges.
    pub fn edge(&mut self, edge: &Edge) {
        self.step(self.host.define_edge(edge));
    }

    /// Reports the edge that ends a trace, if there is one, and makes the time unknown.
    ///
    /// perf gives that edge the time at which the next trace begins. Here it has its own, so that
    /// the time in between belongs to no function.
    pub fn end_trace(&mut self, edge: Option<&Edge>) {
        let end_time = self.time.as_mut().and_then(TimeEstimator::end_trace);
        self.end_is_dated = end_time.is_some();
        if let Some(end_time) = end_time {
            self.host.time(end_time);
            self.pass_held();
            if let Some(edge) = edge {
                self.host.edge(edge);
            }
        } else if let Some(edge) = edge {
            self.edge(edge);
        }
    }

    /// Gives the events since [`end_trace`](Self::end_trace) the time of that end, if it has one. A
    /// gap begins there, and not at the next timestamp.
    pub fn flush_at_trace_end(&mut self) {
        if self.end_is_dated {
            self.pass_held();
        }
    }

    /// Reports that what follows runs as the thread of `scope`.
    #[inline]
    pub fn enter(&mut self, scope: &Scope) {
        if self.held.is_empty() {
            self.host.enter(scope);
        } else if self.held_actor != scope.actor {
            self.held_actor = scope.actor;
            self.hold(Held::Enter(*scope));
        }
    }

    /// Reports a cycle count.
    pub fn cycles(&mut self, count: u32) {
        if let Some(time) = &mut self.time {
            if !time.is_known() || !self.held.is_empty() {
                self.hold(Held::Cycles(count));
                return;
            }
            self.host.time(time.now());
        }
        self.host.cycles(count.into());
    }

    /// Reports an event.
    #[inline]
    pub fn event(&mut self, event: Event<'static>) {
        if self.reports_time() {
            self.hold(Held::Event(event));
        } else {
            self.host.event(&event);
        }
    }

    /// Queues a result, and flushes the queue unless it can and must wait for a timestamp.
    #[inline(never)]
    fn hold(&mut self, result: Held) {
        self.held_steps += usize::from(matches!(result, Held::Step(_)));
        self.held.push(result);
        let is_full = self.held_steps >= MAX_HELD_STEPS || self.held.len() >= MAX_HELD_RESULTS;
        if is_full || self.time.as_ref().is_none_or(TimeEstimator::is_known) {
            self.flush();
        }
    }

    /// Passes all held results to the host, with the best time that is known.
    pub fn flush(&mut self) {
        if let Some(time) = &mut self.time {
            self.host.time(time.now());
        }
        self.pass_held();
    }

    fn pass_held(&mut self) {
        for result in self.held.drain(..) {
            match result {
                Held::Step(step) => self.host.step(step),
                Held::Enter(scope) => self.host.enter(&scope),
                Held::Cycles(count) => self.host.cycles(count.into()),
                Held::Event(event) => self.host.event(&event),
            }
        }
        self.held_steps = 0;
        self.held_actor = NONE;
    }
}
