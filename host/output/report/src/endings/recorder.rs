//! The sink that fills the logs.

use super::Grain;
use super::lines::LineStarts;
use super::log::{Address, EventKind, OpenFrame, ThreadLog};
use crate::ThreadName;
use ptframe_engine::{At, Decoding, EdgeId, ThreadContext, ThreadContextId};
use ptframe_sdk::{Edge, branch};
use ptframe_session::SpaceId;
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, FunctionId, GapCause, Now, Observer, Run, Selected,
    ThreadId, of_thread,
};
use rustc_hash::FxHashMap;

pub(super) struct Recorder<'a> {
    decoding: &'a Decoding<'a>,
    count: usize,
    grain: Grain,
    has_inlined_frames: bool,
    lines: LineStarts,
    contexts: FxHashMap<ThreadContextId, ThreadName>,
    selected: Selected,
    threads: Vec<ThreadLog>,
}

impl<'a> Recorder<'a> {
    pub fn new(decoding: &'a Decoding<'a>, count: usize, grain: Grain, inline: bool) -> Self {
        Recorder {
            decoding,
            count,
            grain,
            has_inlined_frames: inline,
            lines: LineStarts::default(),
            contexts: FxHashMap::default(),
            selected: Selected::default(),
            threads: Vec::new(),
        }
    }

    /// The log of each thread that has run anything that is selected.
    pub fn finish(self) -> Vec<(ThreadName, ThreadLog)> {
        let named = |log: ThreadLog| Some((self.contexts[&log.last?.context].clone(), log));
        self.threads.into_iter().filter_map(named).collect()
    }

    #[inline(always)]
    fn logs_calls(&self) -> bool {
        self.selected.run && self.grain == Grain::Call
    }
}

impl Observer for Recorder<'_> {
    /// Whether the frame is inlined. The final stack gets those from its addresses.
    type Data = bool;

    #[inline(always)]
    fn enter(&mut self, change: Change<bool>, function: FunctionId, entry: Entry) -> bool {
        let logs_calls = self.logs_calls();
        let is_inlined =
            self.has_inlined_frames && change.functions.get(function).inlined.is_some();
        let log = of_thread(&mut self.threads, change.now.thread);
        if logs_calls {
            let at = if entry.is_call() && !is_inlined {
                log.source
            } else {
                Address::NONE
            };
            log.add(
                EventKind::Enter(function, entry),
                change.now,
                at,
                self.count,
            );
        } else if !self.selected.run {
            log.keep_final_frames();
        }
        if is_inlined {
            log.inlined_frames += 1;
            return true;
        }
        // After a jump, the caller still waits in the same call.
        if let Some(caller) = log.frames.last_mut()
            && entry.is_call()
            && entry != Entry::Jump
        {
            caller.at = log.source;
        }
        log.frames.push(OpenFrame {
            function,
            guessed: entry.is_guessed(),
            spans_gap: false,
            at: Address::NONE,
        });
        false
    }

    #[inline(always)]
    fn leave(&mut self, change: Change<bool>, frame: Frame<bool>, exit: Exit) {
        let logs_calls = self.logs_calls();
        let log = of_thread(&mut self.threads, change.now.thread);
        if !self.selected.run || exit == Exit::Lost {
            log.keep_final_frames();
        }
        let mut at = log.source;
        if frame.data {
            log.inlined_frames -= 1;
            at = Address::NONE;
        } else {
            log.frames.pop();
        }
        let kind = match exit {
            Exit::Return => EventKind::Return(frame.function),
            Exit::Unwound => EventKind::Unwind(frame.function),
            _ => return,
        };
        if logs_calls {
            log.add(kind, change.now, at, self.count);
        }
    }

    #[inline(always)]
    fn skimmed_branch(&mut self, thread: ThreadId, space: SpaceId, address: u64) {
        of_thread(&mut self.threads, thread).source = Address::new(space, address);
    }
}

impl CallSink for Recorder<'_> {
    type Stop = std::io::Error;

    const BY_EDGE: bool = true;

    fn turn(
        &mut self,
        _: Option<&Now>,
        id: ThreadContextId,
        context: &ThreadContext,
        selected: Selected,
    ) {
        self.selected = selected;
        self.contexts
            .entry(id)
            .or_insert_with(|| ThreadName::of(context));
    }

    #[inline]
    fn edge(&mut self, now: &Now, _: &At, _: EdgeId, edge: &Edge) {
        let log = of_thread(&mut self.threads, now.thread);
        if !ptframe_stacks::begins_trace(edge) {
            log.source = Address::new(SpaceId(edge.space), edge.source());
        }
        if std::mem::take(&mut log.has_gap) {
            if !self.selected.run {
                log.keep_final_frames();
            }
            log.mark_frames();
        }
    }

    fn run(&mut self, now: &Now, run: &Run) {
        if self.grain != Grain::Line || !self.selected.run {
            return;
        }
        let log = of_thread(&mut self.threads, now.thread);
        for start in self.lines.of(run, self.decoding) {
            if log.line.replace(start.line) != Some(start.line) {
                let address = run.edge.start.wrapping_add(start.distance);
                let at = Address::new(SpaceId(run.edge.space), address);
                log.add(EventKind::Line, &now.after(start.index), at, self.count);
            }
        }
    }

    #[inline]
    fn branch(&mut self, now: &Now, at: &At, edge: &Edge) {
        if !self.selected.run {
            return;
        }
        let log = of_thread(&mut self.threads, now.thread);
        let end = Now {
            time: at.time,
            instructions: now.instructions + u64::from(edge.instructions),
            ..*now
        };
        let leaves_trace = edge.is_taken() && ptframe_stacks::ends_trace(edge);
        log.position = if leaves_trace {
            log.source
        } else {
            Address::new(SpaceId(edge.target_space), edge.target)
        };
        log.last = Some(end);
        log.final_frames = None;
        if leaves_trace {
            log.add(
                EventKind::TraceEnd(edge.flags),
                &end,
                log.source,
                self.count,
            );
        } else if self.grain == Grain::Branch
            && edge.flags & branch::BRANCH != 0
            && !ptframe_stacks::begins_trace(edge)
        {
            let kind = if edge.is_taken() {
                EventKind::Taken(log.position)
            } else {
                EventKind::NotTaken
            };
            log.add(kind, &end, log.source, self.count);
        }
        // A loop on one line comes to it anew.
        if edge.is_taken() && (edge.start..edge.end).contains(&edge.target) {
            log.line = None;
        }
    }

    fn gap(&mut self, thread: Option<ThreadId>, ticks: u64, cause: GapCause, selected: bool) {
        let Some(thread) = thread else { return };
        let log = of_thread(&mut self.threads, thread);
        log.has_gap = true;
        if selected && let Some(last) = log.last {
            let now = Now {
                time: ticks,
                ..last
            };
            log.add(EventKind::Gap(cause), &now, log.position, self.count);
        }
    }
}
