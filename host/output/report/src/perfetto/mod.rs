//! A timeline of calls in Perfetto's format, written while the trace is decoded.

mod inlines;
mod labels;
mod options;
mod packets;
mod track;

pub use options::TimelineOptions;

use crate::names::Thread;
use crate::threads::{gap_name, of_thread};
use crate::{Function, Weight};
use inlines::{Chain, Inlines};
use labels::{Label, Labels};
use packets::Packets;
use ptframe_engine::{At, Decoding, EdgeId, Order, ThreadContext, ThreadContextId};
use ptframe_sdk::{Edge, branch};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, GapCause, Now, Observer, Selected, ThreadId,
};
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use track::{Mark, Output, Track};

/// The track for gaps that come before anything is known of their thread.
const STRAY_GAPS: u32 = u32::MAX;

/// Decodes the trace, and writes its timeline.
pub fn write_perfetto(
    decoding: &Decoding,
    options: TimelineOptions,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let mut labels = Labels::default();
    let untraced = labels.get("[untraced]", "pause");
    let switched_out = labels.get("[switched out]", "pause");
    let mut timeline = Timeline {
        decoding,
        out,
        output: Output {
            options,
            packets: Packets::new(),
            labels,
        },
        inlines: Inlines::new(),
        functions: Vec::new(),
        untraced,
        switched_out,
        contexts: FxHashMap::default(),
        selected: false,
        threads: Vec::new(),
        streams: Vec::new(),
        has_stray_gaps: false,
    };
    ptframe_stacks::follow_calls(decoding, &mut timeline)?;
    for thread in &mut timeline.threads {
        thread.pause(thread.track.time(), None, &mut timeline.output);
    }
    timeline.flush()
}

#[derive(Default)]
struct ThreadTrack {
    track: Track,
    /// For each frame, the inlined functions that are open in it.
    frames: Vec<Chain>,
    /// Its last edge's context, stream, time in ticks, and end in instructions.
    context: Option<ThreadContextId>,
    stream: u32,
    ticks: u64,
    instructions: u64,
    selected: bool,
    /// Trace was lost since that edge.
    gap: Option<Label>,
}

impl ThreadTrack {
    /// The thread was not seen running until `time`, because of a gap or else for the reason in
    /// `label`.
    fn pause(&mut self, time: u64, label: Option<Label>, output: &mut Output) {
        let before = self.track.time();
        self.track.skip_to(time, self.instructions, output);
        let (start, end) = match output.options.clock {
            Weight::Instructions => (self.instructions, self.instructions),
            Weight::Time => (if before == 0 { time } else { before }, self.track.time()),
        };
        let gap = self.gap.take();
        if let Some(label) = gap.or(label) {
            self.track
                .slices
                .write_pause(label, start, end, gap.is_some(), output);
        }
    }

    /// Ends and begins inlined functions in the top frame.
    #[inline]
    fn inline(&mut self, chain: Chain, instructions: u64, inlines: &Inlines, output: &mut Output) {
        let Some(open) = self.frames.last_mut().filter(|open| **open != chain) else {
            return;
        };
        let old = inlines.labels(*open);
        let new = inlines.labels(chain);
        *open = chain;
        let common = old
            .iter()
            .zip(new)
            .take_while(|(old, new)| old == new)
            .count();
        for _ in &old[common..] {
            self.track.mark(Mark::End, instructions, output);
        }
        for &label in &new[common..] {
            self.track.mark(Mark::Begin(label), instructions, output);
        }
    }
}

/// The sink that writes the slices.
struct Timeline<'t> {
    decoding: &'t Decoding<'t>,
    out: &'t mut (dyn Write + Send),
    output: Output,
    inlines: Inlines,
    /// Each function's label, and then that of a guessed frame of it.
    functions: Vec<[Option<Label>; 2]>,
    untraced: Label,
    switched_out: Label,
    contexts: FxHashMap<ThreadContextId, Thread>,
    selected: bool,
    threads: Vec<ThreadTrack>,
    /// The thread that ran last on each stream.
    streams: Vec<Option<ThreadId>>,
    has_stray_gaps: bool,
}

