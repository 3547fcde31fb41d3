//! The tables `calls` and `call_paths`. A call's row is written when it ends, after those of the calls that it made.

use crate::names::{NameTables, ThreadIds};
use crate::schema::Table;
use crate::store::{Store, row};
use ptframe_engine::Timing;
use ptframe_stacks::{Change, Entry, Exit, Frame, FunctionId, Observer, ThreadId};
use rustc_hash::FxHashMap;

/// The path above all outermost frames. The viewer starts from this id.
const ROOT_PATH: u64 = 1;

const NO_CALL: u32 = 1;
const NO_RETURN: u32 = 2;
const JUMP: u32 = 4 | NO_RETURN;

/// A thread's totals so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub who: ThreadIds,
    pub branches: u64,
    pub cycles: u64,
    /// The id of its last sample that passed the filters.
    pub last_sample: u64,
    pub instructions_at_last_branch: u64,
    pub cycles_at_last_branch: u64,
}

pub(crate) struct Call {
    id: u64,
    path: u64,
    who: ThreadIds,
    sample: u64,
    /// The highest id that a sample before the call has.
    samples_before: u64,
    time: u64,
    instructions: u64,
    branches: u64,
    cycles: u64,
}

pub(crate) struct Calls<'a, S> {
    pub names: NameTables<'a, S>,
    timing: &'a Timing,
    /// How many samples there are.
    pub samples: u64,
    /// The sample of the branch that the stacks are following, or 0.
    pub current_sample: u64,
    threads: Vec<Progress>,
    calls: u64,
    paths: FxHashMap<(u64, FunctionId), u64>,
    /// By id, whether each path has its row yet.
    written_paths: Vec<bool>,
}

impl<'a, S: Store> Calls<'a, S> {
    pub fn new(mut names: NameTables<'a, S>, timing: &'a Timing) -> Self {
        names.rows.add(Table::CallPaths, row![ROOT_PATH, 0, 0, 0]);
        let (threads, paths) = Default::default();
        Calls {
            names,
            timing,
            samples: 0,
            current_sample: 0,
            threads,
            calls: 0,
            paths,
            written_paths: vec![true; 2],
        }
    }

    pub fn progress(&mut self, thread: ThreadId) -> &mut Progress {
        self.threads.resize(
            self.threads.len().max(thread.0 as usize + 1),
            Progress::default(),
        );
        &mut self.threads[thread.0 as usize]
    }
}

impl<S: Store> Observer for Calls<'_, S> {
    type Data = Call;

    fn enter(&mut self, change: Change<Call>, function: FunctionId, _: Entry) -> Call {
        let (caller, progress) = (
            change.callers.last().map(|frame| &frame.data),
            *self.progress(change.now.thread),
        );
        let path = *self
            .paths
            .entry((caller.map_or(ROOT_PATH, |caller| caller.path), function))
            .or_insert_with(|| {
                self.written_paths.push(false);
                self.written_paths.len() as u64 - 1
            });
        self.calls += 1;
        Call {
            id: self.calls,
            path,
            // The viewer shows a tree only as far as it has one name, so a thread's new name waits for a new stack.
            who: caller.map_or(progress.who, |caller| caller.who),
            sample: self.current_sample,
            samples_before: self.samples - u64::from(self.current_sample != 0),
            time: change.now.time,
            instructions: change.now.instructions,
            branches: progress.branches,
            cycles: progress.cycles,
        }
    }

    fn leave(&mut self, change: Change<Call>, frame: Frame<Call>, exit: Exit) {
        let (mut call, progress) = (frame.data, *self.progress(change.now.thread));
        // A call passes the filters if a sample within it did. Then so do its callers.
        if progress.last_sample <= call.samples_before {
            return;
        }
        // A frame that was found running may be older than its thread's first sample.
        if call.who.thread == 0 {
            call.who = progress.who;
        }
        let (parent, parent_path) = change
            .callers
            .last()
            .map_or((0, ROOT_PATH), |frame| (frame.data.id, frame.data.path));
        if !std::mem::replace(&mut self.written_paths[call.path as usize], true) {
            let function = change.functions.get(frame.function);
            let symbol = self.names.function(function);
            self.names.rows.add(
                Table::CallPaths,
                row![call.path, parent_path, symbol, function.address],
            );
        }
        let when = |condition: bool, flags: u32| if condition { flags } else { 0 };
        let flags = when(frame.entry == Entry::Jump, JUMP)
            | when(!frame.entry.is_call(), NO_CALL)
            | when(!matches!(exit, Exit::Return | Exit::Jump), NO_RETURN);
        let (call_time, return_time) = (
            self.timing.recording_time(call.time),
            self.timing.recording_time(change.now.time.max(call.time)),
        );
        self.names.note_calls(call.who.comm);
        self.names.rows.add(
            Table::Calls,
            row![
                call.id,
                call.who.thread,
                call.who.comm,
                call.path,
                call_time,
                return_time,
                progress.branches - call.branches,
                call.sample,
                self.current_sample,
                parent_path,
                flags,
                parent,
                change.now.instructions - call.instructions,
                progress.cycles.wrapping_sub(call.cycles),
            ],
        );
    }
}
