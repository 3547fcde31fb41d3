//! Puts the trace of each process together, for work that needs no order.
//!
//! A worker then learns a process's code once, and has it in the CPU's caches for as long as it is
//! needed.

use crate::decoding::Decoding;
use crate::parallel::map_in_parallel;
use crate::segments::{Plan, PlannedSegment};
use ptframe_sdk::driver::Instance;
use ptframe_sdk::{Segment, Stream, SyncPoint};
use ptframe_session::{Placement, Query};
use std::ops::Range;

/// A thread that runs for less trace than this stays with its neighbour.
const MIN_PIECE_BYTES: u64 = 4 << 10;
/// In a longer segment, sync points are so rare that searching for them costs more than it saves.
const MAX_SEARCH_BYTES: u64 = 1 << 20;

/// A part of a segment in which mostly one process runs.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// The process that runs at its start.
    pub pid: i32,
    pub planned: PlannedSegment,
}

/// The plan, cut again where processes take turns on a CPU, and sorted by process.
pub(super) fn group_by_process(
    decoding: &Decoding,
    instance: &Instance,
    plan: &Plan,
) -> Vec<Piece> {
    let cut = |index: usize| cut_at_switches(decoding, instance, plan.segments[index]);
    let mut pieces = map_in_parallel(decoding.settings().jobs, plan.segments.len(), cut).concat();
    pieces.sort_unstable_by_key(|&Piece { pid, planned }| {
        (
            pid,
            planned.key,
            planned.segment.stream,
            planned.segment.start,
        )
    });
    pieces
}

fn cut_at_switches(
    decoding: &Decoding,
    instance: &Instance,
    mut rest: PlannedSegment,
) -> Vec<Piece> {
    let stream = &decoding.streams()[rest.segment.stream as usize];
    let mut pieces = Vec::new();
    loop {
        let placement = running_at(decoding, stream, rest.key);
        let pid = placement.thread.pid;
        let Some(cut) = sync_after_switch(decoding, instance, &rest.segment, &placement) else {
            pieces.push(Piece { pid, planned: rest });
            return pieces;
        };
        let mut planned = rest;
        planned.segment.end = cut.offset;
        pieces.push(Piece { pid, planned });
        rest.segment.start = cut.offset;
        rest.key = cut.time;
        rest.follows_skipped = false;
        rest.starts_stream = false;
    }
}

/// Who runs on a stream at a time in ticks.
fn running_at(decoding: &Decoding, stream: &Stream, ticks: u64) -> Placement {
    let session = decoding.session();
    let timing = decoding.timing();
    let query = match u32::try_from(stream.cpu) {
        Ok(cpu) if timing.matches_records && session.has_switches() => Query {
            position: session.position_at(timing.nanoseconds(ticks)),
            cpu: Some(cpu),
            ..Query::default()
        },
        _ => Query {
            position: session.end(),
            tid: Some(stream.tid),
            ..Query::default()
        },
    };
    session.resolve(&query)
}

/// The segment's first sync point after `placement` has ceased to hold.
fn sync_after_switch(
    decoding: &Decoding,
    instance: &Instance,
    segment: &Segment,
    placement: &Placement,
) -> Option<SyncPoint> {
    if segment.end - segment.start > MAX_SEARCH_BYTES {
        return None;
    }
    let switch_time = decoding.session().time_of(placement.until?);
    let range = segment.start.saturating_add(MIN_PIECE_BYTES)..segment.end;
    let next_sync = |from| instance.next_sync(segment.stream, from);
    first_sync_at(decoding.timing().first_tick(switch_time), range, next_sync)
}

/// Bisects `range` for its first sync point that is not before `time`.
fn first_sync_at(
    time: u64,
    mut range: Range<u64>,
    next_sync: impl Fn(u64) -> Option<SyncPoint>,
) -> Option<SyncPoint> {
    let mut found = None;
    while !range.is_empty() {
        // Sync points are sparse, so a short range is searched from one to the next.
        let probe = if range.end - range.start > MIN_PIECE_BYTES {
            range.start.midpoint(range.end)
        } else {
            range.start
        };
        match next_sync(probe).filter(|point| point.offset < range.end) {
            Some(point) if point.time < time => range.start = point.offset + 1,
            point => {
                range.end = probe;
                found = point.or(found);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bisection_finds_what_a_scan_does() {
        let point = |n: u64| SyncPoint {
            offset: 70 * n * n,
            time: n / 2,
            ..Default::default()
        };
        let points: Vec<_> = (0..40).map(point).collect();
        let next_sync = |from| points.iter().copied().find(|point| point.offset >= from);
        for time in 0..22 {
            for range in [0..200_000, 71..63_000, 5000..5001] {
                let is_answer =
                    |point: &SyncPoint| range.contains(&point.offset) && point.time >= time;
                let expected = points.iter().copied().find(is_answer);
                assert_eq!(first_sync_at(time, range, next_sync), expected);
            }
        }
    }
}
