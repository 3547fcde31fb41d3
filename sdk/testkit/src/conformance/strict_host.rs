//! A strict host, which holds a plugin to the contract and writes down what it reports.

use super::machine::Machine;
use super::rules;
use super::transcript::{Transcript, What};
use ptframe_sdk::abi::token;
use ptframe_sdk::driver::{Failure, Instance, Plugin, Services, Worker};
use ptframe_sdk::{
    Code, Context, Description, Edge, Event, Input, MAX_PATH_EDGES, NONE, Scope, Segment, Stream,
};
use ptframe_sdk::{SyncPoint, event};
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The steps that the host has handed out.
#[derive(Default)]
struct Steps {
    by_number: Vec<Vec<Edge>>,
    by_edges: HashMap<Vec<Edge>, u32>,
}

impl Steps {
    fn step(&mut self, edges: Vec<Edge>) -> u32 {
        *self.by_edges.entry(edges).or_insert_with_key(|edges| {
            self.by_number.push(edges.clone());
            self.by_number.len() as u32 - 1
        })
    }
}

/// A plugin that has opened a recording.
pub struct StrictHost<'a, M> {
    pub instance: Instance<'a>,
    machine: &'a Mutex<M>,
    steps: Mutex<Steps>,
    actors: Mutex<HashSet<u32>>,
}

impl<'a, 'code, M: Machine<'code>> StrictHost<'a, M> {
    pub fn open(plugin: Plugin, input: Input<'a>, machine: &'a Mutex<M>) -> Result<Self, Failure> {
        Ok(StrictHost {
            instance: plugin.open(input)?,
            machine,
            steps: Mutex::default(),
            actors: Mutex::default(),
        })
    }

    pub fn streams(&self) -> std::ops::Range<u32> {
        0..self.instance.streams().len() as u32
    }

    /// Every place where a stream can be split.
    pub fn sync_points(&self, stream: u32) -> Result<Vec<SyncPoint>, String> {
        let next = |after: u64| self.instance.next_sync(stream, after + 1);
        let points = std::iter::successors(next(0), |point| next(point.offset)).collect();
        self.instance
            .plugin()
            .first_failure()
            .map_or(Ok(points), |failure| Err(failure.to_string()))
    }

    /// Decodes a stream in segments that end at `cuts`. Without a `worker`, each segment gets a new one.
    pub fn decode(
        &self,
        stream: u32,
        cuts: &[SyncPoint],
        mut worker: Option<&mut Worker>,
        wanted_page: Option<usize>,
    ) -> Result<Transcript, String> {
        let about = self.instance.streams()[stream as usize];
        let (mut transcript, mut latest) = (Transcript::new(wanted_page), 0);
        let starts = [SyncPoint::default()]
            .into_iter()
            .chain(cuts.iter().copied());
        for (start, end) in starts.zip(cuts.iter().map(|cut| cut.offset).chain([about.length])) {
            let segment = Segment {
                start: start.offset,
                end,
                stream,
                reserved: 0,
            };
            // A new worker then knows no step, so one that it takes from another is undefined, or wrong.
            let is_apart = worker.is_none()
                && self.instance.description().flags & Description::STEPS_STAY_IN_WORKER != 0;
            let own_steps = Mutex::default();
            let mut call = Call {
                host: self,
                steps: if is_apart { &own_steps } else { &self.steps },
                stream: about,
                transcript: &mut transcript,
                earliest: start.time,
                latest: &mut latest,
                time: 0,
                actor: NONE,
                fault: None,
            };
            let result = match &mut worker {
                _ if segment.start == end => Ok(()),
                Some(worker) => worker.decode(&segment, &mut call),
                None => self.instance.worker().decode(&segment, &mut call),
            };
            if let Some(fault) = call
                .fault
                .or(result.err().map(|failure| failure.to_string()))
            {
                return Err(format!(
                    "stream {stream}, bytes {}..{end}: {fault}",
                    segment.start
                ));
            }
        }
        Ok(transcript)
    }
}

