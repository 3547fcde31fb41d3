//! Follows a gap through time, from the event that starts it to the next edge or sync point.
//!
//! A plugin reports a gap once, at its start. But a selected range of time may begin inside it, and
//! other threads may run in it. So the gap is repeated for each of those.

use crate::decoding::{Decoding, WANTS_HISTORY};
use crate::losses::Losses;
use crate::thread_context::ThreadContextId;
use ptframe_sdk::{Context, Event, Segment, SyncPoint, error, event};

/// A gap that no edge has ended yet.
pub(super) struct OpenGap {
    /// The GAP or RESTART event that repeats it.
    pub event: Event<'static>,
    thread: ThreadContextId,
    /// In ticks.
    start: u64,
    /// The time up to which it has been repeated.
    reached: u64,
    /// Whether any of its time so far is selected.
    pub is_selected: bool,
    /// What it has cost before it was selected, which counts only if it ever is.
    pub losses: Losses,
}

/// A thread and a time in ticks for which a gap is to be repeated.
pub(super) struct Repeat {
    pub time: u64,
    pub thread: ThreadContextId,
}

impl OpenGap {
    /// The gap that an ERROR, GAP, SKIPPED or RESTART event starts at `time`.
    pub fn new(decoding: &Decoding, cause: &Event, thread: ThreadContextId, time: u64) -> OpenGap {
        let kind = if cause.kind == event::RESTART {
            event::RESTART
        } else {
            event::GAP
        };
        OpenGap {
            event: Event {
                space: cause.space,
                address: cause.address,
                ..Event::new(kind, [cause.values[0], 0, 0])
            },
            thread,
            start: time,
            reached: time,
            is_selected: decoding.selects_ticks(time),
            losses: Losses::default(),
        }
    }

    /// Whether the kernel had stopped tracing. If no trace follows, it never started again.
    pub fn is_lost_data(&self) -> bool {
        self.event.kind == event::GAP && self.event.values[0] == error::LOST_DATA
    }

    /// Moves on to just before the time `until`, and returns the repeats that are due, in order.
    pub fn extend(
        &mut self,
        decoding: &Decoding,
        syncs: &mut SyncTimes,
        until: u64,
    ) -> Vec<Repeat> {
        let mut repeats = Vec::new();
        // A gap of unknown time is always selected, and nothing says who ran in it.
        if until <= self.reached || self.start == 0 || !decoding.timing().matches_records {
            return repeats;
        }
        let stream = &decoding.streams()[syncs.segment.stream as usize];
        // The search for the sync point is left out for the many gaps that need no repeat.
        let mut is_inside = |time| time < until && time < syncs.first_after(decoding, self.start);
        let first_selected = self.first_selected_time(decoding);
        let first_selected = first_selected.filter(|&time| is_inside(time));
        if let Some(time) = first_selected {
            let thread = self.thread;
            repeats.push(Repeat { time, thread });
        }
        if self.hides_other_threads()
            && decoding.settings().wants & WANTS_HISTORY != 0
            && let Ok(cpu) = u32::try_from(stream.cpu)
        {
            let timing = decoding.timing();
            let since = timing.nanoseconds(self.reached);
            for (nanoseconds, tid) in decoding.session().switches_after(cpu, since) {
                let time = timing.first_tick(nanoseconds);
                if !is_inside(time) {
                    break;
                }
                let context = Context {
                    time,
                    tid,
                    ..Context::default()
                };
                let thread = ThreadContextId(decoding.resolve(stream, &context).actor);
                repeats.push(Repeat { time, thread });
            }
        }
        self.is_selected |= first_selected.is_some();
        self.reached = until;
        repeats.sort_by_key(|repeat| repeat.time);
        repeats
    }

    /// The time at which an unselected gap would reach the selection, if it lasted.
    fn first_selected_time(&self, decoding: &Decoding) -> Option<u64> {
        if self.is_selected || self.event.kind == event::RESTART {
            return None;
        }
        let ranges = decoding.selection().times.iter();
        ranges
            .map(|range| decoding.timing().first_tick(*range.start()))
            .filter(|&time| time >= self.reached)
            .min()
    }

    /// Whether the trace itself is missing. Where only code is, each thread meets its own error.
    fn hides_other_threads(&self) -> bool {
        let lacks_trace = matches!(
            self.event.values[0],
            error::OVERFLOW | error::LOST_DATA | error::BAD_PACKET
        );
        lacks_trace || self.event.kind == event::RESTART
    }
}

/// Goes through the sync points of a segment, up to the one at its end.
///
/// The next segment knows nothing of a gap. So every gap ends at a sync point, whether the stream
/// is split there or not.
pub(super) struct SyncTimes {
    pub segment: Segment,
    current: Option<SyncPoint>,
}

impl SyncTimes {
    pub fn new(segment: Segment) -> SyncTimes {
        SyncTimes {
            segment,
            current: None,
        }
    }

    /// The time of the sync point at the end of the segment, if there is one and it has a time.
    pub fn at_end(&self, decoding: &Decoding) -> Option<u64> {
        let instance = decoding.instance()?;
        let point = instance.next_sync(self.segment.stream, self.segment.end)?;
        (point.time != 0).then_some(point.time)
    }

    /// The time of the first sync point that is later than `time`, or `u64::MAX`. `time` must not
    /// decrease from one call to the next.
    fn first_after(&mut self, decoding: &Decoding, time: u64) -> u64 {
        loop {
            let from = match self.current {
                Some(point) if point.time > time => return point.time,
                Some(point) if point.offset >= self.segment.end => return u64::MAX,
                Some(point) => point.offset + 1,
                None => self.segment.start,
            };
            let instance = decoding.instance();
            let next = instance.and_then(|instance| instance.next_sync(self.segment.stream, from));
            self.current = next.or(Some(SyncPoint {
                offset: self.segment.end,
                ..SyncPoint::default()
            }));
        }
    }
}
