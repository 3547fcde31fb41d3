//! Branches, instructions and events, one by one.

use crate::error::{Error, ErrorKind, OfKind, Result};
use crate::losses::Losses;
use crate::thread::Thread;
use crate::trace::Trace;
use crate::view::{Interruption, View};
use ptframe_engine::ThreadContext;
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{Address, Details, EventList, SampleSink, Synthesizer};
use ptframe_sdk::NO_LEVEL;
use ptframe_session::{Session, SpaceId};
use std::fmt;
use std::ops::ControlFlow;
use std::str::FromStr;

/// Which samples to make from the trace. It parses from the letters of perf's `--itrace`.
///
/// | Letters | Samples |
/// |---|---|
/// | `b` | every taken branch |
/// | `c`, `r` | only calls, only returns |
/// | `i1i`, `i10us` | every instruction; one each 10 µs |
/// | `g`, `l` | with call chains, with last branches |
/// | `w`, `p` | PTWRITE payloads, power events |
/// | `f`, `m`, `t`, `a`, `M` | a plugin's own, such as SPE's: see [`Counts::sample_kinds`](crate::Counts) |
/// | `e` | a [`SampleKind::Gap`] for each error |
///
/// The recording's own samples always come among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Itrace(pub(crate) ptframe_samples::Itrace);

impl FromStr for Itrace {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Itrace> {
        let itrace: ptframe_samples::Itrace = letters.parse().of_kind(ErrorKind::Options)?;
        if itrace.log.is_some() {
            return Err(Error::new(
                ErrorKind::Options,
                "the decoder's log, `d`, is only for `ptframe decode`",
            ));
        }
        Ok(Itrace(itrace))
    }
}

/// What a [`Sample`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SampleKind {
    /// A taken branch, from `ip` to `addr`.
    Branch,
    /// The instruction at which a period of instructions, time or cycles has ended.
    Instruction,
    /// Anything else in the trace, such as a PTWRITE, a PEBS sample or one of a plugin's own.
    /// [`Sample::event`] says what.
    Event,
    /// A sample that the kernel took while it recorded.
    Recorded,
    /// Trace is missing here. [`Sample::event`] says why.
    Gap,
}

/// One line of `ptframe decode`. It is only lent to the callback, so copy what you keep.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    kind: SampleKind,
    event: &'a str,
    sample: &'a ptframe_samples::Sample<'a>,
    session: &'a Session,
}

impl<'a> Sample<'a> {
    /// What it stands for.
    pub fn kind(&self) -> SampleKind {
        self.kind
    }

    /// The event's name, such as `branches:u` or `ptwrite`. For a gap, it is the error's message.
    pub fn event(&self) -> &'a str {
        self.event
    }

    /// Who ran it. A gap's thread has no name.
    pub fn thread(&self) -> Thread<'a> {
        Thread::of(self.sample.thread)
    }

    /// In nanoseconds on the recording's clock, if the trace has times.
    pub fn time(&self) -> Option<u64> {
        (self.sample.time != 0).then_some(self.sample.time)
    }

    /// How many of its event it stands for, such as the instructions since the sample before.
    pub fn period(&self) -> u64 {
        self.sample.period
    }

    /// The instruction. Where tracing starts, its address is 0. A gap has only an address.
    pub fn ip(&self) -> Location<'a> {
        self.locate(self.sample.ip)
    }

    /// A branch's target, or the data that was accessed. Its address is 0 if there is none.
    pub fn addr(&self) -> Location<'a> {
        self.locate(self.sample.addr)
    }

    /// The kind of branch, as bits from [`branch`](crate::branch).
    pub fn flags(&self) -> u32 {
        self.sample.flags
    }

    /// The privilege level of `ip`: see [`Trace::levels`].
    pub fn level(&self) -> Option<u8> {
        (self.sample.level != NO_LEVEL).then_some(self.sample.level)
    }

    /// The value that the program wrote, for a PTWRITE.
    pub fn payload(&self) -> Option<u64> {
        match self.sample.details? {
            Details::Payload { value, .. } => Some(*value),
            _ => None,
        }
    }

    /// The cost of the sampled operation, such as its latency in cycles, or 0.
    pub fn weight(&self) -> u64 {
        self.sample.extras.map_or(0, |extras| extras.weight)
    }

    /// Where its data came from, as perf's `data_src`, or 0.
    pub fn data_source(&self) -> u64 {
        self.sample.extras.map_or(0, |extras| extras.data_source)
    }

    /// The physical address of its data, or 0.
    pub fn physical_address(&self) -> u64 {
        self.sample
            .extras
            .map_or(0, |extras| extras.physical_address)
    }

    /// The names and the numbers that a plugin gives to a sample of its own.
    pub fn values(&self) -> impl Iterator<Item = (&'a str, u64)> + use<'a> {
        let values = match self.sample.details {
            Some(Details::Values(values)) => &values[..],
            _ => &[],
        };
        values.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// The instruction, and then the return addresses outwards. It is empty unless the chain was
    /// recorded, or asked for with `g` or `G`.
    pub fn call_chain(&self) -> impl Iterator<Item = Location<'a>> + use<'a> {
        let sample = *self;
        let chain = self.sample.chain.unwrap_or_default();
        chain.iter().map(move |&address| sample.locate(address))
    }

    /// The source and the target of the last branches, the newest first. It is empty unless they
    /// were recorded, or asked for with `l` or `L`.
    pub fn last_branches(&self) -> impl Iterator<Item = (Location<'a>, Location<'a>)> + use<'a> {
        let sample = *self;
        let branches = self.sample.branches.unwrap_or_default();
        branches
            .iter()
            .map(move |branch| (sample.locate(branch.from), sample.locate(branch.to)))
    }

    fn locate(&self, address: Address) -> Location<'a> {
        Location {
            address,
            session: self.session,
        }
    }
}

