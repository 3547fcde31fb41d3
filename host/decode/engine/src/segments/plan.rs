//! Splits streams into segments, and puts those in the order in which the merge will need them.

use crate::decoding::{Decoding, WANTS_HISTORY};
use ptframe_sdk::driver::Instance;
use ptframe_sdk::{NONE, Segment, SyncPoint};

const MAX_SEGMENT_BYTES: u64 = 256 << 10;
const MIN_SEGMENT_BYTES: u64 = 32 << 10;
/// The merge holds a decoded segment of every stream at once, so many streams get small segments.
const LIVE_TRACE_BYTES: u64 = 2 << 20;

/// A segment that is to be decoded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlannedSegment {
    pub segment: Segment,
    /// Nothing in it is earlier than this: a time in ticks, or in an untimed trace a count of
    /// records.
    pub key: u64,
    /// The segment before it is left out.
    pub follows_skipped: bool,
    /// No sync point of its stream comes before it.
    pub starts_stream: bool,
}

/// The segments that the selection needs. They do not depend on the number of threads.
#[derive(Default)]
pub(crate) struct Plan {
    pub segments: Vec<PlannedSegment>,
    /// Their size in all.
    pub bytes: u64,
}

impl Plan {
    pub fn of(decoding: &Decoding) -> Plan {
        let Some(instance) = decoding.instance() else {
            return Plan::default();
        };
        let planner = Planner {
            decoding,
            instance,
            segment_bytes: segment_bytes(decoding),
            wants_history: decoding.settings().wants & WANTS_HISTORY != 0,
        };
        let mut segments = Vec::new();
        for (index, stream) in (0..).zip(instance.streams()) {
            if planner.wants_history || decoding.selection().has_cpu(stream.cpu) {
                planner.add_stream(index, &mut segments);
            }
        }
        if planner.wants_history && decoding.timing().matches_records {
            start_together(&mut segments);
        }
        let is_timed = decoding.timing().orders_streams;
        segments.sort_by_key(|planned| {
            // Timed streams whose sync points tell no time are taken in turns.
            let turn = if is_timed { planned.segment.start } else { 0 };
            (planned.key, turn, planned.segment.stream)
        });
        let sizes = segments
            .iter()
            .map(|planned| planned.segment.end - planned.segment.start);
        Plan {
            bytes: sizes.fold(0, u64::saturating_add),
            segments,
        }
    }
}

/// Gives the first segment of every stream the key of the earliest. If a stream's ring has wrapped,
/// that segment tells of the threads that ran there while other streams were already traced.
fn start_together(segments: &mut [PlannedSegment]) {
    let earliest = segments.iter().map(|planned| planned.key).min();
    for planned in segments {
        if planned.starts_stream {
            planned.key = earliest.unwrap_or(0);
        }
    }
}

fn segment_bytes(decoding: &Decoding) -> u64 {
    if let Some(bytes) = decoding.settings().segment_bytes {
        return bytes.max(1);
    }
    if !decoding.selection().times.is_empty() {
        // Small segments leave less to decode outside the range.
        return 2 * MIN_SEGMENT_BYTES;
    }
    let streams = decoding.streams().len().max(1) as u64;
    (LIVE_TRACE_BYTES / streams).clamp(MIN_SEGMENT_BYTES, MAX_SEGMENT_BYTES)
}

struct Planner<'a> {
    decoding: &'a Decoding<'a>,
    instance: &'a Instance<'a>,
    segment_bytes: u64,
    wants_history: bool,
}

impl Planner<'_> {
    fn add_stream(&self, stream: u32, segments: &mut Vec<PlannedSegment>) {
        let length = self.instance.streams()[stream as usize].length;
        let no_sync_point = SyncPoint {
            buffer: NONE,
            ..SyncPoint::default()
        };
        let first = self.instance.next_sync(stream, 0).unwrap_or(no_sync_point);
        let mut key = self.key_of(stream, first);
        let mut start = 0;
        let mut skipped: Option<PlannedSegment> = None;
        while start < length {
            let next = self
                .instance
                .next_sync(stream, start.saturating_add(self.segment_bytes));
            let end = next.map_or(length, |point| point.offset);
            let mut planned = PlannedSegment {
                segment: Segment {
                    start,
                    end,
                    stream,
                    reserved: 0,
                },
                key,
                follows_skipped: skipped.is_some(),
                starts_stream: start <= first.offset,
            };
            if self.has_selected_time(key, next) {
                // A decoder that estimates time can run past the next timestamp. So if the range
                // begins right after this segment's first, the segment before may reach into it.
                if let Some(before) = skipped.take()
                    && self.has_selected_time(key, self.instance.next_sync(stream, start + 1))
                {
                    segments.push(before);
                    planned.follows_skipped = false;
                }
                segments.push(planned);
            } else {
                skipped = Some(planned);
            }
            start = end;
            key = key.max(next.map_or(0, |point| self.key_of(stream, point)));
        }
    }

    fn key_of(&self, stream: u32, point: SyncPoint) -> u64 {
        if self.decoding.timing().orders_streams {
            return point.time;
        }
        let stream = &self.instance.streams()[stream as usize];
        self.decoding
            .records_before_untimed(stream, point.buffer)
            .into()
    }

    /// Whether the trace from the time `start` up to a sync point is needed.
    fn has_selected_time(&self, start: u64, end: Option<SyncPoint>) -> bool {
        if !self.decoding.selects_by_time() {
            return true;
        }
        let timing = self.decoding.timing();
        let mut last = end.map_or(0, |point| timing.nanoseconds(point.time));
        if last == 0 || self.wants_history {
            last = u64::MAX;
        }
        self.decoding
            .selection()
            .has_any_time(timing.nanoseconds(start), last)
    }
}
