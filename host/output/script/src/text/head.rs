//! The start of a line: thread, CPU, time and period.

use super::format::{EventFormat, TextFormat};
use super::span::Span;
use crate::digits::{fixed_decimal, pad_from, padded_decimal, spaces};
use crate::fields::Field;
use ptframe_engine::{ThreadContext, ThreadContextId};
use ptframe_perf_data::{ClockData, kind, misc};
use ptframe_samples::{Sample, Stamp};
use ptframe_text::{append, escape};
use rustc_hash::FxHashMap;
use std::ops::Range;

const NANOS_PER_SECOND: u64 = 1_000_000_000;
const NANOS_PER_MICRO: u64 = 1000;

/// The size of the block in which a head is copied.
pub const HEAD_BLOCK: usize = 64;
/// How large [`Head::branch_text`] may grow, so that it stays in the CPU's cache.
const MAX_BRANCH_TEXT: usize = 8 << 10;
/// With many threads it may grow further, by this much for each.
const BRANCH_TEXT_PER_THREAD: usize = 64;

// The widths of perf's columns.
const COMM_WIDTH: usize = 16;
const MISC_WIDTH: usize = 6;
const SECONDS_WIDTH: usize = 5;
const PERIOD_WIDTH: usize = 10;

/// All that the head of a sample from the trace depends on.
#[derive(Clone, Copy, PartialEq)]
struct HeadKey {
    thread: ThreadContextId,
    event: usize,
    time: u64,
    period: u64,
}

/// The latest head of a thread's branches.
#[derive(Default)]
struct BranchHead {
    /// The times that print the same.
    times: Range<u64>,
    /// Its part of [`Head::branch_text`].
    text: Span,
}

/// Renders heads, and keeps those that will recur.
#[derive(Default)]
pub struct Head {
    /// The head that was rendered last.
    last: Vec<u8>,
    /// What `last` shows, if it can be used again.
    last_key: Option<HeadKey>,
    /// The columns before the time, for each thread context and event.
    thread_columns: FxHashMap<(ThreadContextId, usize), Box<[u8]>>,
    /// A head for each thread context, because CPUs take turns far more often than the printed time
    /// changes.
    branch_heads: Vec<BranchHead>,
    /// The text of those heads. Each is followed by padding, so that it can be copied as a block.
    pub branch_text: Vec<u8>,
    /// The time from which relative times count.
    base_time: Option<u64>,
}

impl Head {
    /// Appends the head of a sample's line.
    #[inline]
    pub fn print(&mut self, text: &mut Vec<u8>, format: &TextFormat, sample: &Sample) {
        let key = sample.thread_id.map(|thread| HeadKey {
            thread,
            event: sample.event,
            time: sample.time,
            period: sample.period,
        });
        if key != self.last_key || key.is_none() {
            self.render(format, sample);
            // With `--deltatime`, a second line of the same time shows 0.
            self.last_key = if format.options.delta_time { None } else { key };
        }
        text.extend_from_slice(&self.last);
    }

    /// Returns the head of a branch as a part of [`Head::branch_text`], if it is there already.
    #[inline]
    pub fn cached_for_branch(&self, stamp: &Stamp) -> Option<Span> {
        let head = self.branch_heads.get(stamp.thread_id.0 as usize)?;
        head.times.contains(&stamp.time).then_some(head.text)
    }

    /// Forgets the heads of branches if they have piled up. Their spans are then invalid.
    pub fn trim(&mut self) {
        let limit = MAX_BRANCH_TEXT.max(self.branch_heads.len() * BRANCH_TEXT_PER_THREAD);
        if self.branch_text.len() > limit {
            self.branch_text.clear();
            self.branch_heads.clear();
        }
    }

    /// Adds the head of a branch to [`Head::branch_text`], and returns where it is.
    pub fn render_for_branch(&mut self, format: &TextFormat, stamp: &Stamp) -> Span {
        let sample = Sample {
            thread_id: Some(stamp.thread_id),
            ..Sample::new(stamp.event, stamp.thread, stamp.time)
        };
        self.render(format, &sample);
        self.last_key = None;

        // The microseconds of the time of day do not change together with those of the time.
        let shows_time_of_day = format.events[stamp.event].fields.has(Field::TimeOfDay);
        let times = if format.options.nanoseconds || shows_time_of_day {
            stamp.time..stamp.time.saturating_add(1)
        } else {
            let first = stamp.time - stamp.time % NANOS_PER_MICRO;
            first..first.saturating_add(NANOS_PER_MICRO)
        };
        let text = Span::append(&mut self.branch_text, &self.last);
        self.branch_text.extend_from_slice(&[0; HEAD_BLOCK]);

        let index = stamp.thread_id.0 as usize;
        if index >= self.branch_heads.len() {
            self.branch_heads.resize_with(index + 1, Default::default);
        }
        self.branch_heads[index] = BranchHead { times, text };
        text
    }