impl fmt::Debug for Sample<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Sample")
            .field("kind", &self.kind)
            .field("event", &self.event)
            .field("thread", &self.thread())
            .field("time", &self.time())
            .field("ip", &self.ip())
            .field("addr", &self.addr())
            .finish_non_exhaustive()
    }
}

/// An address in the traced program. All that is known about it is looked up when it is asked for.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    address: Address,
    session: &'a Session,
}

impl<'a> Location<'a> {
    /// The address as the program saw it.
    pub fn address(&self) -> u64 {
        self.address.value
    }

    /// The binary that was mapped there.
    pub fn binary(&self) -> Option<&'a str> {
        let location = self.resolve();
        location.image.is_some().then_some(location.dso)
    }

    /// The position in that binary's file, which is the same wherever the binary was loaded.
    pub fn file_offset(&self) -> Option<u64> {
        let location = self.resolve();
        location.image.is_some().then(|| location.file_offset())
    }

    /// The name of the function.
    pub fn symbol(&self) -> Option<&'a str> {
        Some(self.session.symbol(&self.resolve())?.name)
    }

    /// The distance from the start of that function.
    pub fn symbol_offset(&self) -> Option<u64> {
        Some(self.session.symbol(&self.resolve())?.offset)
    }

    fn resolve(&self) -> ptframe_session::Location<'a> {
        self.session.locate(self.address.space, self.address.value)
    }
}

impl fmt::Debug for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{:#x} {}",
            self.address(),
            self.symbol().unwrap_or("[unknown]")
        )
    }
}

impl Trace {
    /// Calls `visit` with each sample, in order of time, until that breaks.
    ///
    /// The calls come one at a time, but from any of the threads that decode. After a break, the
    /// losses are those of what had been decoded, which may reach past the last sample.
    pub fn samples(
        &self,
        itrace: &Itrace,
        visit: impl FnMut(&Sample) -> ControlFlow<()> + Send,
    ) -> Result<Losses> {
        self.whole().samples(itrace, visit)
    }
}

impl View<'_> {
    /// See [`Trace::samples`].
    pub fn samples(
        &self,
        itrace: &Itrace,
        mut visit: impl FnMut(&Sample) -> ControlFlow<()> + Send,
    ) -> Result<Losses> {
        let Itrace(itrace) = itrace;
        let ((), losses) = self.decode(itrace.wants(), |decoding| {
            let events = EventList::new(decoding, itrace);
            let mut sink = Sink {
                session: decoding.session(),
                events: &events,
                visit: &mut visit,
            };
            Interruption::allow_break(Synthesizer::new(decoding, itrace, &events).run(&mut sink))
        })?;
        Ok(losses)
    }
}

struct Sink<'a> {
    session: &'a Session,
    events: &'a EventList,
    /// A `dyn`, so that the walk is compiled here and not again in each caller.
    visit: &'a mut (dyn FnMut(&Sample) -> ControlFlow<()> + Send),
}

impl Sink<'_> {
    fn kind_of(&self, sample: &ptframe_samples::Sample) -> SampleKind {
        let event = Some(sample.event);
        if sample.extras.is_some_and(|extras| extras.record.is_some()) {
            SampleKind::Recorded
        } else if event == self.events.branches {
            SampleKind::Branch
        } else if event == self.events.instructions || event == self.events.cycles {
            SampleKind::Instruction
        } else {
            SampleKind::Event
        }
    }
}

impl SampleSink for Sink<'_> {
    type Stop = Interruption;

    fn sample(
        &mut self,
        sample: &ptframe_samples::Sample,
    ) -> std::result::Result<(), Interruption> {
        let kind = self.kind_of(sample);
        let event = &self.events.attrs[sample.event].name;
        Interruption::of((self.visit)(&Sample {
            kind,
            event,
            sample,
            session: self.session,
        }))
    }

    fn error(&mut self, error: &AuxtraceError) -> std::result::Result<(), Interruption> {
        let mut thread = ThreadContext::new(error.pid, error.tid, "".into(), error.cpu);
        if error.machine_pid > 0 {
            thread.guest = Some((error.machine_pid, error.vcpu as u32));
        }
        let sample = &ptframe_samples::Sample {
            ip: Address {
                value: error.ip,
                space: SpaceId::EMPTY,
            },
            ..ptframe_samples::Sample::new(0, &thread, error.time)
        };
        let event = &String::from_utf8_lossy(error.message);
        Interruption::of((self.visit)(&Sample {
            kind: SampleKind::Gap,
            event,
            sample,
            session: self.session,
        }))
    }
}
