//! A host that checks everything a plugin reports against the contract, and keeps a transcript of
//! it.

use super::machine::Machine;
use super::rules;
use super::transcript::{Item, Transcript};
use ptframe_sdk::abi::token;
use ptframe_sdk::driver::{Failure, Instance, Plugin, Services, Worker};
use ptframe_sdk::{
    Code, Context, Description, Edge, Event, Input, MAX_PATH_EDGES, NONE, Sample, Scope, Segment,
    Stream, SyncPoint, event,
};
use std::collections::{HashMap, HashSet};
use std::iter;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The steps that the host has given out. An edge is stored as a path of one edge.
#[derive(Default)]
struct StepTable {
    by_number: Vec<Vec<Edge>>,
    by_edges: HashMap<Vec<Edge>, u32>,
}

impl StepTable {
    /// Returns the step of these edges, and adds it if it is new.
    fn step(&mut self, edges: Vec<Edge>) -> u32 {
        *self.by_edges.entry(edges).or_insert_with_key(|edges| {
            self.by_number.push(edges.clone());
            self.by_number.len() as u32 - 1
        })
    }

    /// Returns the edges of a step, or none if it has not been defined.
    fn edges(&self, step: u32) -> &[Edge] {
        self.by_number.get(step as usize).map_or(&[], Vec::as_slice)
    }

    /// Returns the step of a path, or `None` if `steps` are not 1 to 255 single edges.
    fn path(&mut self, steps: &[u32]) -> Option<u32> {
        if !(1..=MAX_PATH_EDGES).contains(&steps.len()) {
            return None;
        }
        let mut edges = Vec::new();
        for &step in steps {
            let &[edge] = self.edges(step) else {
                return None;
            };
            edges.push(edge);
        }
        Some(self.step(edges))
    }
}

/// A plugin that has opened a recording, and the numbers that it has been given.
pub struct StrictHost<'a, M> {
    pub instance: Instance<'a>,
    machine: &'a Mutex<M>,
    steps: Mutex<StepTable>,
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

    fn has_flag(&self, flag: u32) -> bool {
        self.instance.description().flags & flag != 0
    }

    /// Returns the indexes of the streams.
    pub fn streams(&self) -> std::ops::Range<u32> {
        0..self.instance.streams().len() as u32
    }

    /// Returns every place after its start where a stream can be split.
    pub fn sync_points(&self, stream: u32) -> Result<Vec<SyncPoint>, String> {
        let mut points = Vec::new();
        let mut from = 1;
        while let Some(point) = self.instance.next_sync(stream, from) {
            points.push(point);
            from = point.offset + 1;
        }
        // The process-wide failure also covers the calls that `ptframe plugins check` made on
        // another instance, when it opened the recording.
        match self.instance.plugin().first_failure() {
            Some(failure) => Err(failure.to_string()),
            None => Ok(points),
        }
    }

    /// Decodes a stream, split at `cuts`. Without a `worker`, each segment gets a new one. The
    /// transcript keeps the entries of `wanted_page`.
    pub fn decode(
        &self,
        stream: u32,
        cuts: &[SyncPoint],
        mut worker: Option<&mut Worker>,
        wanted_page: Option<usize>,
    ) -> Result<Transcript, String> {
        let about = self.instance.streams()[stream as usize];
        let mut transcript = Transcript::new(wanted_page);
        let mut latest_time = 0;
        // If the plugin says that steps stay in their worker, each new worker gets an empty table.
        // A step that the plugin takes from another worker is then undefined, or wrong.
        let has_own_steps = worker.is_none() && self.has_flag(Description::STEPS_STAY_IN_WORKER);
        let starts = iter::once(SyncPoint::default()).chain(cuts.iter().copied());
        let ends = cuts.iter().map(|cut| cut.offset).chain([about.length]);
        for (start, end) in starts.zip(ends) {
            if start.offset == end {
                continue;
            }
            let segment = Segment {
                start: start.offset,
                end,
                stream,
                reserved: 0,
            };
            let own_steps = Mutex::default();
            let mut call = DecodeCall {
                host: self,
                steps: if has_own_steps {
                    &own_steps
                } else {
                    &self.steps
                },
                stream: about,
                transcript: &mut transcript,
                sync_time: start.time,
                latest_time: &mut latest_time,
                time: 0,
                actor: NONE,
                fault: None,
            };
            let result = match &mut worker {
                Some(worker) => worker.decode(&segment, &mut call),
                None => self.instance.worker().decode(&segment, &mut call),
            };
            call.require(result.map_err(|failure| failure.to_string()));
            if let Some(fault) = call.fault {
                return Err(format!(
                    "stream {stream}, bytes {}..{end}: {fault}",
                    segment.start
                ));
            }
        }
        Ok(transcript)
    }
}

