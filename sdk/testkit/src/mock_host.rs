//! A host with one thread and some code, which keeps a list of what a decoder reports.

use ptframe_sdk::abi::token;
use ptframe_sdk::driver::{Failure, Instance, KNOWN_EXTENSIONS, Services};
use ptframe_sdk::{Code, Context, Edge, Event, Property, Sample, Scope, Segment, Slice, event};
use std::collections::HashMap;

/// The address space of the machine's own code.
const HOST_SPACE: u32 = 0;
/// The address space of a guest's code.
pub(crate) const GUEST_SPACE: u32 = 1;

/// One thing that a decoder reported. A path appears as its edges, and times are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// An edge ran.
    Edge {
        /// The edge, as the decoder defined it.
        edge: Edge,
        /// The time at which it ended, in ticks, or 0 if the segment has set no time.
        time: u64,
        /// The context of the last actor that the decoder entered, without its time and buffer.
        context: Context,
    },
    /// This many more cycles have passed by the end of the next edge.
    Cycles(u64),
    /// A timing packet set the hardware's clock to this time, in ticks.
    Clock(u64),
    /// An event of any kind but `ENTER`, `TIME` and `CLOCK`, whose effects show in other reports.
    Event {
        /// One of the constants in [`event`].
        kind: u32,
        /// The [`branch`](ptframe_sdk::branch) flags to print with the event.
        flags: u32,
        /// The address of the instruction that the event is about, or 0.
        address: u64,
        /// Three words whose meaning depends on `kind`.
        values: [u64; 3],
        /// A copy of the event's bytes.
        data: Vec<u8>,
        /// The current time, in ticks, or 0 if the segment has set no time.
        time: u64,
    },
}

/// A host for a decoder's unit tests. It lends the code that the test gives it, and returns what
/// the decoder reports.
///
/// Address space 0 holds the machine's own code, and space 1 holds a guest's. A context is a
/// guest's if it has [`Context::GUEST`], or if it is at exception level 1 with a `host_level` of 2.
#[derive(Default)]
pub struct MockHost<'a> {
    regions: Vec<Region<'a>>,
    /// The edges of each step.
    steps: Vec<Vec<Edge>>,
    edge_steps: HashMap<Edge, u32>,
    /// The context of each actor.
    contexts: Vec<Context>,
    /// The context of the current actor.
    context: Context,
    time: u64,
    reports: Vec<Report>,
    samples: Vec<(Sample, Context)>,
}

struct Region<'a> {
    space: u32,
    start: u64,
    bytes: &'a [u8],
}

impl<'a> MockHost<'a> {
    /// The properties for an input, which tell a plugin that this host knows all extensions.
    pub const PROPERTIES: &'static [Property<'static>] =
        &[Property::new("extensions", KNOWN_EXTENSIONS)];

    /// Returns the decoder's own samples since the last call, each with the context of its actor.
    pub fn take_samples(&mut self) -> Vec<(Sample, Context)> {
        std::mem::take(&mut self.samples)
    }

    /// Adds a region of 64-bit code that starts at `address`.
    pub fn with_code(self, address: u64, bytes: &'a [u8]) -> Self {
        self.with_region(HOST_SPACE, address, bytes)
    }

    /// Adds a region of a guest's 64-bit code that starts at `address`.
    pub fn with_guest_code(self, address: u64, bytes: &'a [u8]) -> Self {
        self.with_region(GUEST_SPACE, address, bytes)
    }

    fn with_region(mut self, space: u32, start: u64, bytes: &'a [u8]) -> Self {
        self.regions.push(Region {
            space,
            start,
            bytes,
        });
        self
    }

    /// Decodes every stream, each as one segment.
    pub fn decode(&mut self, instance: &Instance) -> Result<Vec<Report>, Failure> {
        self.decode_split(instance, |_| false)
    }

    /// Decodes every stream, split at each sync point whose offset `split` accepts.
    pub fn decode_split(
        &mut self,
        instance: &Instance,
        mut split: impl FnMut(u64) -> bool,
    ) -> Result<Vec<Report>, Failure> {
        let mut worker = instance.worker();
        for (stream, about) in (0..).zip(instance.streams()) {
            let mut ends = Vec::new();
            let mut from = 1;
            while let Some(point) = instance.next_sync(stream, from) {
                if split(point.offset) {
                    ends.push(point.offset);
                }
                from = point.offset + 1;
            }
            ends.push(about.length);

            let mut start = 0;
            for end in ends {
                self.context = Context::default();
                self.time = 0;
                let segment = Segment {
                    start,
                    end,
                    stream,
                    reserved: 0,
                };
                worker.decode(&segment, self)?;
                start = end;
            }
        }
        Ok(std::mem::take(&mut self.reports))
    }
}

