//! One thread's slices: gives each start and end a time, and writes those that are not trimmed.

use super::labels::{Label, Labels};
use super::options::TimelineOptions;
use super::packets::Packets;
use crate::Weight;
use crate::threads::ThreadName;

/// Marks beyond this many between two timestamps are not spread, so that memory stays flat.
const MAX_WAITING: usize = 1 << 16;

/// What all tracks write to.
pub struct Output {
    pub options: TimelineOptions,
    pub packets: Packets,
    pub labels: Labels,
}

/// A change to the open slices.
#[derive(Clone, Copy)]
pub enum Mark {
    Begin(Label),
    End,
    /// The program has written this value to the trace.
    Payload(u64),
    /// The thread starts or stops being selected.
    Select(bool),
}

/// A trace has a timestamp only now and then, and the calls between two would all have no length.
/// So marks wait for the next timestamp, and are then spread up to it by their instructions.
#[derive(Default)]
pub struct Track {
    /// The last timestamp, and how many instructions had run by then.
    time: u64,
    instructions: u64,
    waiting: Vec<(u64, Mark)>,
    pub slices: Slices,
}

impl Track {
    pub fn time(&self) -> u64 {
        self.time
    }

    #[inline]
    pub fn mark(&mut self, mark: Mark, instructions: u64, output: &mut Output) {
        if output.options.clock == Weight::Instructions {
            self.slices.apply(mark, instructions, output);
            return;
        }
        self.waiting.push((instructions, mark));
        if self.waiting.len() >= MAX_WAITING {
            self.run_to(self.time, instructions, output);
        }
    }

    /// The thread has run without a break until `time`.
    pub fn run_to(&mut self, time: u64, instructions: u64, output: &mut Output) {
        // Before its first timestamp, a thread has no time to start from.
        let start = if self.time == 0 { time } else { self.time };
        let span = time.saturating_sub(start);
        let length = instructions.saturating_sub(self.instructions).max(1);
        for (at, mark) in self.waiting.drain(..) {
            let share =
                u128::from(span) * u128::from(at.saturating_sub(self.instructions).min(length));
            self.slices
                .apply(mark, start + (share / u128::from(length)) as u64, output);
        }
        self.time = start + span;
        self.instructions = instructions;
    }

    /// The thread goes on at `time`, after a break that has no marks.
    pub fn skip_to(&mut self, time: u64, instructions: u64, output: &mut Output) {
        self.run_to(
            if self.time == 0 { time } else { self.time },
            instructions,
            output,
        );
        self.time = self.time.max(time);
        self.waiting.shrink_to(1 << 8);
    }
}

/// A slice is written only once it is known to be long enough, which is when it ends or when one
/// inside it is written.
#[derive(Default)]
pub struct Slices {
    pub uuid: u32,
    /// The thread's name, until that has been written.
    pub undescribed: Option<ThreadName>,
    open: Vec<(Label, u64)>,
    /// How many of `open` have had their start written.
    written: usize,
    selected: bool,
}

impl Slices {
    #[inline]
    fn apply(&mut self, mark: Mark, time: u64, output: &mut Output) {
        match mark {
            Mark::Begin(label) => self.open.push((label, time)),
            Mark::End => {
                if self.selected && !self.open.is_empty() {
                    self.end(self.open.len() - 1, time, output);
                }
                self.open.pop();
            }
            Mark::Payload(value) => {
                let depth = if self.selected {
                    output.options.max_depth
                } else {
                    0
                };
                self.write_starts(depth, output);
                output.packets.payload(self.uuid, time, value);
            }
            Mark::Select(true) => {
                for (_, start) in &mut self.open {
                    *start = time;
                }
                self.selected = true;
            }
            Mark::Select(false) => {
                for depth in (0..self.open.len()).rev() {
                    self.end(depth, time, output);
                }
                self.selected = false;
            }
        }
    }

    #[inline]
    fn end(&mut self, depth: usize, time: u64, output: &mut Output) {
        let is_long = time.saturating_sub(self.open[depth].1) >= output.options.min_duration;
        if depth < self.written || is_long && depth < output.options.max_depth {
            self.write_starts(depth + 1, output);
            output.packets.end(self.uuid, time);
            self.written = depth;
        }
    }

    fn write_starts(&mut self, count: usize, output: &mut Output) {
        if let Some(thread) = self.undescribed.take() {
            output
                .packets
                .thread(self.uuid, thread.pid, thread.tid, &thread.comm);
        }
        for &(label, start) in self.open.iter().take(count).skip(self.written) {
            let label = output.labels.intern(label, &mut output.packets);
            output.packets.begin(self.uuid, start, label);
            self.written += 1;
        }
    }

    /// Writes a slice with nothing in it on top of the open ones. A gap is never trimmed.
    pub fn write_pause(
        &mut self,
        label: Label,
        start: u64,
        end: u64,
        is_gap: bool,
        output: &mut Output,
    ) {
        let TimelineOptions {
            min_duration,
            max_depth,
            ..
        } = output.options;
        if is_gap
            || self.selected && end - start >= min_duration.max(1) && self.open.len() < max_depth
        {
            self.write_starts(if self.selected { max_depth } else { 0 }, output);
            let label = output.labels.intern(label, &mut output.packets);
            output.packets.begin(self.uuid, start, label);
            output.packets.end(self.uuid, end);
        }
    }
}
