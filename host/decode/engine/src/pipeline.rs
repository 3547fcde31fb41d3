//! Spreads decoding and rendering over the threads, and writes the results in order.
//!
//! No thread has a fixed role. Each takes the next window if the merge is free and has one, and otherwise decodes a
//! segment ahead. With one thread that is a plain loop, and with many none of them only waits.

use crate::decoded_segment::{DecodedSegment, SegmentRecorder};
use crate::edge_table::lock;
use crate::merge::{Merge, Next};
use crate::services;
use crate::{Decoding, EdgeTable, Window};
use ptframe_sdk::driver::Worker;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A window with more text than this waits for its turn and writes as it goes, which bounds memory.
const LARGEST_BUFFER: usize = 8 << 20;
/// The same for a window whose turn it is, which writes while its text is still in the CPU's cache.
const PROMPT_BUFFER: usize = 256 << 10;
const SERIAL_WINDOW_TOKENS: usize = 64 << 10;

impl Decoding<'_> {
    /// Calls `visit` for each window in order, one call at a time, while the other threads decode ahead.
    pub fn in_order(
        &self,
        mut visit: impl FnMut(&Window, &EdgeTable) -> io::Result<()> + Send,
    ) -> io::Result<()> {
        self.write_serially(&mut io::sink(), |window, edge_table, output| {
            visit(window, edge_table).unwrap_or_else(|error| output.fail(error));
        })?;
        self.wrote_nothing.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// The same for a renderer whose state runs across windows. What it renders is written to `out`.
    pub fn write_serially(
        &self,
        out: &mut (dyn Write + Send),
        render: impl FnMut(&Window, &EdgeTable, &mut Output) + Send,
    ) -> io::Result<()> {
        self.run(out, SERIAL_WINDOW_TOKENS, render, || {
            |_: &Window, _: &EdgeTable, _: &mut Output| {}
        })
    }

    /// Renders windows of about `window_tokens` tokens in parallel, and writes the results to `out` in order.
    /// `new_renderer` is called once for each thread.
    pub fn write_in_parallel<R: FnMut(&Window, &EdgeTable, &mut Output)>(
        &self,
        out: &mut (dyn Write + Send),
        window_tokens: usize,
        new_renderer: impl Fn() -> R + Sync,
    ) -> io::Result<()> {
        self.run(out, window_tokens, |_, _, _| {}, new_renderer)
    }

    fn run<R: FnMut(&Window, &EdgeTable, &mut Output)>(
        &self,
        out: &mut (dyn Write + Send),
        window_tokens: usize,
        render_serially: impl FnMut(&Window, &EdgeTable, &mut Output) + Send,
        new_renderer: impl Fn() -> R + Sync,
    ) -> io::Result<()> {
        let serial = Mutex::new((Merge::new(self, window_tokens), render_serially));
        let state = State {
            started: vec![false; self.plan.len()],
            ..State::default()
        };
        let shared = Shared {
            state: Mutex::new(state),
            changed: Condvar::new(),
            out: Mutex::new(out),
        };
        let work = (self.planned_bytes >> 12) as usize + (self.recording().records().len() >> 10);
        self.on_each_thread(work.max(self.plan.len()), || {
            let _stop_others = StopOnPanic(&shared);
            let mut worker = self.instance().map(|instance| instance.worker());
            let (mut edge_table, mut render) = (EdgeTable::default(), new_renderer());
            while let Some(task) = shared.next_task(self.settings().jobs) {
                match task {
                    Task::Decode(index) => self.decode_ahead(&shared, worker.as_mut(), index),
                    Task::Merge(number) => {
                        let mut guard = lock(&serial);
                        let (merge, render_serially) = &mut *guard;
                        let Some(window) = shared.next_window(merge) else {
                            continue;
                        };
                        edge_table.catch_up(&lock(&self.interner).edge_table);
                        let mut output = shared.output(number);
                        render_serially(&window, &edge_table, &mut output);
                        drop(guard);
                        shared.change(|state| {
                            (state.merging, state.windows_made) = (false, number + 1)
                        });
                        render(&window, &edge_table, &mut output);
                        output.finish();
                    }
                }
            }
        });
        self.wrote_nothing
            .store(!lock(&shared.state).has_written, Ordering::Relaxed);
        let error = lock(&shared.state).error.take();
        error.map_or_else(|| lock(&shared.out).flush(), Err)
    }

    fn decode_ahead(&self, shared: &Shared, worker: Option<&mut Worker>, index: usize) {
        let mut recorder = SegmentRecorder::default();
        if let Some(worker) = worker {
            services::decode(self, worker, &self.plan[index], &mut recorder);
        }
        match recorder.finish() {
            Ok(tape) => drop(shared.change(|state| state.tapes.insert(index, tape))),
            Err(error) => shared.fail(error),
        }
    }
}

enum Task {
    /// An index into the plan.
    Decode(usize),
    /// Make and render the window with this number.
    Merge(u64),
}

#[derive(Default)]
struct State {
    /// Which entries of the plan a thread has taken, and the first that none has.
    started: Vec<bool>,
    first_unstarted: usize,
    /// How many of those the merge has not loaded yet.
    ahead: usize,
    tapes: BTreeMap<usize, DecodedSegment>,
    /// The entry that the merge waits for.
    needed: Option<usize>,
    merging: bool,
    done: bool,
    windows_made: u64,
    windows_written: u64,
    has_written: bool,
    /// The text of windows that were finished before their turn.
    parked: BTreeMap<u64, Vec<u8>>,
    spare_buffers: Vec<Vec<u8>>,
    error: Option<io::Error>,
}

