//! The host's side of a `decode` call: answers the plugin, and checks everything that it reports.

use crate::edge_table::lock;
use crate::interner::Interner;
use crate::plan::Planned;
use crate::scan_tokens::scan_tokens;
use crate::{At, Cause, Decoding, Loss, Losses, ThreadContext, ThreadContextId};
use ptframe_sdk::abi::token;
use ptframe_sdk::driver::{self, Worker};
use ptframe_sdk::{
    Code, Context, Edge, Event, NO_LEVEL, NONE, Scope, Slice, Stream, Text, error, event,
};
use ptframe_session::{Query, SpaceId};

/// Longer batches are cut, because the merge takes a batch as its unit.
const LARGEST_BATCH: usize = 1024;
/// No shorter than the copy that the session lends where two regions meet, which must not be lent again.
const NEAR_END: usize = 64;
/// Keeps a plugin that says something new for each packet from filling the terminal.
const MOST_NOTES: usize = 20;

/// Tokens that start and end with something other than a move in time.
pub(crate) struct Batch<'a> {
    pub at: At,
    pub end_time: u64,
    pub tokens: &'a [u32],
    /// One more than its highest step.
    pub step_limit: u32,
}

/// Takes what a plugin reports, after it has been checked.
pub(crate) trait Sink {
    fn batch(&mut self, batch: &Batch);
    fn event(&mut self, at: At, event: &Event);

    /// Where steps are numbered, if not for all workers together.
    fn own_interner(&mut self) -> Option<&mut Interner> {
        None
    }
}

