//! Puts the trace of each process together, for work that needs no order.
//!
//! A worker then learns a process's code once, and has it in the CPU's caches for as long as it is needed.

use crate::Decoding;
use crate::plan::Planned;
use ptframe_sdk::driver::Instance;
use ptframe_sdk::{Segment, SyncPoint};
use ptframe_session::{Placement, Query};
use std::ops::Range;

/// A thread that runs for less trace than this stays with its neighbour.
const SMALLEST_PIECE: u64 = 4 << 10;
/// In a longer segment sync points are so rare that searching for them would cost more than it saves.
const LONGEST_SEARCH: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Piece {
    /// The process that runs at its start.
    pub pid: i32,
    pub planned: Planned,
}

impl Decoding<'_> {
    /// The plan, cut again where processes take turns on a CPU.
    pub(crate) fn plan_by_process(&self, instance: &Instance) -> Vec<Piece> {
        let pieces = self.map_in_parallel(self.plan.len(), |index| {
            self.pieces_of(instance, self.plan[index])
        });
        let mut pieces = pieces.concat();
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

    fn pieces_of(&self, instance: &Instance, mut rest: Planned) -> Vec<Piece> {
        let (session, timing, stream) = (
            self.session(),
            self.timing(),
            self.streams()[rest.segment.stream as usize],
        );
        let cpu = u32::try_from(stream.cpu)
            .ok()
            .filter(|_| timing.matches_records && session.has_switches());
        let mut pieces = Vec::new();
        loop {
            let moment = cpu.map_or(session.end(), |_| {
                session.position_at(timing.nanoseconds(rest.key))
            });
            let tid = cpu.is_none().then_some(stream.tid);
            let Placement { thread, until, .. } = session.resolve(&Query {
                position: moment,
                cpu,
                tid,
                ..Query::default()
            });
            let until = until.map(|moment| timing.first_tick(session.time_of(moment)));
            let Segment {
                start, end, stream, ..
            } = rest.segment;
            let cut = until
                .filter(|_| end - start <= LONGEST_SEARCH)
                .and_then(|until| {
                    first_sync_at(until, start.saturating_add(SMALLEST_PIECE)..end, |from| {
                        instance.next_sync(stream, from)
                    })
                });
            let end = cut.map_or(end, |cut| cut.offset);
            pieces.push(Piece {
                pid: thread.pid,
                planned: Planned {
                    segment: Segment {
                        end,
                        ..rest.segment
                    },
                    ..rest
                },
            });
            let Some(cut) = cut else { return pieces };
            rest = Planned {
                segment: Segment {
                    start: end,
                    ..rest.segment
                },
                key: cut.time,
                after_gap: false,
            };
        }
    }
}

/// Bisects `range` for its first sync point that is not before `time`.
fn first_sync_at(
    time: u64,
    mut range: Range<u64>,
    next_sync: impl Fn(u64) -> Option<SyncPoint>,
) -> Option<SyncPoint> {
    let mut found = None;
    while !range.is_empty() {
        // Sync points are sparse, so the last steps go from one to the next.
        let probe = if range.end - range.start > SMALLEST_PIECE {
            range.start.midpoint(range.end)
        } else {
            range.start
        };
        match next_sync(probe).filter(|point| point.offset < range.end) {
            Some(point) if point.time < time => range.start = point.offset + 1,
            point => (range.end, found) = (probe, point.or(found)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bisection_finds_what_a_scan_does() {
        let points: Vec<_> = (0..40)
            .map(|n| SyncPoint {
                offset: 70 * n * n,
                time: n / 2,
                ..Default::default()
            })
            .collect();
        let next_sync = |from| points.iter().copied().find(|point| point.offset >= from);
        for (time, range) in
            (0..22).flat_map(|time| [0..200_000, 71..63_000, 5000..5001].map(|range| (time, range)))
        {
            let expected = points
                .iter()
                .copied()
                .find(|point| range.contains(&point.offset) && point.time >= time);
            assert_eq!(first_sync_at(time, range, next_sync), expected);
        }
    }
}
