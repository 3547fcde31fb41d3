//! The host's side of a `decode` call: answers the plugin, and checks everything that it reports.

use super::lender::Lender;
use super::open_gap::{OpenGap, SyncTimes};
use super::plan::{Plan, PlannedSegment};
use super::samples::{MAX_BATCH_SAMPLES, SampleChecker};
use super::scan_tokens::scan_tokens;
use super::sharing::Sharer;
use crate::decoding::Decoding;
use crate::losses::{Cause, Loss, Losses};
use crate::parallel::lock;
use crate::table::Interner;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::abi::SharedRegion;
use ptframe_sdk::abi::token;
use ptframe_sdk::driver::{self, Worker};
use ptframe_sdk::{Code, Context, Edge, Event, NONE, Sample, Scope, Stream, Text, error, event};
use ptframe_session::SpaceId;
use std::sync::atomic::Ordering;

/// Longer batches are cut, because the merge takes a batch as its unit.
const MAX_BATCH_TOKENS: usize = 1024;
/// Keeps a plugin that says something new for each packet from filling the terminal.
const MAX_NOTES: usize = 20;

/// Tokens of one thread that start and end with something other than a move in time.
pub(crate) struct Batch<'a> {
    pub thread: ThreadContextId,
    /// In ticks.
    pub time: u64,
    pub end_time: u64,
    pub tokens: &'a [u32],
    /// One more than its highest step.
    pub step_limit: u32,
}

/// Takes what a plugin reports, after it has been checked.
pub(crate) trait Sink {
    fn batch(&mut self, batch: &Batch);

    fn event(&mut self, thread: ThreadContextId, time: u64, event: &Event);

    /// Takes some samples of the plugin's own kinds, which all have their times.
    fn samples(&mut self, thread: ThreadContextId, samples: &[Sample]);

    /// Where steps are numbered, if not for all workers together.
    fn own_interner(&mut self) -> Option<&mut Interner> {
        None
    }
}

/// Decodes one segment of `plan` into `sink`. If the plugin fails, the rest of the segment becomes
/// an error event.
pub(crate) fn decode(
    decoding: &Decoding,
    plan: &Plan,
    planned: &PlannedSegment,
    worker: &mut Worker,
    sink: &mut impl Sink,
) {
    if decoding.settings().has_been_cancelled() {
        return;
    }
    let segment = &planned.segment;
    let bytes = segment.end - segment.start;
    let mut services = Services {
        decoding,
        stream: decoding.streams()[segment.stream as usize],
        sink,
        thread: ThreadContextId(NONE),
        time: 0,
        owes_restart: planned.follows_skipped,
        unseen_since: planned.starts_stream.then_some(planned.key),
        gap: None,
        syncs: SyncTimes::new(*segment),
        known_steps: 0,
        lender: Lender::new(decoding.session()),
        sharer: Sharer::new(decoding),
        sample_checker: SampleChecker::default(),
        definitions: 0,
        losses: Losses {
            trace_bytes: bytes,
            ..Losses::default()
        },
        violation: None,
    };
    let result = worker.decode(segment, &mut services);
    services.end_last_gap();
    let failure = match services.violation {
        Some(what) => Some(format!("the plugin reported {what}")),
        None => result.err().map(|failure| failure.to_string()),
    };
    if let Some(message) = failure {
        services.send_event(&Event {
            data: Text::of(&message),
            ..Event::new(event::ERROR, [error::INTERNAL, segment.start, 0])
        });
        services.losses.add(
            Cause::Plugin,
            Loss {
                bytes,
                errors: 1,
                address: 0,
            },
        );
        services.losses.failures.insert(message);
    }
    lock(&decoding.losses).absorb(services.losses);
    if services.sample_checker.seen.samples {
        lock(&decoding.interner)
            .seen
            .absorb(services.sample_checker.seen);
    }
    let definitions = &decoding.definitions;
    definitions.fetch_add(services.definitions, Ordering::Relaxed);
    (decoding.settings().progress)(bytes, plan.bytes);
}

struct Services<'a, S> {
    decoding: &'a Decoding<'a>,
    stream: Stream,
    sink: &'a mut S,
    /// `NONE` until the plugin has entered one.
    thread: ThreadContextId,
    time: u64,
    /// A RESTART event is due, because the trace before this segment was left out.
    owes_restart: bool,
    /// Until the stream's first edge, this is the time from which other streams may have trace.
    unseen_since: Option<u64>,
    gap: Option<OpenGap>,
    syncs: SyncTimes,
    known_steps: u32,
    lender: Lender<'a>,
    sharer: Sharer<'a>,
    sample_checker: SampleChecker,
    /// How many times the plugin has described an edge.
    definitions: u64,
    losses: Losses,
    /// The first breach of the contract. Nothing after it is used.
    violation: Option<&'static str>,
}

