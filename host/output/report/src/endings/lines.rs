//! Where the source line changes within each run.

use ptframe_engine::{Decoding, EdgeId};
use ptframe_images::SourceLine;
use ptframe_session::SpaceId;
use ptframe_stacks::Run;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The first instruction of a line in a run.
#[derive(Clone, Copy)]
pub(super) struct LineStart {
    /// The instructions of the run before it.
    pub index: u32,
    /// Its distance from the start of the edge.
    pub distance: u64,
    /// The line's number among all that have run. Code without DWARF is all one line.
    pub line: u32,
}

#[derive(Default)]
pub(super) struct LineStarts {
    numbers: FxHashMap<Option<SourceLine>, u32>,
    by_run: FxHashMap<(EdgeId, Range<u32>), Vec<LineStart>>,
}

impl LineStarts {
    pub fn of(&mut self, run: &Run, decoding: &Decoding) -> &[LineStart] {
        let known = self.by_run.entry((run.id, run.part.clone()));
        known.or_insert_with(|| {
            let mut starts: Vec<LineStart> = Vec::new();
            let instructions = decoding.instructions_in(run.edge, run.part.clone());
            for (index, instruction) in (0..).zip(instructions) {
                let space = SpaceId(run.edge.space);
                let position = decoding
                    .session()
                    .locate(space, instruction.address)
                    .position();
                if position.line.is_none() && position.scope.is_some() {
                    continue;
                }
                let next = self.numbers.len() as u32;
                let line = *self.numbers.entry(position.line).or_insert(next);
                if starts.last().is_none_or(|last| last.line != line) {
                    starts.push(LineStart {
                        index,
                        distance: instruction.address.wrapping_sub(run.edge.start),
                        line,
                    });
                }
            }
            starts
        })
    }
}
