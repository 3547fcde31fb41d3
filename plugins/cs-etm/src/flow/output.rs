//! Passes results to the host in order, and holds them while their time is unknown.

use ptframe_sdk::{Edge, Event, Host, NONE, Scope};

use super::time::TimeEstimator;

/// As many runs as perf waits for a timestamp.
const MAX_HELD_STEPS: usize = 1023;

enum Item {
    Step(u32),
    Enter(Scope),
    CycleCount(u32),
    Event(Event<'static>),
}

pub struct Output<'a, 'h> {
    pub host: &'a mut Host<'h>,
    /// Absent if nothing needs times.
    timeline: Option<TimeEstimator>,
    held: Vec<Item>,
    held_steps: usize,
    /// The actor of the newest item in `held`.
    held_actor: u32,
}

impl<'a, 'h> Output<'a, 'h> {
    pub fn new(host: &'a mut Host<'h>, is_dated: bool) -> Self {
        Output {
            host,
            timeline: is_dated.then(TimeEstimator::default),
            held: Vec::new(),
            held_steps: 0,
            held_actor: NONE,
        }
    }

    pub fn is_dated(&self) -> bool {
        self.timeline.is_some()
    }

    #[inline]
    pub fn timeline(&mut self, change: impl FnOnce(&mut TimeEstimator)) {
        self.timeline.as_mut().map(change);
    }

    /// A run starts. As in perf, it dates the branch that leads to it.
    #[inline]
    pub fn ran(&mut self, instructions: u32) {
        self.timeline(|timeline| timeline.ran(instructions));
    }

    pub fn timestamp(&mut self, time: u64) {
        self.timeline(|timeline| timeline.timestamp(time));
        if !self.held.is_empty() {
            self.release();
        }
    }

    #[inline]
    pub fn step(&mut self, step: u32) {
        match &mut self.timeline {
            None => {}
            Some(timeline) if timeline.is_known() && self.held.is_empty() => {
                self.host.time(timeline.now())
            }
            Some(_) => return self.push(Item::Step(step)),
        }
        self.host.step(step);
    }

    pub fn edge(&mut self, edge: &Edge) {
        self.step(self.host.define_edge(edge));
    }

    #[inline]
    pub fn enter(&mut self, scope: &Scope) {
        if self.held.is_empty() {
            self.host.enter(scope);
        } else if std::mem::replace(&mut self.held_actor, scope.actor) != scope.actor {
            self.push(Item::Enter(*scope));
        }
    }

    pub fn cycles(&mut self, count: u32) {
        self.push(Item::CycleCount(count));
    }

    pub fn event(&mut self, event: Event<'static>) {
        self.push(Item::Event(event));
    }

    fn push(&mut self, item: Item) {
        self.held_steps += usize::from(matches!(item, Item::Step(_)));
        self.held.push(item);
        let is_full = self.held_steps >= MAX_HELD_STEPS || self.held.len() >= 16 * MAX_HELD_STEPS;
        if is_full || self.timeline.as_ref().is_none_or(TimeEstimator::is_known) {
            self.release();
        }
    }

    /// Passes on what is held, at the best time that is known.
    pub fn release(&mut self) {
        if let Some(timeline) = &mut self.timeline {
            self.host.time(timeline.now());
        }
        for item in self.held.drain(..) {
            match item {
                Item::Step(step) => self.host.step(step),
                Item::Enter(scope) => self.host.enter(&scope),
                Item::CycleCount(count) => self.host.cycles(count.into()),
                Item::Event(event) => self.host.event(&event),
            }
        }
        (self.held_steps, self.held_actor) = (0, NONE);
    }
}
