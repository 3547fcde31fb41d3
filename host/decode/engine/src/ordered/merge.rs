//! Cuts the decoded segments of all streams, and the records, into windows that follow each other.
//!
//! This is the one serial stage, so it moves whole chunks. The order of the tokens inside a window
//! is left to the worker that gets the window.
//!
//! Everything is sorted by a *key*. That is its time in ticks, or in an untimed trace the number of
//! records before it. On a tie, records come first, and then the streams by number.
//!
//! # An example
//! Two streams each have a segment loaded. The plan says that the next segment of stream 0 starts
//! at time 50, and that of stream 1 at time 95.
//!
//! ```text
//! time       0    10   20   30   40   50   60   70   80   90
//! stream 0   [--- a ---]    [- b --]  : not decoded yet
//! stream 1        [------------ c ---------]    [- d -]
//! records              r1        r2             r3
//! ```
//!
//! 1. The *horizon* is 50: from there on, the missing segment may hold something that comes first.
//! 2. Chunks are taken in the order of their ends, until the window is full or the next would end
//!    past the horizon. That takes `a` and `b`, and leaves `c`. The end of the last one, 44, is the
//!    *cut*.
//! 3. Whatever else lies before the cut is added: the records `r1` and `r2`, and the part of `c` up
//!    to time 44. So the window holds everything up to 44, and nothing later.
//! 4. On the next call nothing ends before the horizon, so the merge asks for stream 0's segment.

use super::chunk::{Body, Chunk};
use super::decoded_segment::DecodedSegment;
use super::missing_files::MissingFiles;
use super::spill::SpillReader;
use super::window::{Contents, KeyedChunk, KeyedRecord, Lane};
use crate::decoding::Decoding;
use crate::segments::Plan;
use crate::table::EdgeTable;
use ptframe_sdk::event;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

/// Records are taken in groups of this many, as if each group were a chunk.
const RECORDS_AT_A_TIME: usize = 256;
/// What an event counts for in the size of a window, in tokens.
const EVENT_SIZE: usize = 4;
/// The same for a plugin's own sample, which may print a line for each of its kinds.
const SAMPLE_SIZE: usize = 4;

/// A place in the order of everything.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    key: u64,
    /// `None` stands for the records, which sort first.
    stream: Option<u32>,
}

/// Streams by a key of each, with the lowest first.
#[derive(Default)]
struct StreamHeap(BinaryHeap<Reverse<(u64, u32)>>);

impl StreamHeap {
    fn push(&mut self, key: u64, stream: u32) {
        self.0.push(Reverse((key, stream)));
    }

    fn first(&self) -> Option<Position> {
        let &Reverse((key, stream)) = self.0.peek()?;
        Some(Position {
            key,
            stream: Some(stream),
        })
    }

    fn pop(&mut self) -> Option<u32> {
        let Reverse((_, stream)) = self.0.pop()?;
        Some(stream)
    }
}

/// What one stream has yet to put in windows.
#[derive(Default)]
struct Queue {
    /// Indexes into the plan, of the segments that are not loaded to their end.
    unloaded: VecDeque<usize>,
    /// What is left of the first of those, if it is loaded in part.
    rest: Option<SpillReader>,
    chunks: VecDeque<KeyedChunk>,
    /// The key of the end of all that was loaded.
    end_key: u64,
    /// The time of the last step or event that went into a window.
    since: u64,
    /// The values of the last FREQUENCY event.
    frequency: Option<[u64; 3]>,
    /// Whether [`Merge::chunk_starts`] has the stream.
    is_in_chunk_starts: bool,
}

impl Queue {
    /// Adds a chunk, and settles what its segment could not know of the segment before.
    fn push(&mut self, mut chunk: Chunk, is_timed: bool, table: &EdgeTable) {
        if let Body::Event(event) = &chunk.body
            && event.kind == event::FREQUENCY
        {
            if self.frequency == Some(event.values) {
                return;
            }
            self.frequency = Some(event.values);
        }
        let end_key = if is_timed {
            // Time must not run backwards.
            chunk.raise_to(self.end_key);
            chunk.end_time
        } else {
            table.thread(chunk.thread).records_before.into()
        };
        self.end_key = self.end_key.max(end_key);
        self.chunks.push_back(KeyedChunk {
            end_key: self.end_key,
            chunk,
        });
    }
}

/// The chunks of a window that is being made, by stream.
type Lanes = BTreeMap<u32, Vec<KeyedChunk>>;

/// What the merge has, or what it needs first.
pub(super) enum Next {
    Window(Contents),
    /// The segment with this index in the plan must be loaded.
    NeedsSegment(usize),
    /// The next part of a long segment must be loaded.
    NeedsRest(SpillReader),
    Done,
}

