//! A timeline of calls in Perfetto's format, written while the trace is decoded.

mod labels;
mod options;
mod packets;
mod size;
mod track;

pub use options::TimelineOptions;
pub use size::estimate_bytes;

use crate::threads::ThreadName;
use crate::threads::gap_name;
use crate::{FunctionName, Weight};
use labels::{Label, Labels};
use packets::Packets;
use ptframe_engine::{At, Decoding, EdgeId, Order, ThreadContext, ThreadContextId};
use ptframe_sdk::{Edge, branch};
use ptframe_stacks::of_thread;
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, Framing, FunctionId, GapCause, Now, Observer, Selected,
    ThreadId,
};
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use track::{Mark, Output, Track};

/// The track for gaps that come before anything is known of their thread.
const STRAY_GAPS: u32 = u32::MAX;

/// Decodes the trace, and writes its timeline.
pub fn write_perfetto(
    decoding: &Decoding,
    framing: &Framing,
    options: TimelineOptions,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let mut labels = Labels::default();
    let untraced = labels.get("[untraced]", "pause", None);
    let switched_out = labels.get("[switched out]", "pause", None);
    let mut timeline = Timeline {
        decoding,
        out,
        output: Output {
            options,
            packets: Packets::new(),
            labels,
        },
        functions: Vec::new(),
        untraced,
        switched_out,
        contexts: FxHashMap::default(),
        selected: false,
        threads: Vec::new(),
        streams: Vec::new(),
        has_stray_gaps: false,
    };
    ptframe_stacks::follow_frames(decoding, framing, &mut timeline)?;
    for thread in &mut timeline.threads {
        thread.pause(thread.track.time(), None, &mut timeline.output);
    }
    timeline.flush()
}

#[derive(Default)]
struct ThreadTrack {
    track: Track,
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
}

/// The sink that writes the slices.
struct Timeline<'t> {
    decoding: &'t Decoding<'t>,
    out: &'t mut (dyn Write + Send),
    output: Output,
    /// Each function's label, and then that of a guessed frame of it.
    functions: Vec<[Option<Label>; 2]>,
    untraced: Label,
    switched_out: Label,
    contexts: FxHashMap<ThreadContextId, ThreadName>,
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
                let function = change.functions.get(id);
                let FunctionName {
                    mut name, binary, ..
                } = FunctionName::of(function);
                if function.inlined.is_some() {
                    name += FunctionName::INLINED;
                }
                if entry.is_guessed() {
                    name += " ?";
                }
                self.output
                    .labels
                    .get(&name, &binary, function.first_line())
            });
        self.close_gap(change.now);
        let thread = &mut self.threads[change.now.thread.0 as usize];
        let output = &mut self.output;
        thread
            .track
            .mark(Mark::Begin(label), change.now.instructions, output);
    }

    fn leave(&mut self, change: Change<()>, _: Frame<()>, _: Exit) {
        self.close_gap(change.now);
        let thread = &mut self.threads[change.now.thread.0 as usize];
        let output = &mut self.output;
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
            .or_insert_with(|| ThreadName::of(context));
    }

    #[inline]
    fn edge(&mut self, now: &Now, at: &At, _: EdgeId, edge: &Edge) {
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
    }

    #[inline]
    fn branch(&mut self, now: &Now, at: &At, edge: &Edge) {
        let thread = &mut self.threads[now.thread.0 as usize];
        let output = &mut self.output;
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

    /// The focus can change within an edge, and without any pause.
    fn refocus(&mut self, now: &Now, _: &ThreadContext, selected: Selected) {
        self.selected = selected.run;
        let thread = of_thread(&mut self.threads, now.thread);
        if thread.context.is_some() && thread.selected != selected.run {
            thread.selected = selected.run;
            let mark = Mark::Select(selected.run);
            thread.track.mark(mark, now.instructions, &mut self.output);
        }
    }

    fn payload(&mut self, now: &Now, value: u64) {
        let thread = of_thread(&mut self.threads, now.thread);
        if thread.context.is_some() {
            let mark = Mark::Payload(value);
            thread.track.mark(mark, now.instructions, &mut self.output);
        }
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, selected: bool) {
        if !selected {
            return;
        }
        let name = format!("[gap: {}]", gap_name(cause));
        let label = self.output.labels.get(&name, "gap", None);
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