impl State {
    fn task(&mut self, jobs: usize) -> Option<Task> {
        let can_merge = !self.merging
            && self
                .needed
                .is_none_or(|index| self.tapes.contains_key(&index));
        if can_merge && self.windows_made - self.windows_written < 2 * jobs as u64 {
            self.merging = true;
            return Some(Task::Merge(self.windows_made));
        }
        while self.started.get(self.first_unstarted) == Some(&true) {
            self.first_unstarted += 1;
        }
        let urgent = self.needed.filter(|&index| !self.started[index]);
        let room = self.ahead <= jobs && self.first_unstarted < self.started.len();
        let index = urgent.or(room.then_some(self.first_unstarted))?;
        self.started[index] = true;
        self.ahead += 1;
        Some(Task::Decode(index))
    }
}

struct Shared<'a> {
    state: Mutex<State>,
    changed: Condvar,
    out: Mutex<&'a mut (dyn Write + Send)>,
}

impl<'a> Shared<'a> {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_all();
        result
    }

    fn wait<'g>(&self, state: MutexGuard<'g, State>) -> MutexGuard<'g, State> {
        self.changed
            .wait(state)
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn fail(&self, error: io::Error) {
        self.change(|state| {
            state.error.get_or_insert(error);
            state.done = true;
        });
    }

    fn next_task(&self, jobs: usize) -> Option<Task> {
        let mut state = lock(&self.state);
        while !state.done {
            if let Some(task) = state.task(jobs) {
                return Some(task);
            }
            state = self.wait(state);
        }
        None
    }

    /// Feeds the merge until it gives a window. If it gives none, the merge is released.
    fn next_window(&self, merge: &mut Merge) -> Option<Window> {
        loop {
            let needed = match merge.next() {
                Next::Window(window) => return Some(window),
                Next::Needs(index) => Some(index),
                Next::NeedsRest(rest) => {
                    merge.load(
                        DecodedSegment::resume(rest)
                            .map_err(|error| self.fail(error))
                            .ok()?,
                    );
                    continue;
                }
                Next::Done => None,
            };
            merge.load(self.change(|state| {
                let tape = needed.and_then(|index| state.tapes.remove(&index));
                match tape {
                    Some(_) => (state.needed, state.ahead) = (None, state.ahead - 1),
                    None => {
                        (state.needed, state.merging, state.done) =
                            (needed, false, state.done || needed.is_none())
                    }
                }
                tape
            })?);
        }
    }

    fn output(&self, number: u64) -> Output<'_, 'a> {
        let text = lock(&self.state).spare_buffers.pop().unwrap_or_default();
        Output {
            text,
            next_check: PROMPT_BUFFER,
            was_diverted: false,
            number,
            shared: self,
        }
    }

    fn write(&self, text: &mut Vec<u8>) {
        let mut state = lock(&self.state);
        state.has_written |= !text.is_empty();
        let failed = state.error.is_some();
        drop(state);
        if !failed && let Err(error) = lock(&self.out).write_all(text) {
            self.fail(error);
        }
        text.clear();
    }
}

/// Ends the other threads' waiting when this one panics, so that the panic is seen.
struct StopOnPanic<'a, 'b>(&'a Shared<'b>);

impl Drop for StopOnPanic<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.fail(io::Error::other("a thread panicked"));
        }
    }
}

/// Where a renderer puts one window's text.
pub struct Output<'a, 'b> {
    /// Append to this, and call [`Output::flush_if_full`] after each line or so.
    pub text: Vec<u8>,
    next_check: usize,
    was_diverted: bool,
    number: u64,
    shared: &'a Shared<'b>,
}

impl Output<'_, '_> {
    /// Writes the text so far if there is much of it.
    #[inline]
    pub fn flush_if_full(&mut self) {
        if self.text.len() >= self.next_check {
            self.write_early();
        }
    }

    /// Hands the text so far to `write`, for a serial renderer that has its own way to the output.
    pub fn divert(&mut self, write: impl FnOnce(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if self.text.is_empty() {
            return Ok(());
        }
        self.was_diverted = true;
        let written = write(&self.text);
        self.text.clear();
        written
    }

    /// Ends the whole run with an error.
    pub fn fail(&mut self, error: io::Error) {
        self.shared.fail(error);
    }

    #[cold]
    fn write_early(&mut self) {
        let mut state = lock(&self.shared.state);
        let is_turn = |state: &State| state.windows_written == self.number || state.error.is_some();
        while !is_turn(&state) && self.text.len() >= LARGEST_BUFFER {
            state = self.shared.wait(state);
        }
        if is_turn(&state) {
            drop(state);
            self.shared.write(&mut self.text);
        }
        self.next_check = self.text.len() + PROMPT_BUFFER;
    }

    /// Writes this window and those parked behind it, or parks it for the thread whose turn it is.
    fn finish(self) {
        let mut due = self.shared.change(|state| {
            state.has_written |= self.was_diverted;
            state.parked.insert(self.number, self.text);
            (state.windows_written == self.number)
                .then(|| state.parked.remove(&self.number))
                .flatten()
        });
        while let Some(mut text) = due {
            self.shared.write(&mut text);
            due = self.shared.change(|state| {
                state.spare_buffers.push(text);
                state.windows_written += 1;
                state.parked.remove(&state.windows_written)
            });
        }
    }
}