/// The host's side of one call of `decode`.
struct DecodeCall<'a, M> {
    host: &'a StrictHost<'a, M>,
    steps: &'a Mutex<StepTable>,
    stream: Stream,
    transcript: &'a mut Transcript,
    /// The time of the segment's sync point. Nothing in the segment may be earlier.
    sync_time: u64,
    /// The latest time in the stream so far. It is what the transcript shows, because ptframe does
    /// not let a stream's time run backwards.
    latest_time: &'a mut u64,
    /// The current time, as the plugin set it.
    time: u64,
    actor: u32,
    /// The first breach of the contract.
    fault: Option<String>,
}

impl<'code, M: Machine<'code>> DecodeCall<'_, M> {
    /// Records a broken rule, unless an earlier one is recorded.
    fn require(&mut self, rule: Result<(), String>) {
        if self.fault.is_none() {
            self.fault = rule.err();
        }
    }

    fn record_fault(&mut self, fault: &str) {
        self.require(Err(fault.into()));
    }

    /// Adds an item to the transcript, at the current time and as the current actor.
    fn add(&mut self, item: Item) {
        if self.host.has_flag(Description::TIMED) {
            *self.latest_time = self.time.max(*self.latest_time);
            if *self.latest_time < self.sync_time {
                self.record_fault(
                    "it reports something with a time before that of the segment's sync point",
                );
            }
        }
        if self.actor == NONE {
            // Like ptframe, use the stream's own thread if the plugin has entered none.
            let context = Context {
                time: self.time,
                ..Context::default()
            };
            self.actor = self.resolve(&context).actor;
        }
        self.transcript.add(item, *self.latest_time, self.actor);
    }

    /// Records a fault if an address space does not exist, which asking for its code reveals.
    fn check_space(&mut self, space: u32, address: u64) {
        self.code(space, address);
    }

    fn add_clock(&mut self, ticks: u64) {
        self.add(Item::Clock(ticks.max(*self.latest_time)));
    }
}

impl<'code, M: Machine<'code>> Services<'code> for DecodeCall<'_, M> {
    fn resolve(&mut self, context: &Context) -> Scope {
        let scope = lock(self.host.machine).resolve(&self.stream, context);
        lock(&self.host.actors).insert(scope.actor);
        scope
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'code> {
        let code = lock(self.host.machine).code(space, address);
        code.unwrap_or_else(|| {
            self.record_fault("it names an address space that the host did not give it");
            Code {
                start: address,
                ..Code::default()
            }
        })
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        self.require(rules::edge(edge, &self.host.instance));
        self.check_space(edge.space, edge.start);
        self.check_space(edge.target_space, edge.target);
        lock(self.steps).step(vec![*edge])
    }

    fn path(&mut self, steps: &[u32]) -> u32 {
        let step = lock(self.steps).path(steps);
        step.unwrap_or_else(|| {
            self.record_fault("a path is not made of 1 to 255 edges");
            0
        })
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
                    edges.extend_from_slice(lock(self.steps).edges(word));
                    if edges.is_empty() {
                        self.record_fault("it reports a step that it has not defined");
                    }
                    for edge in edges.drain(..) {
                        self.add(Item::Edge(edge));
                    }
                }
            }
        }
    }

    fn samples(&mut self, samples: &[Sample]) {
        for sample in samples {
            self.require(rules::sample(sample, &self.host.instance));
            self.check_space(sample.space, sample.address);
            self.check_space(sample.target_space, sample.target);
            self.check_space(sample.data_space, sample.data_address);
            if sample.time != 0 {
                self.time = sample.time;
            }
            self.add(Item::Sample(Sample { time: 0, ..*sample }));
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
        self.check_space(space, address);
        match kind {
            event::ENTER => {
                self.actor = u32::try_from(values[0]).unwrap_or(NONE);
                if !lock(&self.host.actors).contains(&self.actor) {
                    self.record_fault("it enters an actor that the host did not give it");
                }
            }
            event::TIME => self.time = values[0],
            event::CLOCK => self.add_clock(values[0]),
            event::SKIPPED => self.transcript.add_skipped_bytes(values[1]),
            event::LOG | event::NOTE => {}
            _ => self.add(Item::Event {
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