    /// Renders a sample's head into `last`.
    fn render(&mut self, format: &TextFormat, sample: &Sample) {
        let event = &format.events[sample.event];
        let mut text = std::mem::take(&mut self.last);
        text.clear();
        if let Some(id) = sample.thread_id {
            let entry = self.thread_columns.entry((id, sample.event));
            let columns = entry.or_insert_with(|| {
                let mut columns = Vec::new();
                thread_columns(&mut columns, event, sample.thread, kind::SAMPLE, 0);
                columns.into()
            });
            text.extend_from_slice(columns);
        } else {
            let misc = sample.extras.map_or(0, |extras| extras.misc);
            thread_columns(&mut text, event, sample.thread, kind::SAMPLE, misc);
        }
        self.time(&mut text, format, event, sample.time);
        if event.fields.has(Field::Period) {
            padded_decimal(&mut text, sample.period, PERIOD_WIDTH);
            text.push(b' ');
        }
        self.last = text;
    }

    /// Appends the fields `tod` and `time`, as far as the event has them.
    #[inline]
    pub fn time(
        &mut self,
        text: &mut Vec<u8>,
        format: &TextFormat,
        event: &EventFormat,
        mut time: u64,
    ) {
        let options = format.options;
        if let Some(clock) = &format.time_of_day
            && event.fields.has(Field::TimeOfDay)
        {
            time_of_day(text, clock, time, options.nanoseconds);
        }
        if !event.fields.has(Field::Time) {
            return;
        }
        if options.relative_time || options.delta_time {
            let base = match self.base_time {
                None | Some(0) => time,
                Some(base) => base,
            };
            self.base_time = Some(if options.delta_time { time } else { base });
            time = time.saturating_sub(base);
        }
        padded_decimal(text, time / NANOS_PER_SECOND, SECONDS_WIDTH);
        fraction(text, time, options.nanoseconds);
        text.extend_from_slice(b": ");
    }
}

/// Appends the decimal point and the fraction of a second.
#[inline]
fn fraction(text: &mut Vec<u8>, time: u64, nanoseconds: bool) {
    text.push(b'.');
    let nanos = (time % NANOS_PER_SECOND) as u32;
    if nanoseconds {
        fixed_decimal::<9>(text, nanos);
    } else {
        fixed_decimal::<6>(text, nanos / NANOS_PER_MICRO as u32);
    }
}

fn time_of_day(text: &mut Vec<u8>, clock: &ClockData, time: u64, nanoseconds: bool) {
    let elapsed = time.wrapping_sub(clock.clockid_time_ns);
    let wall_time = clock.wall_clock_ns.wrapping_add(elapsed);
    let local = jiff::Timestamp::from_second((wall_time / NANOS_PER_SECOND) as i64)
        .unwrap_or_default()
        .to_zoned(jiff::tz::TimeZone::system());
    append!(text, "{}", local.strftime("%F %H:%M:%S"));
    fraction(text, wall_time, nanoseconds);
    text.push(b' ');
}

/// Appends the columns before the time. `record_kind` and `misc` are from the record's header.
pub fn thread_columns(
    text: &mut Vec<u8>,
    event: &EventFormat,
    thread: &ThreadContext,
    record_kind: u32,
    misc: u16,
) {
    let fields = event.fields;
    if let Some((machine_pid, vcpu)) = thread.guest {
        if fields.has(Field::MachinePid) {
            append!(text, "VM:{machine_pid:5} ");
        }
        if fields.has(Field::Vcpu) {
            append!(text, "VCPU:{vcpu:03} ");
        }
    }
    if fields.has(Field::Comm) {
        if !event.shows_chains {
            spaces(text, COMM_WIDTH.saturating_sub(thread.comm.len()));
        }
        escape(text, thread.comm.as_bytes());
        text.push(b' ');
    }
    if fields.has(Field::Pid) && fields.has(Field::Tid) {
        append!(text, "{:7}/{:<7} ", thread.pid, thread.tid);
    } else if fields.has(Field::Pid) {
        append!(text, "{:7} ", thread.pid);
    } else if fields.has(Field::Tid) {
        append!(text, "{:7} ", thread.tid);
    }
    if fields.has(Field::Cpu) {
        append!(text, "[{:03}] ", thread.cpu);
    }
    if fields.has(Field::Misc) {
        misc_letters(text, record_kind, misc);
    }
}

/// Appends the field `misc`. perf tests the numbers of the CPU modes as if they were flags, so one
/// mode can show as several letters.
fn misc_letters(text: &mut Vec<u8>, record_kind: u32, bits: u16) {
    const MODES: [(u16, u8); 5] = [(1, b'K'), (2, b'U'), (3, b'H'), (4, b'G'), (5, b'g')];
    let of_kind: &[(u16, u8)] = match record_kind {
        kind::MMAP | kind::MMAP2 => &[(misc::MMAP_DATA, b'M')],
        kind::COMM => &[(misc::COMM_EXEC, b'E')],
        kind::SWITCH | kind::SWITCH_CPU_WIDE => &[
            (misc::SWITCH_OUT, b'S'),
            (misc::SWITCH_OUT | misc::SWITCH_OUT_PREEMPT, b'p'),
        ],
        _ => &[],
    };
    let start = text.len();
    for &(mask, letter) in MODES.iter().chain(of_kind) {
        if bits & mask == mask {
            text.push(letter);
        }
    }
    pad_from(text, start, MISC_WIDTH);
}
