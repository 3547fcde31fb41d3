//! The start of a line: thread, CPU, time and period.

use super::format::{EventFormat, TextFormat};
use super::repeats::HEAD_BLOCK;
use super::site_cache::Span;
use crate::digits::{fixed_decimal, pad_from, padded_decimal, spaces};
use crate::{Field, append};
use ptframe_engine::{ThreadContext, ThreadContextId};
use ptframe_perf_data::{ClockData, kind, misc};
use ptframe_samples::{Sample, Stamp};
use ptframe_text::escape;
use rustc_hash::FxHashMap;
use std::ops::Range;

const NANOSECONDS: u64 = 1_000_000_000;
const MAX_BRANCH_TEXT: usize = 8 << 10;

#[derive(Default)]
pub struct Head {
    /// The last head, and the actor, event, time and period that it shows.
    last: Vec<u8>,
    last_key: Option<(ThreadContextId, usize, u64, u64)>,
    /// The part before the time, for each actor and event.
    actors: FxHashMap<(ThreadContextId, usize), Box<[u8]>>,
    /// Each actor's last head of a branch, and the times that print the same. CPUs take turns far more often than the
    /// printed time changes.
    branches: Vec<(Range<u64>, Span)>,
    /// What those spans are parts of. Each is followed by padding, so that it can be copied as a block.
    pub branch_text: Vec<u8>,
    /// What relative times count from.
    base_time: Option<u64>,
}

impl Head {
    #[inline]
    pub fn print(&mut self, text: &mut Vec<u8>, format: &TextFormat, sample: &Sample) {
        let key = sample
            .thread_id
            .map(|actor| (actor, sample.event, sample.time, sample.period));
        if key != self.last_key || key.is_none() {
            self.render(format, sample);
            self.last_key = key.filter(|_| !format.options.delta_time);
        }
        text.extend_from_slice(&self.last);
    }

    #[inline]
    pub fn known(&self, stamp: &Stamp) -> Option<Span> {
        let (times, span) = self.branches.get(stamp.thread_id.0 as usize)?;
        times.contains(&stamp.time).then_some(*span)
    }

    /// Forgets the heads of branches if they have piled up. This voids their spans.
    pub fn trim(&mut self) {
        if self.branch_text.len() > MAX_BRANCH_TEXT.max(self.branches.len() * 64) {
            self.branch_text.clear();
            self.branches.clear();
        }
    }

    pub fn render_stamp(&mut self, format: &TextFormat, stamp: &Stamp) -> Span {
        let (index, time) = (stamp.thread_id.0 as usize, stamp.time);
        self.render(
            format,
            &Sample {
                thread_id: Some(stamp.thread_id),
                ..Sample::new(stamp.event, stamp.thread, time)
            },
        );
        self.last_key = None;
        // The time of day has microseconds of its own.
        let is_exact =
            format.options.nanoseconds || format.events[stamp.event].fields.has(Field::TimeOfDay);
        let (first, count) = if is_exact {
            (time, 1)
        } else {
            (time - time % 1000, 1000)
        };
        self.branches
            .resize_with(self.branches.len().max(index + 1), Default::default);
        self.branches[index] = (
            first..first.saturating_add(count),
            Span::append(&mut self.branch_text, &self.last),
        );
        self.branch_text.extend_from_slice(&[0; HEAD_BLOCK]);
        self.branches[index].1
    }

    fn render(&mut self, format: &TextFormat, sample: &Sample) {
        let (event, mut text) = (&format.events[sample.event], std::mem::take(&mut self.last));
        text.clear();
        match sample.thread_id {
            Some(id) => {
                text.extend_from_slice(self.actors.entry((id, sample.event)).or_insert_with(|| {
                    let mut text = Vec::new();
                    actor(&mut text, event, sample.thread, kind::SAMPLE, 0);
                    text.into()
                }))
            }
            None => actor(
                &mut text,
                event,
                sample.thread,
                kind::SAMPLE,
                sample.extras.map_or(0, |extras| extras.misc),
            ),
        }
        self.time(&mut text, format, event, sample.time);
        if event.fields.has(Field::Period) {
            padded_decimal(&mut text, sample.period, 10);
            text.push(b' ');
        }
        self.last = text;
    }

