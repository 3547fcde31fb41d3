//! The tables `calls` and `call_paths`. A call's row is written when it ends, after those of the
//! calls that it made.

use crate::names::{NameTables, ThreadIds};
use crate::schema::Table;
use crate::store::{Store, row};
use ptframe_engine::Timing;
use ptframe_stacks::{Change, Entry, Exit, Frame, FunctionId, Observer, ThreadId};
use rustc_hash::FxHashMap;

/// The path above all outermost frames. The viewer starts from this id.
const ROOT_PATH: u64 = 1;

// The bits of `calls.flags`.
const NO_CALL: u32 = 1;
const NO_RETURN: u32 = 2;
const JUMP: u32 = 4 | NO_RETURN;

/// A thread's totals so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct ThreadTotals {
    /// Its ids at its last selected edge.
    pub ids: ThreadIds,
    pub branches: u64,
    pub cycles: u64,
    /// The id of its last sample that passed the filters.
    pub last_sample: u64,
    pub instructions_at_last_branch: u64,
    pub cycles_at_last_branch: u64,
}

/// A call that has not ended. Its time and counts are its thread's when it began.
pub(crate) struct Call {
    id: u64,
    path: u64,
    thread: ThreadIds,
    /// The sample of the branch that began it, or 0.
    sample: u64,
    /// The highest id that a sample before the call has.
    samples_before: u64,
    time: u64,
    instructions: u64,
    branches: u64,
    cycles: u64,
}

/// Follows the call stacks, and adds the rows of calls and of their paths.
pub(crate) struct Calls<'a, S> {
    pub names: NameTables<'a, S>,
    timing: &'a Timing,
    /// How many samples there are, which is the id of the last.
    pub sample_count: u64,
    /// The sample of the branch that the stacks are following, or 0.
    pub current_sample: u64,
    threads: Vec<ThreadTotals>,
    call_count: u64,
    /// The id of each path, by that of its parent and its innermost function.
    paths: FxHashMap<(u64, FunctionId), u64>,
    /// By id, whether each path has its row yet.
    written_paths: Vec<bool>,
}

impl<'a, S: Store> Calls<'a, S> {
    pub fn new(mut names: NameTables<'a, S>, timing: &'a Timing) -> Self {
        names.rows.add(Table::CallPaths, row![ROOT_PATH, 0, 0, 0]);
        Calls {
            names,
            timing,
            sample_count: 0,
            current_sample: 0,
            threads: Vec::new(),
            call_count: 0,
            paths: FxHashMap::default(),
            written_paths: vec![true; ROOT_PATH as usize + 1],
        }
    }

    pub fn totals(&mut self, thread: ThreadId) -> &mut ThreadTotals {
        let index = thread.0 as usize;
        if index >= self.threads.len() {
            self.threads.resize(index + 1, ThreadTotals::default());
        }
        &mut self.threads[index]
    }

    fn path_id(&mut self, parent: u64, function: FunctionId) -> u64 {
        *self.paths.entry((parent, function)).or_insert_with(|| {
            self.written_paths.push(false);
            self.written_paths.len() as u64 - 1
        })
    }
}

fn call_flags(entry: Entry, exit: Exit) -> u32 {
    let mut flags = 0;
    if entry == Entry::Jump {
        flags |= JUMP;
    }
    if !entry.is_call() {
        flags |= NO_CALL;
    }
    if !matches!(exit, Exit::Return | Exit::Jump) {
        flags |= NO_RETURN;
    }
    flags
}

impl<S: Store> Observer for Calls<'_, S> {
    type Data = Call;

    fn enter(&mut self, change: Change<Call>, function: FunctionId, _: Entry) -> Call {
        let caller = change.callers.last().map(|frame| &frame.data);
        let totals = *self.totals(change.now.thread);
        let path = self.path_id(caller.map_or(ROOT_PATH, |caller| caller.path), function);
        self.call_count += 1;
        Call {
            id: self.call_count,
            path,
            // The viewer cuts a tree of calls where the comm changes. So a call keeps its caller's
            // comm, and a thread's new name shows only once its stack has been empty.
            thread: caller.map_or(totals.ids, |caller| caller.thread),
            sample: self.current_sample,
            samples_before: self.sample_count - u64::from(self.current_sample != 0),
            time: change.now.time,
            instructions: change.now.instructions,
            branches: totals.branches,
            cycles: totals.cycles,
        }
    }

    fn leave(&mut self, change: Change<Call>, frame: Frame<Call>, exit: Exit) {
        let mut call = frame.data;
        let totals = *self.totals(change.now.thread);
        // A call passes the filters if a sample within it did. Then so do its callers.
        if totals.last_sample <= call.samples_before {
            return;
        }
        // A frame that was found running may be older than its thread's first sample.
        if call.thread.thread == 0 {
            call.thread = totals.ids;
        }
        let caller = change.callers.last().map(|frame| &frame.data);
        let parent = caller.map_or(0, |caller| caller.id);
        let parent_path = caller.map_or(ROOT_PATH, |caller| caller.path);
        if !self.written_paths[call.path as usize] {
            self.written_paths[call.path as usize] = true;
            let function = change.functions.get(frame.function);
            let symbol = self.names.function(function);
            let row = row![call.path, parent_path, symbol, function.address];
            self.names.rows.add(Table::CallPaths, row);
        }
        let call_time = self.timing.recording_time(call.time);
        let return_time = self.timing.recording_time(change.now.time.max(call.time));
        self.names.note_calls(call.thread.comm);
        let row = row![
            call.id,
            call.thread.thread,
            call.thread.comm,
            call.path,
            call_time,
            return_time,
            totals.branches - call.branches,
            call.sample,
            self.current_sample,
            parent_path,
            call_flags(frame.entry, exit),
            parent,
            change.now.instructions - call.instructions,
            totals.cycles.wrapping_sub(call.cycles),
        ];
        self.names.rows.add(Table::Calls, row);
    }
}
