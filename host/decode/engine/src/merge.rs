//! Cuts the tapes of all streams, and the records, into windows that follow each other in time.
//!
//! This is the one serial step, so it works on whole chunks; the token-by-token order inside a window is left to the
//! worker that gets it. Everything is ordered by key and then by rank: records first, then streams by number.

use crate::decoded_segment::{Body, Chunk, DecodedSegment};
use crate::edge_table::lock;
use crate::missing_files::MissingFiles;
use crate::spill::SpillReader;
use crate::window::Lane;
use crate::{Decoding, Window};
use ptframe_sdk::event;
use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

const RECORDS_AT_A_TIME: usize = 256;
/// What an event counts for in a window, in tokens.
const EVENT_SIZE: usize = 4;

/// A key, and `None` for the records or else a stream.
type Position = (u64, Option<u32>);

#[derive(Default)]
struct Queue {
    /// Indexes into the plan, of the segments that are not loaded to their end.
    unloaded: VecDeque<usize>,
    /// What is left of the first of those, if it is loaded in part.
    rest: Option<SpillReader>,
    /// Each with the key of its end.
    chunks: VecDeque<(u64, Chunk)>,
    /// The key of the end of all that was loaded.
    floor: u64,
    /// The time of the last step or event that went into a window.
    since: u64,
    frequency: Option<[u64; 3]>,
    /// Whether [`Merge::starts`] has the stream.
    has_start: bool,
}

pub(crate) enum Next {
    Window(Window),
    /// The tape of this entry of the plan must be loaded first.
    Needs(usize),
    /// The next part of a long tape must be loaded first.
    NeedsRest(SpillReader),
    Done,
}

pub(crate) struct Merge<'a> {
    decoding: &'a Decoding<'a>,
    window_tokens: usize,
    queues: Vec<Queue>,
    /// Where each stream's next segment starts, at the earliest.
    unloaded: BinaryHeap<Reverse<(u64, u32)>>,
    /// Where each stream's first chunk ends.
    loaded: BinaryHeap<Reverse<(u64, u32)>>,
    /// When each timed stream's first chunk starts, at the earliest, so that a cut passes over the streams that sleep.
    starts: BinaryHeap<Reverse<(u64, u32)>>,
    next_record: usize,
    missing_files: MissingFiles,
}

impl<'a> Merge<'a> {
    pub fn new(decoding: &'a Decoding<'a>, window_tokens: usize) -> Self {
        let mut queues: Vec<Queue> = decoding
            .streams()
            .iter()
            .map(|_| Queue::default())
            .collect();
        let mut unloaded = BinaryHeap::new();
        for (index, planned) in decoding.plan.iter().enumerate() {
            let queue = &mut queues[planned.segment.stream as usize];
            if queue.unloaded.is_empty() {
                unloaded.push(Reverse((planned.key, planned.segment.stream)));
            }
            queue.unloaded.push_back(index);
        }
        Merge {
            decoding,
            window_tokens,
            queues,
            unloaded,
            loaded: BinaryHeap::new(),
            starts: BinaryHeap::new(),
            next_record: 0,
            missing_files: MissingFiles::default(),
        }
    }

    /// Takes the tape that [`Merge::next`] asked for.
    pub fn load(&mut self, tape: DecodedSegment) {
        let Some(Reverse((_, stream))) = self.unloaded.pop() else {
            return;
        };
        let queue = &mut self.queues[stream as usize];
        let was_empty = queue.chunks.is_empty();
        let timed = self.decoding.timing().orders_streams;
        let interner = lock(&self.decoding.interner);
        for mut chunk in tape.chunks {
            if let Body::Event(event) = &chunk.body
                && event.kind == event::FREQUENCY
                && queue.frequency.replace(event.values) == Some(event.values)
            {
                continue;
            }
            // Only here is the segment before known, so here time is kept from running backwards.
            if timed {
                chunk.raise(queue.floor);
            }
            let key = if timed {
                chunk.end_time
            } else {
                interner.edge_table.actor(chunk.actor).position.into()
            };
            queue.floor = queue.floor.max(key);
            queue.chunks.push_back((queue.floor, chunk));
        }
        if let Some(&(key, _)) = queue.chunks.front().filter(|_| was_empty) {
            self.loaded.push(Reverse((key, stream)));
        }
        if timed && !std::mem::replace(&mut queue.has_start, true) {
            self.starts.push(Reverse((0, stream)));
        }
        queue.rest = tape.rest;
        if queue.rest.is_none() {
            queue.unloaded.pop_front();
        }
        if let Some(&index) = queue.unloaded.front() {
            self.unloaded.push(Reverse((
                self.decoding.plan[index].key.max(queue.floor),
                stream,
            )));
        }
    }

