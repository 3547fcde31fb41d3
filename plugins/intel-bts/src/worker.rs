//! Reports a segment's records. Each is rebuilt once, and after that costs one look-up.

use crate::rebuild::{Missing, Rebuilder};
use crate::record::{self, Record, SIZE};
use crate::settings::Settings;
use crate::trace::{Trace, is_cut_record};
use ptframe_sdk::{
    BlockCache, Context, Event, Host, Input, MAX_PATH_EDGES, Scope, Segment, branch, error, event,
};
use rustc_hash::FxHashMap;

/// Far above the distinct records of real programs, and about 100 MiB.
const MEMO_LIMIT: usize = 1_500_000;

/// A record, and the target of the one before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    start: u64,
    source: u64,
    target: u64,
    /// `PREDICTED`, `MISPREDICTED` or 0.
    prediction: u32,
}

/// What to report for a key.
enum Outcome {
    Step(u32),
    Unusual(Box<Unusual>),
}

/// A record with missing code, or with more edges than one path holds.
struct Unusual {
    steps: Vec<u32>,
    missing: Option<Missing>,
}

type Memo = FxHashMap<Key, Outcome>;

#[derive(Default)]
pub struct Worker {
    blocks: BlockCache,
    /// By the scope's two address spaces and the address between them.
    memos: FxHashMap<(u32, u32, u64), Memo>,
    /// The entries of all memos.
    learned: usize,
}

impl Worker {
    pub(crate) fn decode(
        &mut self,
        trace: &Trace,
        settings: &Settings,
        input: &Input,
        part: &Segment,
        host: &mut Host,
    ) {
        if self.blocks.trim() || self.learned > MEMO_LIMIT {
            self.memos.clear();
            self.learned = 0;
        }
        let mut start = trace.target_before(input, part.start);
        let pieces = &trace.queue.pieces[trace.queue.piece_at(part.start)..];
        for piece in pieces.iter().take_while(|piece| piece.offset < part.end) {
            let time = input.buffers[piece.buffer].reference;
            let scope = host.resolve(&Context {
                time,
                buffer: piece.buffer as u32,
                ..Context::default()
            });
            host.enter(&scope);
            if !piece.continues && piece.offset > 0 && piece.offset >= part.start {
                host.event(&Event::new(event::RESTART, [0; 3]));
                start = 0;
            }
            let (from, to) = (part.start.max(piece.offset), part.end.min(piece.end()));
            let bytes =
                &piece.bytes(input)[(from - piece.offset) as usize..(to - piece.offset) as usize];
            start = self.report_records(bytes, from, start, settings, &scope, host);

            let rest = bytes.as_chunks::<SIZE>().1;
            if is_cut_record(rest) {
                host.skipped(
                    error::BAD_PACKET,
                    scope.space(start),
                    start,
                    rest.len() as u64,
                );
            }
        }
    }

    /// Reports the records at `offset` in the stream, which run on from `start`, and returns the last one's target.
    fn report_records(
        &mut self,
        bytes: &[u8],
        offset: u64,
        mut start: u64,
        settings: &Settings,
        scope: &Scope,
        host: &mut Host,
    ) -> u64 {
        let memo = self
            .memos
            .entry((scope.low_space, scope.high_space, scope.split))
            .or_default();
        let predictions = if settings.marks_predictions {
            [branch::MISPREDICTED, branch::PREDICTED]
        } else {
            [0; 2]
        };
        for (index, record) in record::whole(bytes).iter().map(Record::parse).enumerate() {
            if record.is_padding() {
                continue;
            }
            let prediction = predictions[usize::from(record.predicted)];
            let key = Key {
                start,
                source: record.source,
                target: record.target,
                prediction,
            };
            let outcome = match memo.get(&key) {
                Some(outcome) => outcome,
                None => {
                    self.learned += 1;
                    learn(
                        memo,
                        key,
                        Rebuilder {
                            blocks: &mut self.blocks,
                            host,
                            scope,
                        },
                    )
                }
            };
            match outcome {
                Outcome::Step(step) => host.step(*step),
                Outcome::Unusual(unusual) => {
                    unusual.report(record.source, offset + (index * SIZE) as u64, scope, host)
                }
            }
            start = record.target;
        }
        start
    }
}

#[cold]
fn learn<'m>(memo: &'m mut Memo, key: Key, mut rebuilder: Rebuilder) -> &'m Outcome {
    let mut rebuilt = rebuilder.rebuild(key.start, key.source, key.target);
    if let Some(last) = rebuilt.edges.last_mut()
        && last.flags & (branch::TRACE_BEGIN | branch::TRACE_END | branch::ASYNC) == 0
    {
        last.flags |= key.prediction;
    }
    let host = rebuilder.host;
    let edges: Vec<u32> = rebuilt
        .edges
        .iter()
        .map(|edge| host.define_edge(edge))
        .collect();
    let step_for = |edges: &[u32]| {
        if let [only] = edges {
            *only
        } else {
            host.define_path(edges)
        }
    };
    let steps: Vec<u32> = edges.chunks(MAX_PATH_EDGES).map(step_for).collect();
    memo.entry(key)
        .or_insert(match (steps.as_slice(), rebuilt.missing) {
            (&[step], None) => Outcome::Step(step),
            (_, missing) => Outcome::Unusual(Box::new(Unusual { steps, missing })),
        })
}

impl Unusual {
    fn report(&self, source: u64, offset: u64, scope: &Scope, host: &mut Host) {
        match self.missing {
            Some(Missing::Source) => {
                let space = scope.space(source);
                host.error(error::NO_CODE, space, source, offset);
                host.skipped(error::NO_CODE, space, source, SIZE as u64);
            }
            // perf reads only the branch, so its text has no error here.
            Some(Missing::Run(address)) => {
                host.skipped(error::NO_CODE, scope.space(address), address, SIZE as u64)
            }
            None => {}
        }
        self.steps.iter().for_each(|&step| host.step(step));
    }
}