pub(super) struct Merge<'a> {
    decoding: &'a Decoding<'a>,
    plan: &'a Plan,
    window_tokens: usize,
    queues: Vec<Queue>,
    /// Where each stream's next segment starts, at the earliest. The first is the horizon.
    segment_starts: StreamHeap,
    /// Where each stream's first chunk ends.
    chunk_ends: StreamHeap,
    /// Where each timed stream's first chunk starts, at the earliest. It lets a cut pass over the
    /// streams that are asleep.
    chunk_starts: StreamHeap,
    next_record: usize,
    missing_files: MissingFiles,
}

impl<'a> Merge<'a> {
    /// Windows get about `window_tokens` tokens.
    pub fn new(decoding: &'a Decoding<'a>, plan: &'a Plan, window_tokens: usize) -> Self {
        let mut queues: Vec<Queue> = decoding
            .streams()
            .iter()
            .map(|_| Queue::default())
            .collect();
        let mut segment_starts = StreamHeap::default();
        for (index, planned) in plan.segments.iter().enumerate() {
            let queue = &mut queues[planned.segment.stream as usize];
            if queue.unloaded.is_empty() {
                segment_starts.push(planned.key, planned.segment.stream);
            }
            queue.unloaded.push_back(index);
        }
        Merge {
            decoding,
            plan,
            window_tokens,
            queues,
            segment_starts,
            chunk_ends: StreamHeap::default(),
            chunk_starts: StreamHeap::default(),
            next_record: 0,
            missing_files: MissingFiles::default(),
        }
    }

    /// Takes the segment that [`Merge::next`] asked for.
    pub fn load(&mut self, segment: DecodedSegment) {
        let Some(stream) = self.segment_starts.pop() else {
            return;
        };
        let queue = &mut self.queues[stream as usize];
        let was_empty = queue.chunks.is_empty();
        let is_timed = self.decoding.timing().orders_streams;
        self.decoding.with_table(|table| {
            for chunk in segment.chunks {
                queue.push(chunk, is_timed, table);
            }
        });
        if was_empty && let Some(first) = queue.chunks.front() {
            self.chunk_ends.push(first.end_key, stream);
        }
        if is_timed && !queue.is_in_chunk_starts {
            queue.is_in_chunk_starts = true;
            self.chunk_starts.push(0, stream);
        }
        queue.rest = segment.rest;
        if queue.rest.is_none() {
            queue.unloaded.pop_front();
        }
        if let Some(&index) = queue.unloaded.front() {
            let start = self.plan.segments[index].key.max(queue.end_key);
            self.segment_starts.push(start, stream);
        }
    }

    pub fn next(&mut self) -> Next {
        let horizon = self.segment_starts.first();
        let first_record = self.next_record;
        let mut lanes = Lanes::new();
        let Some(cut) = self.take_whole_chunks(horizon, &mut lanes) else {
            return match horizon.and_then(|horizon| horizon.stream) {
                Some(stream) => self.ask_for_segment(stream),
                None => Next::Done,
            };
        };
        self.take_records_until(cut);
        self.take_parts_until(cut, &mut lanes);
        Next::Window(self.window_of(lanes, first_record))
    }

    fn ask_for_segment(&mut self, stream: u32) -> Next {
        let queue = &mut self.queues[stream as usize];
        match queue.rest.take() {
            Some(rest) => Next::NeedsRest(rest),
            None => Next::NeedsSegment(queue.unloaded[0]),
        }
    }

    /// Fills a window with chunks and groups of records. Returns the cut, if it has taken any.
    fn take_whole_chunks(
        &mut self,
        horizon: Option<Position>,
        lanes: &mut Lanes,
    ) -> Option<Position> {
        let mut cut = None;
        let mut size = 0;
        while size < self.window_tokens {
            let records_left = self.decoding.recording().records().len() - self.next_record;
            let record_count = records_left.min(RECORDS_AT_A_TIME);
            let records_end = (record_count > 0)
                .then(|| self.record_position(self.next_record + record_count - 1));
            let Some(end) = self.chunk_ends.first().into_iter().chain(records_end).min() else {
                break;
            };
            if horizon.is_some_and(|horizon| end > horizon) {
                break;
            }
            cut = cut.max(Some(end));
            if let Some(stream) = end.stream {
                size += self.take_chunk(stream, lanes.entry(stream).or_default());
            } else {
                self.next_record += record_count;
                size += record_count;
            }
        }
        cut
    }