    pub fn next(&mut self) -> Next {
        let horizon = self
            .unloaded
            .peek()
            .map(|&Reverse((key, stream))| (key, Some(stream)));
        let first_record = self.next_record;
        let mut lanes = BTreeMap::<u32, Vec<(u64, Chunk)>>::new();
        let (mut cut, mut size) = (None, 0);
        while size < self.window_tokens {
            let stream = self
                .loaded
                .peek()
                .map(|&Reverse((key, stream))| (key, Some(stream)));
            let record_count =
                RECORDS_AT_A_TIME.min(self.decoding.recording().records().len() - self.next_record);
            let records = (record_count > 0).then(|| {
                (
                    self.decoding
                        .record_key(self.next_record + record_count - 1),
                    None,
                )
            });
            let Some(end) = stream
                .into_iter()
                .chain(records)
                .min()
                .filter(|&end| horizon.is_none_or(|at| end <= at))
            else {
                break;
            };
            cut = cut.max(Some(end));
            size += match end.1 {
                Some(stream) => self.take_chunk(stream, lanes.entry(stream).or_default()),
                None => {
                    self.next_record += record_count;
                    record_count
                }
            };
        }
        let Some(cut) = cut else {
            let Some((_, Some(stream))) = horizon else {
                return Next::Done;
            };
            let queue = &mut self.queues[stream as usize];
            return queue
                .rest
                .take()
                .map_or(Next::Needs(queue.unloaded[0]), Next::NeedsRest);
        };
        self.take_parts_before(cut, &mut lanes);
        let lane = |(stream, chunks): (u32, Vec<(u64, Chunk)>)| {
            let since = &mut self.queues[stream as usize].since;
            let latest = chunks
                .iter()
                .rev()
                .find_map(|(_, chunk)| chunk.last_activity())
                .unwrap_or(*since);
            Lane {
                stream,
                since: std::mem::replace(since, latest),
                chunks,
            }
        };
        let lanes: Vec<Lane> = lanes
            .into_iter()
            .filter(|(_, chunks)| !chunks.is_empty())
            .map(lane)
            .collect();
        let records = (first_record..self.next_record)
            .map(|index| (self.decoding.record_key(index), index))
            .collect();
        let timed = self.decoding.timing().orders_streams;
        let tangled = timed && lanes.len() > 1 && self.is_tangled(&lanes);
        Next::Window(Window {
            timed,
            tangled,
            lanes,
            records,
        })
    }

    /// A thread that leaves a CPU and is the next to run there again stays in one chunk, wherever it ran meanwhile.
    fn is_tangled(&self, lanes: &[Lane]) -> bool {
        let interner = lock(&self.decoding.interner);
        let span = |(_, chunk): &(u64, Chunk)| {
            (
                interner.edge_table.actor(chunk.actor).tid,
                chunk.time,
                chunk.end_time,
            )
        };
        let mut spans: Vec<_> = lanes
            .iter()
            .flat_map(|lane| &lane.chunks)
            .map(span)
            .filter(|span| span.0 > 0)
            .collect();
        spans.sort_unstable();
        spans
            .windows(2)
            .any(|pair| pair[0].0 == pair[1].0 && pair[1].1 < pair[0].2)
    }

    /// Moves the chunk that ends first to its lane, and returns its size.
    fn take_chunk(&mut self, stream: u32, lane: &mut Vec<(u64, Chunk)>) -> usize {
        let chunks = &mut self.queues[stream as usize].chunks;
        let first = chunks.pop_front();
        self.loaded.pop();
        self.loaded
            .extend(chunks.front().map(|&(key, _)| Reverse((key, stream))));
        let size = first.as_ref().map_or(0, |(_, chunk)| chunk.tokens().len());
        lane.extend(
            first.filter(|(key, chunk)| !self.missing_files.hides(self.decoding, *key, chunk)),
        );
        size.max(EVENT_SIZE)
    }

    /// Adds what comes before `cut` of the chunks and records that reach past it.
    fn take_parts_before(&mut self, cut: Position, lanes: &mut BTreeMap<u32, Vec<(u64, Chunk)>>) {
        let record_count = self.decoding.recording().records().len();
        while self.next_record < record_count
            && (self.decoding.record_key(self.next_record), None) <= cut
        {
            self.next_record += 1;
        }
        let mut started = Vec::new();
        while let Some(first) = self.starts.peek_mut().filter(|first| first.0.0 <= cut.0) {
            started.push(PeekMut::pop(first).0.1);
        }
        for stream in started {
            let queue = &mut self.queues[stream as usize];
            let last = if Some(stream) < cut.1 {
                Some(cut.0)
            } else {
                cut.0.checked_sub(1)
            };
            let first = queue.chunks.front_mut().filter(|_| Some(stream) != cut.1);
            if let Some(head) = first
                .zip(last)
                .and_then(|((_, chunk), last)| chunk.split_off_until(last))
            {
                lanes.entry(stream).or_default().push((head.end_time, head));
            }
            queue.has_start = !queue.chunks.is_empty();
            self.starts.extend(
                queue
                    .chunks
                    .front()
                    .map(|(_, chunk)| Reverse((chunk.time, stream))),
            );
        }
    }
}