/// Decodes one segment into `sink`. If the plugin fails, the rest of the segment becomes an error event.
pub(crate) fn decode(
    decoding: &Decoding,
    worker: &mut Worker,
    planned: &Planned,
    sink: &mut impl Sink,
) {
    let segment = &planned.segment;
    let bytes = segment.end - segment.start;
    let mut services = Services {
        decoding,
        stream: decoding.streams()[segment.stream as usize],
        sink,
        at: At {
            stream: segment.stream,
            actor: ThreadContextId(NONE),
            time: 0,
            since: 0,
        },
        restart: planned.after_gap,
        known_steps: 0,
        last_code: (NONE, Code::default()),
        losses: Losses {
            trace_bytes: bytes,
            ..Losses::default()
        },
        violation: None,
    };
    let failure = worker
        .decode(segment, &mut services)
        .err()
        .map(|failure| failure.to_string());
    let violation = services
        .violation
        .take()
        .map(|what| format!("the plugin reported {what}"));
    if let Some(message) = violation.or(failure) {
        let report = Event {
            data: Text::of(&message),
            ..Event::new(event::ERROR, [error::INTERNAL, segment.start, 0])
        };
        services.prepare();
        services.sink.event(services.at, &report);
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
    (decoding.settings().progress)(bytes, decoding.planned_bytes);
}

struct Services<'a, S> {
    decoding: &'a Decoding<'a>,
    stream: Stream,
    sink: &'a mut S,
    at: At,
    /// A RESTART event is due, because trace before this segment was left out.
    restart: bool,
    known_steps: u32,
    /// The space and the region of the last code lent, which is mostly the next one too.
    last_code: (u32, Code<'a>),
    losses: Losses,
    /// The first breach of the contract. Nothing after it is used.
    violation: Option<&'static str>,
}

impl<S: Sink> Services<'_, S> {
    /// Makes sure that what comes next has an actor, even from a plugin that entered none.
    fn prepare(&mut self) {
        if self.at.actor.0 == NONE {
            let context = Context {
                time: self.at.time,
                ..Context::default()
            };
            self.at.actor = ThreadContextId(driver::Services::resolve(self, &context).actor);
        }
        if std::mem::take(&mut self.restart) {
            self.sink
                .event(self.at, &Event::new(event::RESTART, [0; 3]));
        }
    }

    fn violate(&mut self, what: &'static str) {
        self.violation.get_or_insert(what);
    }

    #[inline]
    fn with_steps<T>(&mut self, work: impl FnOnce(&mut Interner) -> T) -> T {
        match self.sink.own_interner() {
            Some(interner) => work(interner),
            None => work(&mut lock(&self.decoding.interner)),
        }
    }

    fn numbered(&mut self, result: Result<u32, &'static str>) -> u32 {
        result.unwrap_or_else(|what| {
            self.violate(what);
            0
        })
    }

    fn has_space(&self, space: u32) -> bool {
        (space as usize) < self.decoding.session().space_count()
    }

    fn take_batch(&mut self, tokens: &[u32]) {
        let is_time = |word: &&u32| **word & token::KIND == token::TIME;
        let (leading, rest) = tokens.split_at(tokens.iter().take_while(is_time).count());
        let (tokens, trailing) =
            rest.split_at(rest.len() - rest.iter().rev().take_while(is_time).count());
        self.at.time = self.at.time.saturating_add(scan_tokens(leading).0);
        let (ticks, step_limit) = scan_tokens(tokens);
        if step_limit > self.known_steps {
            self.known_steps = self.with_steps(|interner| interner.edge_table.steps().len() as u32);
            if step_limit > self.known_steps {
                self.violate("a step that it had not defined");
            }
        }
        let end_time = self.at.time.saturating_add(ticks);
        if !tokens.is_empty() && self.violation.is_none() {
            self.prepare();
            self.sink.batch(&Batch {
                at: self.at,
                end_time,
                tokens,
                step_limit,
            });
        }
        self.at.time = end_time.saturating_add(scan_tokens(trailing).0);
    }

    fn add_loss(&mut self, event: &Event, bytes: u64, errors: u64) {
        let timing = self.decoding.timing();
        if timing.matches_records
            && !self
                .decoding
                .settings()
                .filter
                .shows_time(timing.nanoseconds(self.at.time))
        {
            return;
        }
        let kind = event.values[0];
        let missing = || {
            self.decoding
                .session()
                .code(SpaceId(event.space), event.address)
                .err()
        };
        let cause = (kind == error::NO_CODE)
            .then(missing)
            .flatten()
            .map_or(Cause::Error(kind), Cause::from);
        self.losses.add(
            cause,
            Loss {
                bytes,
                errors,
                address: event.address,
            },
        );
    }
}

impl<'a> Decoding<'a> {
    /// Who runs in a context of a stream, as a plugin is told.
    pub fn resolve(&self, stream: &Stream, context: &Context) -> Scope {
        let (session, timing) = (self.session(), self.timing());
        let cpu = if context.cpu < 0 {
            stream.cpu
        } else {
            context.cpu
        };
        let nanoseconds = timing.nanoseconds(context.time);
        let position = if timing.matches_records {
            0
        } else {
            self.untimed_position(stream, context.buffer)
        };
        let moment = match timing.matches_records {
            true => session.position_at(nanoseconds),
            false => session.position_after(position as usize),
        };
        let incoming = || {
            session
                .switch_near(u32::try_from(cpu).ok()?, nanoseconds)
                .map(|(_, tid)| tid)
        };
        let follows_switches = stream.cpu >= 0 && session.has_switches();
        let given = |value: u8| (value != NO_LEVEL).then_some(value);
        let placement = session.resolve(&Query {
            position: moment,
            cpu: u32::try_from(cpu).ok(),
            tid: (context.flags & Context::AT_SWITCH != 0)
                .then(incoming)
                .flatten()
                .or((context.tid != -1).then_some(context.tid))
                .or(self
                    .input
                    .sample_of(context.buffer)
                    .filter(|_| !follows_switches)
                    .map(|(_, tid)| tid))
                .or((!follows_switches).then_some(stream.tid)),
            level: given(context.level),
            outer_level: given(context.outer_level),
            security: given(context.security),
            guest: context.flags & Context::GUEST != 0,
            host_level: given(context.host_level),
        });
        let until = placement
            .until
            .filter(|_| timing.matches_records)
            .map(|moment| session.time_of(moment));
        let guest = placement.machine_pid.zip(placement.vcpu);
        let thread = placement.thread;
        let source = if context.source == NONE {
            stream.id
        } else {
            context.source
        };
        let actor = ThreadContext {
            source,
            guest,
            position,
            ..ThreadContext::new(thread.pid, thread.tid, thread.comm, cpu)
        };
        Scope {
            until: until.map_or(u64::MAX, |time| {
                timing.first_tick(time).max(context.time.saturating_add(1))
            }),
            split: placement.split,
            low_space: placement.low.0,
            high_space: placement.high.0,
            actor: lock(&self.interner).actor(actor).0,
            tid: if guest.is_some() {
                context.tid
            } else {
                thread.tid
            },
        }
    }

