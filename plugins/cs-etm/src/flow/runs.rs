//! Follows the elements that move execution on without an atom for each block: Waypoint Update,
//! Source Address and Q.

use ptframe_sdk::{Exit, Place, error};

use super::Flow;
use super::code::{self, Run};
use super::pending::Pending;
use crate::isa::{Isa, IsaMode};
use crate::packets::{CodeAddress, Element};

impl Flow<'_, '_> {
    /// Executes a run that need not be a whole block, and makes it pending. Returns false if some
    /// of its code is missing.
    pub(super) fn execute_run(&mut self, run: &Run) -> bool {
        if !run.is_complete {
            self.missing_code(run.place, run.edge());
            return false;
        }
        self.out.count_instructions(run.instructions);
        self.start_run(run.place);
        self.pending = Pending::Run(run.edge());
        self.next_address = Some(code::code_address(run.end, run.place.isa));
        true
    }

    /// Runs up to and including the instruction at `last`.
    pub(super) fn waypoint_update(&mut self, last: CodeAddress) {
        if let Some(place) = self.next_place()
            && place.address <= last.address()
        {
            let run = Run::read_until(self.out.host, place, |run| run.end > last.address());
            self.execute_run(&run);
        }
    }

    /// Falls through every branch before `source`, and takes the one at `source`.
    pub(super) fn source_address(&mut self, source: CodeAddress) {
        let Some(source_place) = self.place_of(source) else {
            return;
        };
        while let Some(place) = self.next_place()
            && place.address <= source_place.address
        {
            let id = self.block_at(place);
            let shape = self.cache.blocks[id].shape;
            if shape.end > source_place.address {
                self.atom(true);
                return;
            }
            let is_a64 = IsaMode(place.isa).isa() == Isa::A64;
            if is_a64 && matches!(shape.exit, Exit::Direct | Exit::Indirect) {
                // An unconditional branch lies in the way, so execution did not come from here.
                self.fail(error::MISMATCH, "");
                break;
            }
            self.atom(false);
        }
        // Only the branch itself is known to have run.
        self.end_trace();
        self.apply(&Element::Address(source));
        self.atom(true);
    }

    /// Follows a Q element, which says only how many instructions ran before execution got to
    /// `next`.
    pub(super) fn q_element(&mut self, instructions: Option<u32>, next: CodeAddress) {
        let start = self.next_place();
        let destination = self.place_of(next);
        if let Some(start) = start
            && let Some(destination) = destination
            && instructions != Some(0)
        {
            self.execute_q_run(start, instructions.unwrap_or(0), destination);
        }
        self.apply(&Element::Address(next));
    }

    /// Executes the `count` instructions of a Q element. They are only known if none but the last
    /// is a branch; otherwise this reports an error. A `count` of 0 is unknown, and never fits.
    fn execute_q_run(&mut self, start: Place, count: u32, destination: Place) {
        let run = Run::read_until(self.out.host, start, |run| {
            run.instructions >= count || run.ends_in_branch()
        });
        let falls_through = run.end == destination.address;
        let fits = run.instructions == count && (falls_through || run.ends_in_branch());
        if run.is_complete && !fits {
            self.start_run(start);
            let message = "Some instructions ran without trace of their branches (a Q element)";
            self.fail(error::UNKNOWN, message);
            return;
        }
        let has_code = self.execute_run(&run);
        if has_code && !falls_through {
            self.pending = Pending::Run(code::taken_to(run.edge(), destination));
        }
    }
}