impl Timeline<'_> {
    fn nanoseconds(&self, ticks: u64) -> u64 {
        if self.output.options.clock == Weight::Time {
            self.decoding.timing().nanoseconds(ticks)
        } else {
            0
        }
    }

    /// Deals with what lies between the thread's last edge and this one.
    #[cold]
    fn resume(&mut self, now: &Now, at: &At, begins: bool) {
        self.streams
            .resize(self.streams.len().max(at.stream as usize + 1), None);
        let ran_last = self.streams[at.stream as usize].replace(now.thread);
        let time = self.nanoseconds(at.time);
        let since = self.nanoseconds(at.since);
        let thread = of_thread(&mut self.threads, now.thread);
        let output = &mut self.output;
        if thread.context != Some(at.thread)
            && thread.context.map(|last| &self.contexts[&last]) != Some(&self.contexts[&at.thread])
        {
            thread.track.slices.uuid = now.thread.0 + 1;
            thread.track.slices.undescribed = Some(self.contexts[&at.thread].clone());
        }
        if thread.selected && !self.selected {
            thread
                .track
                .mark(Mark::Select(false), now.instructions, output);
        }
        if begins || thread.gap.is_some() || thread.context.is_none() {
            thread.pause(time, Some(self.untraced), output);
        } else if ran_last != Some(now.thread) || thread.stream != at.stream {
            thread.pause(since, Some(self.switched_out), output);
        }
        if self.selected && !thread.selected {
            thread.pause(time, None, output);
            thread
                .track
                .mark(Mark::Select(true), now.instructions, output);
        }
        thread.context = Some(at.thread);
        thread.stream = at.stream;
        thread.selected = self.selected;
    }

    /// Writes a gap that the thread has had. After one, its frames can change before its next edge.
    #[inline]
    fn close_gap(&mut self, now: &Now) {
        if of_thread(&mut self.threads, now.thread).gap.is_some() {
            let time = self.nanoseconds(now.time);
            self.threads[now.thread.0 as usize].pause(time, None, &mut self.output);
        }
    }
}

impl Observer for Timeline<'_> {
    type Data = ();

    fn enter(&mut self, change: Change<()>, id: FunctionId, entry: Entry) {
        self.functions
            .resize(change.functions.all().len(), [None; 2]);
        let label = *self.functions[id.0 as usize][usize::from(entry.is_guessed())]
            .get_or_insert_with(|| {
                let Function { mut name, binary } = Function::of(change.functions.get(id));
                if entry.is_guessed() {
                    name += " ?";
                }
                self.output.labels.get(&name, &binary)
            });
        self.close_gap(change.now);
        let thread = &mut self.threads[change.now.thread.0 as usize];
        let output = &mut self.output;
        thread.frames.push(Chain::default());
        thread
            .track
            .mark(Mark::Begin(label), change.now.instructions, output);
    }

    fn leave(&mut self, change: Change<()>, _: Frame<()>, _: Exit) {
        self.close_gap(change.now);
        let thread = &mut self.threads[change.now.thread.0 as usize];
        let output = &mut self.output;
        thread.inline(
            Chain::default(),
            change.now.instructions,
            &self.inlines,
            output,
        );
        thread.frames.pop();
        thread
            .track
            .mark(Mark::End, change.now.instructions, output);
    }
}

impl CallSink for Timeline<'_> {
    type Stop = std::io::Error;

    const BY_EDGE: bool = true;
    /// Packets are written as they come, so their order must not depend on how the trace was split.
    const ORDER: Order = Order::Time;

    fn turn(
        &mut self,
        _: Option<&Now>,
        id: ThreadContextId,
        context: &ThreadContext,
        selected: Selected,
    ) {
        self.selected = selected.run;
        self.contexts
            .entry(id)
            .or_insert_with(|| Thread::of(context));
    }

    #[inline]
    fn edge(&mut self, now: &Now, at: &At, id: EdgeId, edge: &Edge) {
        let thread = of_thread(&mut self.threads, now.thread);
        let begins = edge.flags & branch::TRACE_BEGIN != 0;
        let goes_on = thread.context == Some(at.thread)
            && thread.stream == at.stream
            && self.streams[at.stream as usize] == Some(now.thread)
            && thread.selected == self.selected
            && thread.gap.is_none();
        if begins || !goes_on {
            self.resume(now, at, begins);
        }
        let thread = &mut self.threads[now.thread.0 as usize];
        let output = &mut self.output;
        if self.selected && output.options.inlines {
            self.inlines
                .learn(id, edge, self.decoding, &mut output.labels);
            for &(before, chain) in self.inlines.changes(id) {
                thread.inline(
                    chain,
                    now.instructions + u64::from(before),
                    &self.inlines,
                    output,
                );
            }
        }
        thread.instructions = now.instructions + u64::from(edge.instructions);
        if std::mem::replace(&mut thread.ticks, at.time) != at.time
            && output.options.clock == Weight::Time
        {
            thread.track.run_to(
                self.decoding.timing().nanoseconds(at.time),
                thread.instructions,
                output,
            );
        }
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, selected: bool) {
        if !selected {
            return;
        }
        let name = format!("[gap: {}]", gap_name(cause));
        let label = self.output.labels.get(&name, "gap");
        let time = self.nanoseconds(ticks);
        if let Some(thread) = thread {
            of_thread(&mut self.threads, thread)
                .gap
                .get_or_insert(label);
            return;
        }
        let Output {
            packets, labels, ..
        } = &mut self.output;
        if !std::mem::replace(&mut self.has_stray_gaps, true) {
            packets.global_track(STRAY_GAPS, "Gaps outside threads");
        }
        let label = labels.intern(label, packets);
        packets.begin(STRAY_GAPS, time, label);
        packets.end(STRAY_GAPS, time);
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.output.packets.bytes)?;
        self.output.packets.bytes.clear();
        Ok(())
    }
}