    /// The code that a plugin is lent, or `None` if there is no such address space.
    pub fn code(&self, space: u32, address: u64) -> Option<Code<'a>> {
        let session = self.session();
        if space as usize >= session.space_count() {
            return None;
        }
        let (start, bytes, bitness) = match session.code(SpaceId(space), address) {
            Ok(code) => (code.start, code.bytes, code.bitness.unwrap_or(0).into()),
            Err(_) => (address, &[][..], 0),
        };
        let location = session.locate(SpaceId(space), address);
        let file = if location.image.is_some() {
            location.dso
        } else {
            ""
        };
        let file_offset = location.offset.wrapping_sub(address.wrapping_sub(start));
        Some(Code {
            start,
            bytes: Slice::new(bytes),
            file: Text::of(file),
            file_offset,
            bitness,
            reserved: 0,
        })
    }
}

impl<'a, S: Sink> driver::Services<'a> for Services<'a, S> {
    fn resolve(&mut self, context: &Context) -> Scope {
        self.decoding.resolve(&self.stream, context)
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'a> {
        // Near a region's end, an instruction may reach into the next.
        if self.last_code.0 != space || self.last_code.1.from(address).len() <= NEAR_END {
            let code = self.decoding.code(space, address).unwrap_or_else(|| {
                self.violate("an address space that does not exist");
                Code {
                    start: address,
                    ..Code::default()
                }
            });
            self.last_code = (space, code);
        }
        self.last_code.1
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        let result = match self.has_space(edge.space) && self.has_space(edge.target_space) {
            true => self.with_steps(|interner| interner.edge(edge)),
            false => Err("an edge in an address space that does not exist"),
        };
        self.numbered(result)
    }

    fn path(&mut self, edges: &[u32]) -> u32 {
        let result = self.with_steps(|interner| interner.path(edges));
        self.numbered(result)
    }

    fn tokens(&mut self, tokens: &[u32]) {
        for batch in tokens.chunks(LARGEST_BATCH) {
            self.take_batch(batch);
        }
    }

    fn event(&mut self, event: &Event) {
        if !self.has_space(event.space) {
            self.violate("an event in an address space that does not exist");
        }
        if self.violation.is_some() {
            return;
        }
        match event.kind {
            event::TIME => self.at.time = event.values[0],
            event::ENTER
                if event.values[0]
                    < lock(&self.decoding.interner).edge_table.actors().len() as u64 =>
            {
                self.at.actor = ThreadContextId(event.values[0] as u32);
            }
            event::ENTER => self.violate("an actor that does not exist"),
            event::SKIPPED => self.add_loss(event, event.values[1], 0),
            event::NOTE if self.losses.notes.len() < MOST_NOTES => {
                self.losses.notes.insert(event.data.to_text().into());
            }
            event::NOTE => {}
            kind => {
                if kind == event::ERROR {
                    self.add_loss(event, 0, 1);
                }
                self.prepare();
                self.sink.event(self.at, event);
            }
        }
    }
}
