//! Splits streams into segments, and puts those in the order in which the merge will need them.

use crate::{Decoding, WANTS_HISTORY};
use ptframe_sdk::{NONE, Segment, SyncPoint};

const LARGEST_SEGMENT: u64 = 256 << 10;
const SMALLEST_SEGMENT: u64 = 32 << 10;
/// The merge holds a decoded segment of every stream at once, so many streams get small segments.
const LIVE_TRACE_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Planned {
    pub segment: Segment,
    /// Nothing in it is earlier than this: a time in ticks, or in an untimed trace a count of records.
    pub key: u64,
    /// The segment before it is left out.
    pub after_gap: bool,
}

pub(crate) fn plan(decoding: &Decoding) -> Vec<Planned> {
    let Some(instance) = decoding.instance() else {
        return Vec::new();
    };
    let (settings, timing) = (decoding.settings(), decoding.timing());
    let streams = instance.streams();
    // Small segments also leave less to decode outside a range of time.
    let size = settings
        .segment_bytes
        .unwrap_or(match settings.filter.times.is_empty() {
            true => (LIVE_TRACE_BYTES / streams.len().max(1) as u64)
                .clamp(SMALLEST_SEGMENT, LARGEST_SEGMENT),
            false => 2 * SMALLEST_SEGMENT,
        });
    let wants_history = settings.wants & WANTS_HISTORY != 0;
    let mut plan = Vec::new();
    for (index, stream) in (0..)
        .zip(streams)
        .filter(|(_, stream)| wants_history || settings.filter.shows_cpu(stream.cpu))
    {
        let key_of = |point: SyncPoint| match timing.orders_streams {
            true => point.time,
            false => decoding.untimed_position(stream, point.buffer).into(),
        };
        let unknown = SyncPoint {
            buffer: NONE,
            ..SyncPoint::default()
        };
        let (mut start, mut key, mut after_gap) = (
            0,
            key_of(instance.next_sync(index, 0).unwrap_or(unknown)),
            false,
        );
        while start < stream.length {
            let next = instance.next_sync(index, start.saturating_add(size.max(1)));
            let end = next.map_or(stream.length, |point| point.offset);
            let end_time = next
                .map(|point| timing.nanoseconds(point.time))
                .filter(|&time| time != 0 && !wants_history);
            let wanted = !timing.matches_records
                || settings
                    .filter
                    .shows_any_time(timing.nanoseconds(key), end_time.unwrap_or(u64::MAX));
            if wanted {
                plan.push(Planned {
                    segment: Segment {
                        start,
                        end,
                        stream: index,
                        reserved: 0,
                    },
                    key,
                    after_gap,
                });
            }
            (start, key, after_gap) = (end, key.max(next.map_or(0, key_of)), !wanted);
        }
    }
    // Timed streams whose sync points tell no time are taken in turns.
    let turn = |planned: &Planned| {
        if timing.orders_streams {
            planned.segment.start
        } else {
            0
        }
    };
    plan.sort_by_key(|planned| (planned.key, turn(planned), planned.segment.stream));
    plan
}
