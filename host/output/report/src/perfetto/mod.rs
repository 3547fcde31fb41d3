//! A timeline of calls in Perfetto's format, written while the trace is decoded.

mod inlines;
mod labels;
mod packets;
mod track;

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

#[derive(Clone, Copy, Debug)]
pub struct TimelineOptions {
    /// With instructions, each of a thread's own stands for a nanosecond.
    pub clock: Weight,
    /// The most slices within each other.
    pub max_depth: usize,
    /// In the clock's unit.
    pub min_duration: u64,
    pub inlines: bool,
}

pub fn write_perfetto(
    decoding: &Decoding,
    options: TimelineOptions,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let mut labels = Labels::default();
    let (untraced, switched_out) = (
        labels.get("[untraced]", "pause"),
        labels.get("[switched out]", "pause"),
    );
    let (functions, actors, threads, streams) = Default::default();
    let mut timeline = Timeline {
        decoding,
        out,
        output: Output {
            options,
            packets: Packets::new(),
            labels,
        },
        inlines: Inlines::new(),
        functions,
        untraced,
        switched_out,
        actors,
        shown: false,
        threads,
        streams,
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
    /// Its last edge's actor, stream, time in ticks, and end in instructions.
    actor: Option<ThreadContextId>,
    stream: u32,
    ticks: u64,
    instructions: u64,
    shown: bool,
    /// Trace was lost since that edge.
    gap: Option<Label>,
}

impl ThreadTrack {
    /// The thread was not seen running until `time`, because of a gap or else for the reason in `label`.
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
                .interlude(label, start, end, gap.is_some(), output);
        }
    }

    /// Ends and begins inlined functions in the top frame.
    #[inline]
    fn inline(&mut self, chain: Chain, instructions: u64, inlines: &Inlines, output: &mut Output) {
        let Some(open) = self.frames.last_mut().filter(|open| **open != chain) else {
            return;
        };
        let (old, new) = (
            inlines.labels(std::mem::replace(open, chain)),
            inlines.labels(chain),
        );
        let common = old
            .iter()
            .zip(new)
            .take_while(|(old, new)| old == new)
            .count();
        let marks = old[common..]
            .iter()
            .map(|_| Mark::End)
            .chain(new[common..].iter().copied().map(Mark::Begin));
        marks.for_each(|mark| self.track.mark(mark, instructions, output));
    }
}

struct Timeline<'t> {
    decoding: &'t Decoding<'t>,
    out: &'t mut (dyn Write + Send),
    output: Output,
    inlines: Inlines,
    /// Each function's label, and then that of a guessed frame of it.
    functions: Vec<[Option<Label>; 2]>,
    untraced: Label,
    switched_out: Label,
    actors: FxHashMap<ThreadContextId, Thread>,
    shown: bool,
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
        let (time, since) = (self.nanoseconds(at.time), self.nanoseconds(at.since));
        let (thread, output) = (of_thread(&mut self.threads, now.thread), &mut self.output);
        if thread.actor != Some(at.thread)
            && thread.actor.map(|last| &self.actors[&last]) != Some(&self.actors[&at.thread])
        {
            thread.track.slices.uuid = now.thread.0 + 1;
            thread.track.slices.undescribed = Some(self.actors[&at.thread].clone());
        }
        if thread.shown && !self.shown {
            thread
                .track
                .mark(Mark::Show(false), now.instructions, output);
        }
        if begins || thread.gap.is_some() || thread.actor.is_none() {
            thread.pause(time, Some(self.untraced), output);
        } else if ran_last != Some(now.thread) || thread.stream != at.stream {
            thread.pause(since, Some(self.switched_out), output);
        }
        if self.shown && !thread.shown {
            thread.pause(time, None, output);
            thread
                .track
                .mark(Mark::Show(true), now.instructions, output);
        }
        (thread.actor, thread.stream, thread.shown) = (Some(at.thread), at.stream, self.shown);
    }

    /// The track of a thread whose frames change. After a gap, that can come before its next edge.
    #[inline]
    fn changing(&mut self, now: &Now) -> (&mut ThreadTrack, &mut Output, &Inlines) {
        if of_thread(&mut self.threads, now.thread).gap.is_some() {
            let time = self.nanoseconds(now.time);
            self.threads[now.thread.0 as usize].pause(time, None, &mut self.output);
        }
        (
            &mut self.threads[now.thread.0 as usize],
            &mut self.output,
            &self.inlines,
        )
    }
}

impl Observer for Timeline<'_> {
    type Data = ();

    fn enter(&mut self, change: Change<()>, id: FunctionId, entry: Entry) {
        self.functions
            .resize(change.functions.all().len(), [None; 2]);
        let label = *self.functions[id.0 as usize][usize::from(entry.is_guessed())]
            .get_or_insert_with(|| {
                let Function { name, binary } = Function::of(change.functions.get(id));
                self.output.labels.get(
                    &if entry.is_guessed() {
                        name + " ?"
                    } else {
                        name
                    },
                    &binary,
                )
            });
        let (thread, output, _) = self.changing(change.now);
        thread.frames.push(Chain::default());
        thread
            .track
            .mark(Mark::Begin(label), change.now.instructions, output);
    }

    fn leave(&mut self, change: Change<()>, _: Frame<()>, _: Exit) {
        let (thread, output, inlines) = self.changing(change.now);
        thread.inline(Chain::default(), change.now.instructions, inlines, output);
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
        actor: &ThreadContext,
        shown: Selected,
    ) {
        self.shown = shown.run;
        self.actors.entry(id).or_insert_with(|| Thread::of(actor));
    }

    #[inline]
    fn edge(&mut self, now: &Now, at: &At, id: EdgeId, edge: &Edge) {
        let (thread, begins) = (
            of_thread(&mut self.threads, now.thread),
            edge.flags & branch::TRACE_BEGIN != 0,
        );
        let goes_on = thread.actor == Some(at.thread)
            && thread.stream == at.stream
            && self.streams[at.stream as usize] == Some(now.thread)
            && thread.shown == self.shown
            && thread.gap.is_none();
        if begins || !goes_on {
            self.resume(now, at, begins);
        }
        let (thread, output) = (&mut self.threads[now.thread.0 as usize], &mut self.output);
        if self.shown && output.options.inlines {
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

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, shown: bool) {
        if !shown {
            return;
        }
        let (label, time) = (
            self.output
                .labels
                .get(&format!("[gap: {}]", gap_name(cause)), "gap"),
            self.nanoseconds(ticks),
        );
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
