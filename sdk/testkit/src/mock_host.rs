//! A host with one thread and some code, which writes down what a decoder reports.

use ptframe_sdk::abi::token;
use ptframe_sdk::driver::{Failure, Instance, Services};
use ptframe_sdk::{Code, Context, Edge, Event, Scope, Segment, Slice, event};
use std::collections::HashMap;

/// One thing that a decoder reported. Paths are taken apart, and times are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    Edge {
        edge: Edge,
        time: u64,
        context: Context,
    },
    Cycles(u64),
    Clock(u64),
    Event {
        kind: u32,
        flags: u32,
        address: u64,
        values: [u64; 3],
        data: Vec<u8>,
        time: u64,
    },
}

/// Space 0 holds the host's code and space 1 a guest's, which is any code in x86 non-root operation, or at
/// exception level 1 under a host at level 2.
#[derive(Default)]
pub struct MockHost<'a> {
    regions: Vec<(u32, u64, &'a [u8])>,
    steps: Vec<Vec<Edge>>,
    edge_steps: HashMap<Edge, u32>,
    contexts: Vec<Context>,
    context: Context,
    time: u64,
    reports: Vec<Report>,
}

impl<'a> MockHost<'a> {
    pub fn with_code(mut self, address: u64, bytes: &'a [u8]) -> Self {
        self.regions.push((0, address, bytes));
        self
    }

    pub fn with_guest_code(mut self, address: u64, bytes: &'a [u8]) -> Self {
        self.regions.push((1, address, bytes));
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
        for (stream, length) in (0..).zip(instance.streams().iter().map(|stream| stream.length)) {
            let next = |after: &u64| {
                instance
                    .next_sync(stream, after + 1)
                    .map(|point| point.offset)
            };
            let mut cuts: Vec<u64> = std::iter::successors(next(&0), next)
                .filter(|&offset| split(offset))
                .collect();
            cuts.push(length);
            let mut start = 0;
            for end in cuts {
                (self.context, self.time) = (Context::default(), 0);
                worker.decode(
                    &Segment {
                        start,
                        end,
                        stream,
                        reserved: 0,
                    },
                    self,
                )?;
                start = end;
            }
        }
        Ok(std::mem::take(&mut self.reports))
    }
}

/// The source and target of each taken branch.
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
        let actor = self
            .contexts
            .iter()
            .position(|seen| *seen == timeless)
            .unwrap_or_else(|| {
                self.contexts.push(timeless);
                self.contexts.len() - 1
            });
        let space = u32::from(
            context.flags & Context::GUEST != 0 || (context.level, context.host_level) == (1, 2),
        );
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
        let regions = self.regions.iter().filter(|region| region.0 == space);
        regions
            .map(|&(_, start, bytes)| Code {
                start,
                bytes: Slice::new(bytes),
                bitness: 64,
                ..Code::default()
            })
            .find(|code| !code.from(address).is_empty())
            .unwrap_or(Code {
                start: address,
                ..Code::default()
            })
    }

    fn edge(&mut self, edge: &Edge) -> u32 {
        *self.edge_steps.entry(*edge).or_insert_with(|| {
            self.steps.push(vec![*edge]);
            self.steps.len() as u32 - 1
        })
    }

    fn path(&mut self, edges: &[u32]) -> u32 {
        self.steps.push(
            edges
                .iter()
                .map(|&step| self.steps[step as usize][0])
                .collect(),
        );
        self.steps.len() as u32 - 1
    }

    fn tokens(&mut self, tokens: &[u32]) {
        for &word in tokens {
            let number = u64::from(word & token::NUMBER);
            match word & token::KIND {
                token::TIME => self.time = self.time.wrapping_add(number),
                token::CYCLES => self.reports.push(Report::Cycles(number)),
                token::CLOCK => self
                    .reports
                    .push(Report::Clock(self.time.wrapping_add(number))),
                _ => {
                    let report = |&edge| Report::Edge {
                        edge,
                        time: self.time,
                        context: self.context,
                    };
                    self.reports
                        .extend(self.steps[word as usize].iter().map(report));
                }
            }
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
