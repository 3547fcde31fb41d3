//! A call tree that also has the line of each call, and of each instruction.
//!
//! Functions and lines take turns on a path: `app; main; main.c:12; parse; parse.c:40`.

use super::collector::Collector;
use super::nodes::{Node, in_preorder, sorted};
use super::paths::Label;
use crate::FunctionName;
use ptframe_engine::{Decoding, EdgeId, ThreadContext, ThreadContextId};
use ptframe_images::SourceLine;
use ptframe_session::SpaceId;
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Frame, Framing, FunctionId, Inlining, Now, Observer, Run,
    Selected, of_thread,
};
use rustc_hash::FxHashMap;
use std::io;
use std::ops::Range;

/// The tree.
pub(crate) struct LineProfile {
    /// What a node's `function` refers to.
    pub subjects: Vec<Subject>,
    pub nodes: Vec<Node>,
    pub timed: bool,
    pub gaps: u64,
}

/// What a node stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Root,
    Thread(String),
    /// With the line at which its definition starts.
    Function(FunctionName, Option<SourceLine>),
    Line(SourceLine),
}

impl LineProfile {
    /// Decodes the trace. Without inlined frames, inlined code counts for the line that calls it.
    pub fn of(decoding: &Decoding, framing: &Framing) -> io::Result<LineProfile> {
        let timing = decoding.timing();
        let mut sink = Sink {
            decoding,
            inline: framing.has_inlined_frames(),
            collector: Collector::new(timing.matches_records),
            labels: Labels::default(),
            functions: Vec::new(),
            runs: FxHashMap::default(),
            threads: Vec::new(),
            is_selected: false,
        };
        ptframe_stacks::follow_frames(decoding, framing, &mut sink)?;
        let collected = sink.collector.finish();
        let mut all = sink.labels.subjects;
        let first_thread = all.len();
        let threads = collected.comms.iter();
        all.extend(threads.map(|comm| Subject::Thread(comm.to_string())));
        all.push(Subject::Root);
        let (subjects, ranks) = sorted(all);
        let rank = |label: Label| match label.function() {
            Ok(subject) => ranks[subject.0 as usize],
            Err(comm) => ranks[first_thread + comm as usize],
        };
        let root = ranks[ranks.len() - 1];
        Ok(LineProfile {
            nodes: in_preorder(&collected.paths, root, rank, timing.durations()),
            subjects,
            timed: timing.matches_records,
            gaps: decoding.losses().gaps(),
        })
    }

    /// What a node stands for.
    pub fn subject(&self, node: &Node) -> &Subject {
        &self.subjects[node.function as usize]
    }
}

/// Numbers functions and lines alike.
#[derive(Default)]
struct Labels {
    subjects: Vec<Subject>,
    lines: FxHashMap<SourceLine, Label>,
}

impl Labels {
    fn add(subjects: &mut Vec<Subject>, subject: Subject) -> Label {
        subjects.push(subject);
        Label::of_function(FunctionId(subjects.len() as u32 - 1))
    }

    fn of_line(&mut self, line: &SourceLine) -> Label {
        let entry = self.lines.entry(line.clone());
        *entry.or_insert_with(|| Labels::add(&mut self.subjects, Subject::Line(line.clone())))
    }
}

/// So many instructions of one line, or of none.
type LineRun = (u32, Option<Label>);

struct Sink<'a> {
    decoding: &'a Decoding<'a>,
    inline: bool,
    collector: Collector,
    labels: Labels,
    /// By [`FunctionId`]: its label, and for an inlined call that of its line.
    functions: Vec<Option<(Label, Option<Label>)>>,
    runs: FxHashMap<(EdgeId, Range<u32>), Vec<LineRun>>,
    /// The line that each thread's top frame has reached.
    threads: Vec<Option<Label>>,
    is_selected: bool,
}

impl Observer for Sink<'_> {
    /// The line of the frame's call.
    type Data = Option<Label>;

    fn enter(&mut self, change: Change<Self::Data>, id: FunctionId, entry: Entry) -> Self::Data {
        self.functions.resize(change.functions.all().len(), None);
        let (label, inlined_at) = *self.functions[id.0 as usize].get_or_insert_with(|| {
            let function = change.functions.get(id);
            let call = function.inlined.as_ref().and_then(|it| it.call.as_ref());
            let call = call.map(|line| self.labels.of_line(line));
            let subject = Subject::Function(FunctionName::of(function), function.first_line());
            (Labels::add(&mut self.labels.subjects, subject), call)
        });
        let reached = of_thread(&mut self.threads, change.now.thread).take();
        let is_outermost = change.callers.is_empty();
        let line = match inlined_at {
            _ if is_outermost => None,
            None if entry.is_call() => reached,
            line => line,
        };
        if let Some(line) = line {
            self.collector
                .descend(change.now, line, Entry::Resumed, false);
        }
        self.collector
            .descend(change.now, label, entry, is_outermost);
        line
    }

    fn leave(&mut self, change: Change<Self::Data>, frame: Frame<Self::Data>, _: Exit) {
        self.collector.ascend(change.now);
        if frame.data.is_some() {
            self.collector.ascend(change.now);
        }
        *of_thread(&mut self.threads, change.now.thread) = frame.data;
    }
}

impl CallSink for Sink<'_> {
    type Stop = io::Error;

    const BY_EDGE: bool = true;
    const INLINING: Inlining = Inlining::Exact;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        thread: &ThreadContext,
        selected: Selected,
    ) {
        self.is_selected = selected.run;
        self.collector.turn(before, id, thread, selected);
    }

    fn run(&mut self, now: &Now, run: &Run) {
        let known = self.runs.entry((run.id, run.part.clone()));
        let line_runs =
            known.or_insert_with(|| line_runs(self.decoding, run, self.inline, &mut self.labels));
        let reached = line_runs.last().and_then(|&(_, line)| line);
        *of_thread(&mut self.threads, now.thread) = reached;
        if !self.is_selected {
            return;
        }
        let mut now = *now;
        for &(length, line) in &*line_runs {
            let end = now.after(length);
            if let Some(line) = line {
                self.collector.descend(&now, line, Entry::Resumed, false);
                self.collector.ascend(&end);
            }
            now = end;
        }
    }
}

fn line_runs(decoding: &Decoding, run: &Run, inline: bool, labels: &mut Labels) -> Vec<LineRun> {
    let mut line_runs: Vec<LineRun> = Vec::new();
    for instruction in decoding.instructions_in(run.edge, run.part.clone()) {
        let space = SpaceId(run.edge.space);
        let position = decoding
            .session()
            .locate(space, instruction.address)
            .position();
        let line = if inline {
            position.line.as_ref()
        } else {
            position.line_at(0)
        };
        let line = line.map(|line| labels.of_line(line));
        match line_runs.last_mut() {
            Some((length, last)) if *last == line => *length += 1,
            _ => line_runs.push((1, line)),
        }
    }
    line_runs
}
