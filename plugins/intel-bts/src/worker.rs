//! Reports the records of a segment. Each is rebuilt once, and after that costs one look-up.

use crate::rebuild::{MissingCode, Rebuilder};
use crate::record::{self, Record, SIZE};
use crate::settings::Settings;
use crate::trace::Trace;
use ptframe_sdk::{
    BlockCache, Context, Event, Host, Input, MAX_PATH_EDGES, Scope, Segment, branch, error, event,
};
use rustc_hash::FxHashMap;

/// This is far above the distinct records of real programs, and takes about 100 MiB.
const MAX_CACHED_RECORDS: usize = 1_500_000;

/// Everything that decides the edges of a record, within one set of address spaces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RecordKey {
    /// The target of the record before, or 0 if there is none.
    start: u64,
    source: u64,
    target: u64,
    /// This is `PREDICTED`, `MISPREDICTED` or 0.
    prediction: u32,
}

/// What to report for a record.
enum CachedRecord {
    Step(u32),
    Unusual(Box<UnusualRecord>),
}

/// A record with missing code, or with more edges than one path holds.
struct UnusualRecord {
    steps: Vec<u32>,
    missing: Option<MissingCode>,
}

type RecordCache = FxHashMap<RecordKey, CachedRecord>;

/// The part of a [`Scope`] that decides which code is at an address.
#[derive(PartialEq, Eq, Hash)]
struct AddressSpaces {
    low_space: u32,
    high_space: u32,
    split: u64,
}

/// What one worker keeps from segment to segment.
#[derive(Default)]
pub struct Worker {
    blocks: BlockCache,
    caches: FxHashMap<AddressSpaces, RecordCache>,
    /// The number of entries in all of `caches`.
    cached_records: usize,
}

impl Worker {
    /// Reports the records of `segment` to `host`.
    pub(crate) fn decode(
        &mut self,
        trace: &Trace,
        settings: &Settings,
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) {
        if self.blocks.trim() || self.cached_records > MAX_CACHED_RECORDS {
            self.caches.clear();
            self.cached_records = 0;
        }
        let mut last_target = trace.target_before(input, segment.start);
        let pieces = &trace.queue.pieces[trace.queue.piece_at(segment.start)..];
        for piece in pieces.iter().take_while(|piece| piece.offset < segment.end) {
            let scope = host.resolve(&Context {
                time: input.buffers[piece.buffer].reference,
                buffer: piece.buffer as u32,
                ..Context::default()
            });
            host.enter(&scope);
            if !piece.continues && piece.offset >= segment.start {
                if trace.restarts_at(piece) {
                    host.event(&Event::new(event::RESTART, [0; 3]));
                }
                last_target = 0;
            }
            let from = segment.start.max(piece.offset);
            let to = segment.end.min(piece.end());
            let range = (from - piece.offset) as usize..(to - piece.offset) as usize;
            let bytes = &piece.bytes(input)[range];
            last_target = self.report_records(bytes, from, last_target, settings, &scope, host);

            if let Some(length) = record::truncated_length(bytes) {
                let space = scope.space(last_target);
                host.skipped(error::BAD_PACKET, space, last_target, length as u64);
            }
            if trace.is_loss_at(to) {
                host.event(&Event::new(event::GAP, [error::LOST_DATA, 0, 0]));
            }
        }
    }

    /// Reports the records in `bytes`, which lie at `offset` in the stream and follow a branch to
    /// `last_target`. Returns the target of the last of them.
    fn report_records(
        &mut self,
        bytes: &[u8],
        offset: u64,
        mut last_target: u64,
        settings: &Settings,
        scope: &Scope,
        host: &mut Host,
    ) -> u64 {
        let spaces = AddressSpaces {
            low_space: scope.low_space,
            high_space: scope.high_space,
            split: scope.split,
        };
        let cache = self.caches.entry(spaces).or_default();
        let prediction_flags = if settings.marks_predictions {
            [branch::MISPREDICTED, branch::PREDICTED]
        } else {
            [0; 2]
        };
        for (index, record) in record::whole(bytes).iter().map(Record::parse).enumerate() {
            if record.is_padding() {
                continue;
            }
            let key = RecordKey {
                start: last_target,
                source: record.source,
                target: record.target,
                prediction: prediction_flags[usize::from(record.predicted)],
            };
            let cached = match cache.get(&key) {
                Some(cached) => cached,
                None => {
                    self.cached_records += 1;
                    let rebuilder = Rebuilder {
                        blocks: &mut self.blocks,
                        host,
                        scope,
                    };
                    learn(cache, key, rebuilder)
                }
            };
            match cached {
                CachedRecord::Step(step) => host.step(*step),
                CachedRecord::Unusual(unusual) => {
                    let record_offset = offset + (index * SIZE) as u64;
                    unusual.report(record.source, record_offset, scope, host);
                }
            }
            last_target = record.target;
        }
        last_target
    }
}

/// Rebuilds the edges for `key`, has the host number them, and caches the result.
#[cold]
fn learn<'c>(
    cache: &'c mut RecordCache,
    key: RecordKey,
    mut rebuilder: Rebuilder,
) -> &'c CachedRecord {
    const NEVER_PREDICTED: u32 = branch::TRACE_BEGIN | branch::TRACE_END | branch::ASYNC;

    let mut rebuilt = rebuilder.rebuild(key.start, key.source, key.target);
    if let Some(last) = rebuilt.edges.last_mut()
        && last.flags & NEVER_PREDICTED == 0
    {
        last.flags |= key.prediction;
    }
    let host = rebuilder.host;
    let edges: Vec<u32> = rebuilt
        .edges
        .iter()
        .map(|edge| host.define_edge(edge))
        .collect();
    let steps: Vec<u32> = edges
        .chunks(MAX_PATH_EDGES)
        .map(|edges| match edges {
            [edge] => *edge,
            _ => host.define_path(edges),
        })
        .collect();
    let missing = rebuilt.missing;
    let cached = match steps[..] {
        [step] if missing.is_none() => CachedRecord::Step(step),
        _ => CachedRecord::Unusual(Box::new(UnusualRecord { steps, missing })),
    };
    cache.entry(key).or_insert(cached)
}

impl UnusualRecord {
    /// Reports any missing code, and then the steps. The record lies at `offset` in the stream.
    fn report(&self, source: u64, offset: u64, scope: &Scope, host: &mut Host) {
        match self.missing {
            Some(MissingCode::AtBranch) => {
                let space = scope.space(source);
                host.error(error::NO_CODE, space, source, offset);
                host.skipped(error::NO_CODE, space, source, SIZE as u64);
            }
            // perf reads only the branch, so its text has no error here.
            Some(MissingCode::BeforeBranch(address)) => {
                host.skipped(error::NO_CODE, scope.space(address), address, SIZE as u64);
            }
            None => {}
        }
        for &step in &self.steps {
            host.step(step);
        }
    }
}