    /// Moves the chunk that ends first to its lane, and returns its size.
    fn take_chunk(&mut self, stream: u32, lane: &mut Vec<KeyedChunk>) -> usize {
        self.chunk_ends.pop();
        let chunks = &mut self.queues[stream as usize].chunks;
        let Some(mut first) = chunks.pop_front() else {
            return EVENT_SIZE;
        };
        if let Some(next) = chunks.front() {
            self.chunk_ends.push(next.end_key, stream);
        }
        let size = first.chunk.tokens().len() + first.chunk.samples().len() * SAMPLE_SIZE;
        let size = size.max(EVENT_SIZE);
        if self
            .missing_files
            .hides(self.decoding, first.end_key, &first.chunk)
            && let Body::Event(error) = &mut first.chunk.body
        {
            // It has no error line, but it is still a gap.
            error.kind = event::GAP;
        }
        lane.push(first);
        size
    }

    fn record_position(&self, index: usize) -> Position {
        Position {
            key: self.decoding.record_key(index),
            stream: None,
        }
    }

    fn take_records_until(&mut self, cut: Position) {
        let record_count = self.decoding.recording().records().len();
        while self.next_record < record_count && self.record_position(self.next_record) <= cut {
            self.next_record += 1;
        }
    }

    /// Splits the chunks that reach across `cut`, and takes their first parts.
    fn take_parts_until(&mut self, cut: Position, lanes: &mut Lanes) {
        let mut started = Vec::new();
        while self
            .chunk_starts
            .first()
            .is_some_and(|start| start.key <= cut.key)
        {
            started.extend(self.chunk_starts.pop());
        }
        for stream in started {
            let queue = &mut self.queues[stream as usize];
            // At the very time of the cut, only the streams before the one that set it are due.
            let last_time = match Some(stream).cmp(&cut.stream) {
                std::cmp::Ordering::Less => Some(cut.key),
                std::cmp::Ordering::Equal => None,
                std::cmp::Ordering::Greater => cut.key.checked_sub(1),
            };
            if let Some(last_time) = last_time
                && let Some(first) = queue.chunks.front_mut()
                && let Some(chunk) = first.chunk.split_off_until(last_time)
            {
                lanes.entry(stream).or_default().push(KeyedChunk {
                    end_key: chunk.end_time,
                    chunk,
                });
            }
            queue.is_in_chunk_starts = !queue.chunks.is_empty();
            if let Some(first) = queue.chunks.front() {
                self.chunk_starts.push(first.chunk.time, stream);
            }
        }
    }

    fn window_of(&mut self, taken: Lanes, first_record: usize) -> Contents {
        let mut lanes = Vec::new();
        for (stream, chunks) in taken {
            if chunks.is_empty() {
                continue;
            }
            let queue = &mut self.queues[stream as usize];
            let since = queue.since;
            let last_activity = chunks
                .iter()
                .rev()
                .find_map(|keyed| keyed.chunk.last_activity());
            queue.since = last_activity.unwrap_or(since);
            lanes.push(Lane {
                stream,
                since,
                chunks,
            });
        }
        let mut indexes = first_record..self.next_record;
        let keyed = |index| KeyedRecord {
            key: self.decoding.record_key(index),
            index,
        };
        let records = indexes.clone().map(keyed).collect();
        let needs_time_order = self.decoding.timing().orders_streams
            && (self.has_overlapping_chunks(&lanes)
                || indexes.any(|index| self.must_be_in_order(index)));
        Contents {
            lanes,
            records,
            needs_time_order,
        }
    }

    /// Whether the record at `index` changes call stacks, and so must come at its place in the
    /// trace of all streams. A gap does, and so does a fork, which copies the parent's stack.
    fn must_be_in_order(&self, index: usize) -> bool {
        let is_fork =
            self.decoding.recording().records()[index].kind == ptframe_perf_data::kind::FORK;
        is_fork || self.decoding.recorded_gap(index).is_some()
    }

    /// Whether a thread runs on one stream in the middle of a chunk of its own on another. That
    /// happens when it leaves a CPU, and is also the next thread to run there.
    fn has_overlapping_chunks(&self, lanes: &[Lane]) -> bool {
        #[derive(PartialEq, Eq, PartialOrd, Ord)]
        struct Span {
            tid: i32,
            start: u64,
            end: u64,
        }
        if lanes.len() < 2 {
            return false;
        }
        let mut spans: Vec<Span> = self.decoding.with_table(|table| {
            let span = |KeyedChunk { chunk, .. }: &KeyedChunk| Span {
                tid: table.thread(chunk.thread).tid,
                start: chunk.time,
                end: chunk.end_time,
            };
            let spans = lanes.iter().flat_map(|lane| &lane.chunks).map(span);
            spans.filter(|span| span.tid > 0).collect()
        });
        spans.sort_unstable();
        spans
            .iter()
            .zip(spans.iter().skip(1))
            .any(|(first, second)| first.tid == second.tid && second.start < first.end)
    }
}