/// Returns the source and the target of each taken branch.
pub fn taken_branches(reports: &[Report]) -> Vec<(u64, u64)> {
    let taken = |report: &Report| match report {
        Report::Edge { edge, .. } if edge.is_taken() => Some((edge.source(), edge.target)),
        _ => None,
    };
    reports.iter().filter_map(taken).collect()
}

impl<'a> Services<'a> for MockHost<'a> {
    fn resolve(&mut self, context: &Context) -> Scope {
        let timeless = Context {
            time: 0,
            buffer: ptframe_sdk::NONE,
            ..*context
        };
        let known = self.contexts.iter().position(|seen| *seen == timeless);
        let actor = known.unwrap_or_else(|| {
            self.contexts.push(timeless);
            self.contexts.len() - 1
        });
        let is_x86_guest = context.flags & Context::GUEST != 0;
        let is_arm_guest = context.level == 1 && context.host_level == 2;
        let space = if is_x86_guest || is_arm_guest {
            GUEST_SPACE
        } else {
            HOST_SPACE
        };
        Scope {
            until: u64::MAX,
            split: 1 << 63,
            low_space: space,
            high_space: space,
            actor: actor as u32,
            tid: context.tid,
        }
    }

    fn code(&mut self, space: u32, address: u64) -> Code<'a> {
        for region in &self.regions {
            let code = Code {
                start: region.start,
                bytes: Slice::new(region.bytes),
                bitness: 64,
                ..Code::default()
            };
            if region.space == space && !code.from(address).is_empty() {
                return code;
            }
        }
        Code {
            start: address,
            ..Code::default()
        }
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        *self.edge_steps.entry(*edge).or_insert_with(|| {
            self.steps.push(vec![*edge]);
            self.steps.len() as u32 - 1
        })
    }

    fn path(&mut self, edges: &[u32]) -> u32 {
        let edges = edges.iter().map(|&step| self.steps[step as usize][0]);
        self.steps.push(edges.collect());
        self.steps.len() as u32 - 1
    }

    fn tokens(&mut self, tokens: &[u32]) {
        for &word in tokens {
            let number = u64::from(word & token::NUMBER);
            match word & token::KIND {
                token::TIME => self.time = self.time.wrapping_add(number),
                token::CYCLES => self.reports.push(Report::Cycles(number)),
                token::CLOCK => {
                    let ticks = self.time.wrapping_add(number);
                    self.reports.push(Report::Clock(ticks));
                }
                _ => {
                    for &edge in &self.steps[word as usize] {
                        self.reports.push(Report::Edge {
                            edge,
                            time: self.time,
                            context: self.context,
                        });
                    }
                }
            }
        }
    }

    fn samples(&mut self, samples: &[Sample]) {
        for sample in samples {
            if sample.time != 0 {
                self.time = sample.time;
            }
            self.samples.push((
                Sample {
                    time: self.time,
                    ..*sample
                },
                self.context,
            ));
        }
    }

    fn event(&mut self, event: &Event) {
        let Event {
            kind,
            flags,
            address,
            values,
            data,
            ..
        } = *event;
        match kind {
            event::ENTER => self.context = self.contexts[values[0] as usize],
            event::TIME => self.time = values[0],
            event::CLOCK => self.reports.push(Report::Clock(values[0])),
            _ => self.reports.push(Report::Event {
                kind,
                flags,
                address,
                values,
                data: data.to_vec(),
                time: self.time,
            }),
        }
    }
}
