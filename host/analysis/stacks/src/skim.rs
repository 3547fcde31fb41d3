//! A walk for a sink that needs single edges only where a thread's trace breaks off or goes on.
//!
//! A step is *plain* if tracing neither begins nor ends in it. Of a thread's plain steps in a row,
//! only the last is told edge by edge. That a step was the last shows only when something else
//! comes, so the newest one is held back until then:
//!
//! ```text
//! trace      begin  A  B  C  syscall  begin  D  E  (another thread)
//! by edge    begin        C  syscall  begin     E
//! skimmed           A  B                     D
//! ```

use crate::functions::Functions;
use crate::walk::{CallSink, CallWalk};
use ptframe_engine::{At, Consumer, Decoding, EdgeTable, Event, Gap};

/// Like [`follow_frames`](crate::follow_frames) with [`CallSink::BY_EDGE`], but leaves out most
/// edges, and all runs. The sink sees the same frames at the same times, and is told of their
/// cause by [`Observer::skimmed_branch`](crate::Observer::skimmed_branch). At the start of an
/// edge, its time may have passed already.
pub fn skim_calls<'a, S: CallSink>(
    decoding: &Decoding<'a>,
    sink: &mut S,
) -> Result<Functions<'a>, S::Stop> {
    let mut walk = CallWalk::new(decoding);
    let mut plain_edges = BitSet::default();
    let mut plain_steps = BitSet::default();
    decoding.in_order(|window| {
        let mut skim = Skim {
            walk: &mut walk,
            plain_edges: &mut plain_edges,
            plain_steps: &mut plain_steps,
            held: None,
            table: window.table(),
            sink,
        };
        window.walk(S::ORDER, &mut skim)?;
        skim.release_held();
        sink.flush()
    })?;
    walk.finish(sink)
}

/// A set of edges or steps. With a bit for each, it stays in the CPU's cache.
#[derive(Default)]
struct BitSet(Vec<u64>);

impl BitSet {
    #[inline]
    fn contains(&self, number: u32) -> bool {
        let bits = self.0.get(number as usize / 64);
        bits.is_some_and(|bits| bits >> (number % 64) & 1 != 0)
    }

    fn insert(&mut self, number: u32) {
        let index = number as usize / 64;
        if index >= self.0.len() {
            self.0.resize(index + 1, 0);
        }
        self.0[index] |= 1 << (number % 64);
    }
}

/// The newest of a thread's plain steps in a row. Its time has passed, but it has not run.
struct Held {
    step: u32,
    /// The thread and the selection of the row. The time is that of the row's first step.
    row: At,
}

/// Hands the contents of one window to a [`CallWalk`].
struct Skim<'w, 'a, S: CallSink> {
    walk: &'w mut CallWalk<'a, S::Data>,
    /// The plain edges that have run. An edge's first run is never skimmed, so that functions are
    /// looked up in the order in which the trace comes to them.
    plain_edges: &'w mut BitSet,
    /// The steps that are known to have only such edges. Any other token is beyond its end.
    plain_steps: &'w mut BitSet,
    held: Option<Held>,
    table: &'w EdgeTable,
    sink: &'w mut S,
}

impl<S: CallSink> Skim<'_, '_, S> {
    fn run_by_edge(&mut self, mut at: At, step: u32) {
        for &id in self.table.edges_of(self.table.step(step)) {
            let edge = self.walk.begin_edge(&at, id, self.table, self.sink);
            self.sink.branch(self.walk.stacks.now(), &at, &edge);
            self.walk.end_edge(&at, id, self.table, self.sink);
            at.pass();
        }
    }

    /// Runs the held step, which has turned out to be the last in its row.
    fn release_held(&mut self) {
        if let Some(Held { step, row }) = self.held.take() {
            let time = self.walk.stacks.now().time;
            let at = At {
                time,
                since: time,
                ..row
            };
            self.run_by_edge(at, step);
        }
    }

    /// Starts a row with a plain step, or adds it to the current one.
    fn hold(&mut self, at: &At, step: u32) {
        if self.extend_row(at, &[step]) == 0 {
            self.release_held();
            self.walk.stacks.pass_time(at);
            self.held = Some(Held { step, row: *at });
        }
    }

    /// Adds the plain steps at the start of `tokens` to the current row if they belong to it, and
    /// says how many.
    #[inline(always)]
    fn extend_row(&mut self, at: &At, tokens: &[u32]) -> usize {
        let Some(held) = &mut self.held else {
            return 0;
        };
        if held.row.thread != at.thread || held.row.time_is_selected != at.time_is_selected {
            return 0;
        }
        let stacks = &mut self.walk.stacks;
        let mut taken = 0;
        while let Some(&step) = tokens.get(taken)
            && self.plain_steps.contains(step)
        {
            stacks.prefetch(&tokens[taken..]);
            stacks.skim_step(held.step, self.table, self.sink);
            if taken == 0 {
                stacks.pass_time(at);
            }
            held.step = step;
            taken += 1;
        }
        taken
    }
}

impl<S: CallSink> Consumer for Skim<'_, '_, S> {
    type Stop = S::Stop;

    #[inline(always)]
    fn steps(&mut self, at: &At, tokens: &[u32]) -> Result<usize, S::Stop> {
        Ok(self.extend_row(at, tokens))
    }

    #[inline(never)]
    fn step(&mut self, at: &At, step: u32) -> Result<(), S::Stop> {
        let edges = self.table.edges_of(self.table.step(step));
        if edges.iter().all(|id| self.plain_edges.contains(id.0)) {
            self.plain_steps.insert(step);
            if self.walk.goes_on_alike(at) {
                self.hold(at, step);
                return Ok(());
            }
        }
        self.release_held();
        self.run_by_edge(*at, step);
        for &id in edges {
            if !self.plain_edges.contains(id.0) && self.walk.stacks.is_plain(id, self.table) {
                self.plain_edges.insert(id.0);
            }
        }
        Ok(())
    }

    fn record(&mut self, index: usize) -> Result<(), S::Stop> {
        self.release_held();
        self.walk.record(index, self.sink);
        Ok(())
    }

    fn event(&mut self, at: &At, event: &Event) -> Result<(), S::Stop> {
        self.release_held();
        self.walk.event(at, event, self.table, self.sink);
        Ok(())
    }

    fn gap(&mut self, gap: &Gap) -> Result<(), S::Stop> {
        self.release_held();
        self.walk.gap(gap, self.sink);
        Ok(())
    }
}
