//! Runs decoding, the merge and the consumer on all threads.

use super::decoded_segment::{DecodedSegment, SegmentRecorder};
use super::merge::{Merge, Next};
use super::output::{Destination, Output};
use super::progress::{SharedProgress, Task};
use super::window::{Contents, Window};
use crate::decoding::Decoding;
use crate::parallel::{lock, on_each_thread};
use crate::segments::{self, Plan};
use crate::table::EdgeTable;
use ptframe_sdk::driver::{Instance, Worker};
use std::io::{self, Write};
use std::sync::Mutex;

/// The size of a window whose text need not stay in the CPU's cache.
const LARGE_WINDOW_TOKENS: usize = 64 << 10;

/// What a run that writes text has written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Nothing,
    Text,
}

/// The ways to get the trace in order. Each ends at the first error of its callback, and returns
/// that. The engine's own errors are from writing, and from the temporary file of a long segment.
impl Decoding<'_> {
    /// Calls `visit` for each window in order, one at a time, while other threads decode ahead.
    pub fn in_order<E: From<io::Error> + Send>(
        &self,
        mut visit: impl FnMut(&Window) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.write_in_order(&mut io::sink(), |window, _| visit(window))?;
        Ok(())
    }

    /// The same for a consumer that makes text, which is written to `out`.
    pub fn write_in_order<E: From<io::Error> + Send>(
        &self,
        out: &mut (dyn Write + Send),
        render: impl FnMut(&Window, &mut Output) -> Result<(), E> + Send,
    ) -> Result<Written, E> {
        let (written, _) = run(
            self,
            out,
            LARGE_WINDOW_TOKENS,
            render,
            || (),
            |(), _, _| Ok(()),
        )?;
        Ok(written)
    }

    /// Renders windows of about `window_tokens` tokens in parallel, and writes their text to `out`
    /// in order. Each thread has a renderer of its own.
    pub fn write_in_parallel<R: Send, E: From<io::Error> + Send>(
        &self,
        out: &mut (dyn Write + Send),
        window_tokens: usize,
        new_renderer: impl Fn() -> R + Sync,
        render: impl Fn(&mut R, &Window, &mut Output) -> Result<(), E> + Sync,
    ) -> Result<Written, E> {
        let (written, _) = run(
            self,
            out,
            window_tokens,
            |_, _| Ok(()),
            new_renderer,
            render,
        )?;
        Ok(written)
    }

    /// Visits windows in parallel. Each thread has a state of its own, and those are returned.
    pub(crate) fn in_parallel<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Window) -> io::Result<()> + Sync,
    ) -> io::Result<Vec<S>> {
        let visit = |state: &mut S, window: &Window, _: &mut Output| visit(state, window);
        let (_, states) = run(
            self,
            &mut io::sink(),
            LARGE_WINDOW_TOKENS,
            |_, _| Ok(()),
            new_state,
            visit,
        )?;
        Ok(states)
    }
}

/// Each window goes first to `serial`, which runs before the next window is made, and then to
/// `parallel`.
fn run<S: Send, E: From<io::Error> + Send>(
    decoding: &Decoding,
    out: &mut (dyn Write + Send),
    window_tokens: usize,
    serial: impl FnMut(&Window, &mut Output) -> Result<(), E> + Send,
    new_state: impl Fn() -> S + Sync,
    parallel: impl Fn(&mut S, &Window, &mut Output) -> Result<(), E> + Sync,
) -> Result<(Written, Vec<S>), E> {
    decoding.forget_losses();
    let plan = Plan::of(decoding);
    let progress = SharedProgress::new(plan.segments.len());
    let destination = Destination::new(&progress, out);
    let serial_stage = Mutex::new((Merge::new(decoding, &plan, window_tokens), serial));
    let first_error = Mutex::new(None);

    let work = |state: &mut S| -> Result<(), E> {
        let mut worker = decoding.instance().map(Instance::worker);
        let mut table = EdgeTable::default();
        while let Some(task) = progress.next_task(decoding.settings().jobs) {
            let number = match task {
                Task::Merge(number) => number,
                Task::Decode(index) => {
                    let segment = decode_ahead(decoding, &plan, index, worker.as_mut())?;
                    progress.change(|progress| progress.decoded.insert(index, segment));
                    continue;
                }
            };
            let mut stage = lock(&serial_stage);
            let (merge, serial) = &mut *stage;
            let Some(contents) = next_window(merge, &progress)? else {
                continue;
            };
            decoding.with_table(|shared| table.catch_up(shared));
            let window = Window {
                decoding,
                table: &table,
                contents: &contents,
            };
            let mut output = destination.output_of(number);
            serial(&window, &mut output)?;
            drop(stage);
            progress.change(|progress| {
                progress.is_merging = false;
                progress.windows_made = number + 1;
            });
            parallel(state, &window, &mut output)?;
            output.finish()?;
        }
        Ok(())
    };
    let states = on_each_thread(useful_threads(decoding, &plan), || {
        let _abandon_on_panic = AbandonOnPanic(&progress);
        let mut state = new_state();
        if let Err(error) = work(&mut state) {
            lock(&first_error).get_or_insert(error);
            progress.abandon();
        }
        state
    });

    if let Some(error) = lock(&first_error).take() {
        return Err(error);
    }
    destination.flush()?;
    let written = if progress.lock().has_text {
        Written::Text
    } else {
        Written::Nothing
    };
    Ok((written, states))
}

/// A tiny recording gets few threads, as starting one would cost more than it saves.
fn useful_threads(decoding: &Decoding, plan: &Plan) -> usize {
    let by_size = (plan.bytes >> 12) as usize + (decoding.recording().records().len() >> 10);
    by_size
        .max(plan.segments.len())
        .min(decoding.settings().jobs)
}

fn decode_ahead(
    decoding: &Decoding,
    plan: &Plan,
    index: usize,
    worker: Option<&mut Worker>,
) -> io::Result<DecodedSegment> {
    let mut recorder = SegmentRecorder::new(decoding.wanted_sample_kinds());
    if let Some(worker) = worker {
        segments::decode(decoding, plan, &plan.segments[index], worker, &mut recorder);
    }
    recorder.finish()
}

/// Feeds the merge until it gives a window. If it cannot give one yet, it is released.
fn next_window(merge: &mut Merge, progress: &SharedProgress) -> io::Result<Option<Contents>> {
    loop {
        let segment = match merge.next() {
            Next::Window(contents) => return Ok(Some(contents)),
            Next::NeedsSegment(index) => progress.change(|progress| progress.take_decoded(index)),
            Next::NeedsRest(rest) => Some(DecodedSegment::resume(rest)?),
            Next::Done => {
                progress.change(|progress| progress.is_done = true);
                None
            }
        };
        match segment {
            Some(segment) => merge.load(segment),
            None => return Ok(None),
        }
    }
}

/// Ends the other threads' waiting when this one panics, so that the panic is seen.
struct AbandonOnPanic<'a>(&'a SharedProgress);

impl Drop for AbandonOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.abandon();
        }
    }
}