impl<S: Sink> Services<'_, S> {
    /// Makes sure that what comes next has a thread, even from a plugin that entered none.
    fn prepare_to_send(&mut self) {
        if self.thread.0 == NONE {
            let context = Context {
                time: self.time,
                ..Context::default()
            };
            self.thread = ThreadContextId(self.decoding.resolve(&self.stream, &context).actor);
        }
        if self.owes_restart {
            self.owes_restart = false;
            self.sink
                .event(self.thread, self.time, &Event::new(event::RESTART, [0; 3]));
        }
    }

    fn send_event(&mut self, event: &Event) {
        self.prepare_to_send();
        self.extend_gap(self.time);
        self.sink.event(self.thread, self.time, event);
    }

    /// Ends any gap, and starts the one that `cause` tells of, at `time`.
    fn open_gap(&mut self, cause: &Event, time: u64) {
        self.prepare_to_send();
        self.close_gap(time);
        self.gap = Some(OpenGap::new(self.decoding, cause, self.thread, time));
    }

    /// Repeats the open gap, if any, wherever that is due before the time `until`.
    fn extend_gap(&mut self, until: u64) {
        if let Some(gap) = &mut self.gap {
            for repeat in gap.extend(self.decoding, &mut self.syncs, until) {
                self.sink.event(repeat.thread, repeat.time, &gap.event);
            }
        }
    }

    /// Ends the open gap, if any, at `time`, and counts what it has cost.
    #[cold]
    fn close_gap(&mut self, time: u64) {
        self.extend_gap(time);
        if let Some(gap) = self.gap.take()
            && gap.is_selected
            && !gap.losses.causes.is_empty()
        {
            self.losses.absorb(gap.losses);
        }
    }

    /// Ends the gap that is still open at the end of the segment.
    fn end_last_gap(&mut self) {
        let Some(gap) = &self.gap else {
            return;
        };
        let end = match self.syncs.at_end(self.decoding) {
            Some(time) => time,
            None if gap.is_lost_data() => u64::MAX,
            None => self.time,
        };
        self.close_gap(end);
    }

    fn restart(&mut self, event: &Event) {
        // At the start of a stream, the trace that is missing is what came before.
        if let Some(time) = self.unseen_since.take() {
            self.open_gap(event, time);
        }
        let is_counted_elsewhere = event.values[0] != 0;
        if !is_counted_elsewhere && self.decoding.selects_ticks(self.time) {
            self.losses.restarts += 1;
        }
        self.send_event(event);
        self.open_gap(event, self.time);
    }

    fn violate(&mut self, what: &'static str) {
        self.violation.get_or_insert(what);
    }

    #[inline]
    fn with_interner<T>(&mut self, work: impl FnOnce(&mut Interner) -> T) -> T {
        match self.sink.own_interner() {
            Some(interner) => work(interner),
            None => work(&mut lock(&self.decoding.interner)),
        }
    }

    fn step_or_violation(&mut self, result: Result<u32, &'static str>) -> u32 {
        result.unwrap_or_else(|what| {
            self.violate(what);
            0
        })
    }

    fn has_space(&self, space: u32) -> bool {
        let space = SpaceId(space);
        self.decoding.session().has_space(space) && self.sharer.offers(space)
    }

    fn take_batch(&mut self, tokens: &[u32]) {
        let is_time = |word: &&u32| **word & token::KIND == token::TIME;
        let leading_count = tokens.iter().take_while(is_time).count();
        let (leading, rest) = tokens.split_at(leading_count);
        let trailing_count = rest.iter().rev().take_while(is_time).count();
        let (tokens, trailing) = rest.split_at(rest.len() - trailing_count);

        self.time = self.time.saturating_add(scan_tokens(leading).ticks);
        let scan = scan_tokens(tokens);
        self.check_steps(scan.step_limit);
        let end_time = self.time.saturating_add(scan.ticks);
        if !tokens.is_empty() && self.violation.is_none() {
            self.prepare_to_send();
            self.unseen_since = None;
            if self.gap.is_some() {
                self.close_gap(self.time);
            }
            self.sink.batch(&Batch {
                thread: self.thread,
                time: self.time,
                end_time,
                tokens,
                step_limit: scan.step_limit,
            });
        }
        self.time = end_time.saturating_add(scan_tokens(trailing).ticks);
    }

    #[inline]
    fn check_steps(&mut self, step_limit: u32) {
        if step_limit > self.known_steps {
            self.known_steps = self.with_interner(|interner| interner.table.steps().len() as u32);
            if step_limit > self.known_steps {
                self.violate("a step that it had not defined");
            }
        }
    }

    fn enter_thread(&mut self, number: u64) {
        let known = self.decoding.with_table(|table| table.threads().len());
        if number < known as u64 {
            self.thread = ThreadContextId(number as u32);
        } else {
            self.violate("an actor that does not exist");
        }
    }

    /// Adds an ERROR, GAP or SKIPPED event to the cost of the open gap.
    fn add_loss(&mut self, event: &Event) {
        let Some(gap) = &mut self.gap else {
            return;
        };
        let mut cause = Cause::Error(event.values[0]);
        if cause == Cause::Error(error::NO_CODE)
            && let Some(missing) = self.lender.why_missing(SpaceId(event.space), event.address)
        {
            cause = missing;
        }
        let mut loss = Loss {
            address: event.address,
            ..Loss::default()
        };
        let losses = if gap.is_selected {
            &mut self.losses
        } else {
            &mut gap.losses
        };
        match event.kind {
            event::ERROR => loss.errors = 1,
            event::SKIPPED => loss.bytes = event.values[1],
            _ => {
                losses.repeated.insert(cause);
            }
        }
        losses.add(cause, loss);
    }
}