    #[inline]
    pub fn time(
        &mut self,
        text: &mut Vec<u8>,
        format: &TextFormat,
        event: &EventFormat,
        mut time: u64,
    ) {
        let options = format.options;
        if let Some(clock) = format
            .time_of_day
            .filter(|_| event.fields.has(Field::TimeOfDay))
        {
            time_of_day(text, &clock, time, options.nanoseconds);
        }
        if !event.fields.has(Field::Time) {
            return;
        }
        if options.relative_time || options.delta_time {
            let base = self.base_time.filter(|&base| base != 0).unwrap_or(time);
            self.base_time = Some(if options.delta_time { time } else { base });
            time = time.saturating_sub(base);
        }
        padded_decimal(text, time / NANOSECONDS, 5);
        fraction(text, time, options.nanoseconds);
        text.extend_from_slice(b": ");
    }
}

#[inline]
fn fraction(text: &mut Vec<u8>, time: u64, nanoseconds: bool) {
    text.push(b'.');
    let fraction = (time % NANOSECONDS) as u32;
    if nanoseconds {
        fixed_decimal::<9>(text, fraction)
    } else {
        fixed_decimal::<6>(text, fraction / 1000)
    }
}

fn time_of_day(text: &mut Vec<u8>, clock: &ClockData, time: u64, nanoseconds: bool) {
    let time = clock
        .wall_clock_ns
        .wrapping_add(time.wrapping_sub(clock.clockid_time_ns));
    let local = jiff::Timestamp::from_second((time / NANOSECONDS) as i64)
        .unwrap_or_default()
        .to_zoned(jiff::tz::TimeZone::system());
    append!(text, "{}", local.strftime("%F %H:%M:%S"));
    fraction(text, time, nanoseconds);
    text.push(b' ');
}

/// `record_kind` and `misc` are those of the record's header.
pub fn actor(
    text: &mut Vec<u8>,
    event: &EventFormat,
    actor: &ThreadContext,
    record_kind: u32,
    misc: u16,
) {
    let fields = event.fields;
    if let Some((machine_pid, vcpu)) = actor.guest {
        if fields.has(Field::MachinePid) {
            append!(text, "VM:{machine_pid:5} ");
        }
        if fields.has(Field::Vcpu) {
            append!(text, "VCPU:{vcpu:03} ");
        }
    }
    if fields.has(Field::Comm) {
        spaces(
            text,
            if event.shows_chains {
                0
            } else {
                16usize.saturating_sub(actor.comm.len())
            },
        );
        escape(text, actor.comm.as_bytes());
        text.push(b' ');
    }
    match (fields.has(Field::Pid), fields.has(Field::Tid)) {
        (true, true) => append!(text, "{:7}/{:<7} ", actor.pid, actor.tid),
        (true, false) => append!(text, "{:7} ", actor.pid),
        (false, true) => append!(text, "{:7} ", actor.tid),
        (false, false) => {}
    }
    if fields.has(Field::Cpu) {
        append!(text, "[{:03}] ", actor.cpu);
    }
    if fields.has(Field::Misc) {
        misc_letters(text, record_kind, misc);
    }
}

/// perf tests the mode's bits as if they were flags, so a mode can show as several letters.
fn misc_letters(text: &mut Vec<u8>, record_kind: u32, bits: u16) {
    let own: &[(u16, u8)] = match record_kind {
        kind::MMAP | kind::MMAP2 => &[(misc::MMAP_DATA, b'M')],
        kind::COMM => &[(misc::COMM_EXEC, b'E')],
        kind::SWITCH | kind::SWITCH_CPU_WIDE => &[
            (misc::SWITCH_OUT, b'S'),
            (misc::SWITCH_OUT | misc::SWITCH_OUT_PREEMPT, b'p'),
        ],
        _ => &[],
    };
    let start = text.len();
    let letters = (1..).zip(*b"KUHGg").chain(own.iter().copied());
    text.extend(
        letters
            .filter(|(mask, _)| bits & mask == *mask)
            .map(|(_, letter)| letter),
    );
    pad_from(text, start, 6);
}
