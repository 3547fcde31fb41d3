//! A walk that goes edge by edge, and can add inlined frames and narrow the trace to some calls.
//!
//! The stacks hold only real frames. Two layers stand between them and the sink, and each keeps its
//! own list of the frames that it has passed on:
//!
//! ```text
//! stacks  ->  `inliner`: adds inlined frames  ->  `focus`: drops what is outside  ->  the sink
//! ```

mod focus;
mod inlined_calls;
mod inliner;

pub use focus::{ChosenCall, Focus};
pub use inliner::Inlining;

use crate::functions::Functions;
use crate::naming::{FunctionName, NameError, Target};
use crate::observer::Now;
use crate::walk::{CallSink, CallWalk, follow_calls};
use focus::Focused;
use inliner::Inliner;
use ptframe_engine::{At, Consumer, Decoding, EdgeId, EdgeTable, Event, Gap};
use std::io;

/// Which frames a sink is given.
#[derive(Clone, Debug, Default)]
pub struct Framing {
    /// Whether it gets inlined calls as frames.
    pub inline: bool,
    /// The part of the trace that it gets.
    pub focus: Focus,
}

impl Framing {
    /// Whether the sink gets inlined frames. It does if the function in focus is one.
    pub fn has_inlined_frames(&self) -> bool {
        let target = self.focus.function.as_ref();
        self.inline || target.is_some_and(Target::has_inlined)
    }

    /// Whether the sink gets the stacks as they are.
    pub fn is_plain(&self) -> bool {
        !self.inline && self.focus.is_everything()
    }
}

/// Decodes the trace into `sink`, and returns the functions that it has come to.
pub fn follow_frames<'a, S: CallSink>(
    decoding: &Decoding<'a>,
    framing: &Framing,
    sink: &mut S,
) -> Result<Functions<'a>, S::Stop> {
    if !S::BY_EDGE && framing.is_plain() {
        return follow_calls(decoding, sink);
    }
    let mut walk = CallWalk::new(decoding);
    let inlining = framing.has_inlined_frames().then_some(S::INLINING);
    let focused = Focused::new(&framing.focus, sink);
    let mut inliner = Inliner::new(decoding, inlining, focused);
    decoding.in_order(|window| {
        let mut consumer = RefinedWalk {
            walk: &mut walk,
            table: window.table(),
            inliner: &mut inliner,
        };
        window.walk(S::ORDER, &mut consumer)?;
        inliner.flush()
    })?;
    walk.finish(&mut inliner)
}

impl Target {
    /// Decodes the trace to find what `name` means. Inlined functions count with `inline`, and also
    /// if no real function fits.
    pub fn find(
        decoding: &Decoding,
        name: &str,
        inline: bool,
    ) -> io::Result<Result<Target, NameError>> {
        let framing = Framing {
            inline,
            ..Framing::default()
        };
        let functions = follow_frames(decoding, &framing, &mut ())?;
        let known: Vec<_> = functions
            .all()
            .iter()
            .flat_map(FunctionName::all_of)
            .collect();
        match Target::among(name, &known) {
            Err(NameError::Unknown { .. }) if !inline => Target::find(decoding, name, true),
            found => Ok(found),
        }
    }
}

/// Hands the contents of one window to the layers.
struct RefinedWalk<'w, 'a, 's, S: CallSink> {
    walk: &'w mut CallWalk<'a, ()>,
    table: &'w EdgeTable,
    inliner: &'w mut Inliner<'s, Focused<'s, S>>,
}

impl<S: CallSink> RefinedWalk<'_, '_, '_, S> {
    fn edge(&mut self, at: &At, id: EdgeId) {
        let table = self.table;
        let edge = self.walk.begin_edge(at, id, table, self.inliner);
        let start = *self.walk.stacks.now();
        // A range of time may begin or end between an edge's instructions and its branch.
        let cut = if at.cuts_edge() {
            At::instructions_before_branch(&edge)
        } else {
            0
        };
        if cut != 0 {
            self.select(&start, at.since_is_selected, id);
            let functions = self.walk.stacks.functions_mut();
            self.inliner.run_part(&start, id, &edge, 0..cut, functions);
            self.select(&start.after(cut), at.is_selected(), id);
        }
        let rest = cut..edge.instructions;
        let functions = self.walk.stacks.functions_mut();
        self.inliner.run_part(&start, id, &edge, rest, functions);
        self.inliner.branch(&start, at, &edge);
        self.walk.end_edge(at, id, table, self.inliner);
    }

    fn select(&mut self, now: &Now, is_selected: bool, id: EdgeId) {
        let selected = crate::Selected::of(is_selected, self.table.edge_selection(id));
        let context = self.table.thread(now.context);
        self.inliner.turn(Some(now), now.context, context, selected);
    }

    /// Whether a step cannot touch the one call that is wanted, so that it needs no single edges.
    fn is_far_from_call(&mut self, at: &At, step: u32) -> bool {
        let Some(call) = self.inliner.sink.awaited_call() else {
            return false;
        };
        let stacks = &self.walk.stacks;
        let done = stacks.instructions_of(&call.thread);
        if done >= call.instructions.end {
            return true;
        }
        let coming = if call.thread.is(self.table.thread(at.thread)) {
            self.table.step(step).instructions
        } else {
            0
        };
        done + u64::from(coming) < call.instructions.start
    }
}

impl<S: CallSink> Consumer for RefinedWalk<'_, '_, '_, S> {
    type Stop = S::Stop;

    fn step(&mut self, at: &At, step: u32) -> Result<(), S::Stop> {
        if self.is_far_from_call(at, step) {
            self.walk.step(at, step, self.table, self.inliner);
            return Ok(());
        }
        let mut at = *at;
        for &id in self.table.edges_of(self.table.step(step)) {
            self.edge(&at, id);
            at.pass();
        }
        Ok(())
    }

    fn record(&mut self, index: usize) -> Result<(), S::Stop> {
        self.walk.record(index, self.inliner);
        Ok(())
    }

    fn event(&mut self, at: &At, event: &Event) -> Result<(), S::Stop> {
        self.walk.event(at, event, self.table, self.inliner);
        Ok(())
    }

    fn gap(&mut self, gap: &Gap) -> Result<(), S::Stop> {
        self.walk.gap(gap, self.inliner);
        Ok(())
    }
}