impl<'a, S: Sink> driver::Services<'a> for Services<'a, S> {
    fn resolve(&mut self, context: &Context) -> Scope {
        self.decoding.resolve(&self.stream, context)
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'a> {
        if !self.decoding.session().has_space(SpaceId(space)) {
            self.violate("an address space that does not exist");
            return Code {
                start: address,
                ..Code::default()
            };
        }
        self.lender.code(SpaceId(space), address)
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        let decoding = self.decoding;
        let result = if self.has_space(edge.space) && self.has_space(edge.target_space) {
            self.definitions += 1;
            let edge = self.sharer.share(edge);
            self.with_interner(|interner| {
                interner.edge(&edge, decoding.selection(), decoding.session())
            })
        } else {
            Err("an edge in an address space that does not exist")
        };
        self.step_or_violation(result)
    }

    fn shared_region(&mut self, space: u32, address: u64) -> SharedRegion {
        if !self.has_space(space) {
            self.violate("an address space that does not exist");
            return SharedRegion::unshared(space);
        }
        self.sharer.region_to_walk(space, address)
    }

    fn path(&mut self, edges: &[u32]) -> u32 {
        let result = self.with_interner(|interner| interner.path(edges));
        self.step_or_violation(result)
    }

    fn tokens(&mut self, tokens: &[u32]) {
        for batch in tokens.chunks(MAX_BATCH_TOKENS) {
            self.take_batch(batch);
        }
    }

    fn samples(&mut self, samples: &[Sample]) {
        for batch in samples.chunks(MAX_BATCH_SAMPLES) {
            if let Err(what) = self
                .sample_checker
                .take(self.decoding, batch, &mut self.time)
            {
                self.violate(what);
            }
            if self.violation.is_some() {
                return;
            }
            self.prepare_to_send();
            self.unseen_since = None;
            if self.gap.is_some() {
                self.close_gap(self.sample_checker.batch[0].time);
            }
            self.sink.samples(self.thread, &self.sample_checker.batch);
        }
    }

    fn event(&mut self, event: &Event) {
        if !self.has_space(event.space) || SpaceId(event.space).is_shared() {
            self.violate("an event in an address space that does not exist");
        }
        if self.violation.is_some() {
            return;
        }
        match event.kind {
            event::TIME => self.time = event.values[0],
            event::ENTER => self.enter_thread(event.values[0]),
            event::SKIPPED => {
                let is_in_gap = |gap: &OpenGap| gap.event.kind == event::GAP;
                if !self.gap.as_ref().is_some_and(is_in_gap) {
                    self.open_gap(event, self.time);
                }
                self.add_loss(event);
            }
            event::RESTART => self.restart(event),
            event::NOTE => {
                if self.losses.notes.len() < MAX_NOTES {
                    self.losses.notes.insert(event.data.to_text().into());
                }
            }
            event::ERROR | event::GAP => {
                let code = event.values[0];
                if !(error::NO_CODE..=error::LOST_DATA).contains(&code) {
                    self.losses.note_error_message(code, &event.data.to_text());
                }
                self.open_gap(event, self.time);
                self.add_loss(event);
                self.send_event(event);
            }
            _ => self.send_event(event),
        }
    }
}