/// One call of `decode`.
struct Call<'a, M> {
    host: &'a StrictHost<'a, M>,
    steps: &'a Mutex<Steps>,
    stream: Stream,
    transcript: &'a mut Transcript,
    /// The time of the segment's sync point.
    earliest: u64,
    /// The host does not let a stream's time run backwards.
    latest: &'a mut u64,
    time: u64,
    actor: u32,
    /// The first breach of the contract.
    fault: Option<String>,
}

impl<'code, M: Machine<'code>> Call<'_, M> {
    fn require(&mut self, rule: Result<(), String>) {
        self.fault = self.fault.take().or(rule.err());
    }

    fn refuse(&mut self, fault: &str) {
        self.require(Err(fault.into()));
    }

    fn add(&mut self, what: What) {
        if self.host.instance.description().flags & Description::TIMED != 0 {
            *self.latest = self.time.max(*self.latest);
            if *self.latest < self.earliest {
                self.refuse(
                    "it reports something with a time before that of the segment's sync point",
                );
            }
        }
        if self.actor == NONE {
            self.actor = self
                .resolve(&Context {
                    time: self.time,
                    ..Context::default()
                })
                .actor;
        }
        self.transcript.add(what, *self.latest, self.actor);
    }

    fn add_clock(&mut self, ticks: u64) {
        self.add(What::Clock(ticks.max(*self.latest)));
    }
}

impl<'code, M: Machine<'code>> Services<'code> for Call<'_, M> {
    fn resolve(&mut self, context: &Context) -> Scope {
        let scope = lock(self.host.machine).resolve(&self.stream, context);
        lock(&self.host.actors).insert(scope.actor);
        scope
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'code> {
        let code = lock(self.host.machine).code(space, address);
        code.unwrap_or_else(|| {
            self.refuse("it names an address space that the host did not give it");
            Code {
                start: address,
                ..Code::default()
            }
        })
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        self.require(rules::edge(edge));
        self.code(edge.space, edge.start);
        self.code(edge.target_space, edge.target);
        lock(self.steps).step(vec![*edge])
    }

    fn path(&mut self, steps: &[u32]) -> u32 {
        let mut numbers = lock(self.steps);
        let edge_of = |&step: &u32| {
            numbers
                .by_number
                .get(step as usize)
                .filter(|edges| edges.len() == 1)
                .map(|edges| edges[0])
        };
        match steps.iter().map(edge_of).collect::<Option<Vec<Edge>>>() {
            Some(edges) if (1..=MAX_PATH_EDGES).contains(&edges.len()) => numbers.step(edges),
            _ => {
                self.refuse("a path is not made of 1 to 255 edges");
                0
            }
        }
    }

    fn tokens(&mut self, tokens: &[u32]) {
        let mut edges = Vec::new();
        for &word in tokens {
            let number = u64::from(word & token::NUMBER);
            match word & token::KIND {
                token::TIME => self.time = self.time.saturating_add(number),
                token::CYCLES => self.transcript.add_cycles(number),
                token::CLOCK => self.add_clock(self.time.saturating_add(number)),
                _ => {
                    edges.extend(
                        lock(self.steps)
                            .by_number
                            .get(word as usize)
                            .into_iter()
                            .flatten(),
                    );
                    if edges.is_empty() {
                        self.refuse("it reports a step that it has not defined");
                    }
                    edges.drain(..).for_each(|edge| self.add(What::Edge(edge)));
                }
            }
        }
    }

    fn event(&mut self, event: &Event) {
        let Event {
            kind,
            flags,
            address,
            target,
            space,
            values,
            data,
            ..
        } = *event;
        self.require(rules::event(event, self.host.instance.description()));
        self.code(space, address);
        match kind {
            event::ENTER => {
                self.actor = u32::try_from(values[0]).unwrap_or(NONE);
                if !lock(&self.host.actors).contains(&self.actor) {
                    self.refuse("it enters an actor that the host did not give it");
                }
            }
            event::TIME => self.time = values[0],
            event::CLOCK => self.add_clock(values[0]),
            event::SKIPPED => {
                self.transcript.skipped_bytes =
                    self.transcript.skipped_bytes.saturating_add(values[1])
            }
            event::LOG | event::NOTE => {}
            _ => self.add(What::Event {
                kind,
                flags,
                address,
                target,
                space,
                values,
                data: data.to_vec(),
            }),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
