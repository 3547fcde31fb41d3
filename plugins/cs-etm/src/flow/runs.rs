//! The elements that move execution on.

use ptframe_sdk::{BlockId, Edge, Exit, Link, Place, branch, error};

use super::code::{self, ENDS_EXCEPTION, Run};
use super::{Flow, Pending};
use crate::isa::{Isa, IsaMode};
use crate::packets::{CodeAddress, Element};
use crate::unit::Protocol;

/// ETMv3's progress through a block, an instruction at a time.
#[derive(Default)]
pub struct BlockProgress {
    /// The instructions that have run since the block's start.
    done: u32,
    /// How many reach the block's end.
    needed: u32,
    /// The newest atom, which an exception may yet take back.
    newest: Option<bool>,
}

impl BlockProgress {
    pub fn is_open(&self) -> bool {
        self.done != 0 || self.newest.is_some()
    }

    pub fn goes_on_after(element: &Element) -> bool {
        matches!(
            element,
            Element::InstructionAtoms(_)
                | Element::Retract
                | Element::CycleCount(_)
                | Element::Timestamp(_)
        )
    }

    pub fn retract(&mut self) {
        self.newest = None;
    }
}

impl Flow<'_, '_> {
    /// Runs one block, whose last instruction has this outcome.
    #[inline]
    pub(super) fn atom(&mut self, taken: bool) {
        if let Some(id) = self.enter_block() {
            self.leave_block(id, taken);
        }
    }

    /// Reports the last run, now that it is known to lead to a whole block.
    #[inline]
    pub(super) fn enter_block(&mut self) -> Option<BlockId> {
        let Some(place) = self.place() else {
            self.miss_target();
            return None;
        };
        let link = match self.last {
            Pending::Block { id, taken } => Some(self.link(id, taken, place)),
            _ => None,
        };
        let id = link.map_or_else(|| self.cache.blocks.at(place), |link| link.to);
        self.read_block(id);
        let shape = &self.cache.blocks[id].shape;
        if shape.exit == Exit::NoCode {
            let edge = self.cache.blocks[id].edge_not_taken();
            self.run_out_of_code(place, edge);
            return None;
        }
        self.out.ran(shape.instructions);
        if let Some(link) = link {
            self.out.step(link.step);
            self.last = Pending::Reported;
        }
        self.arrive(place);
        Some(id)
    }

    #[inline]
    fn leave_block(&mut self, id: BlockId, taken: bool) {
        let block = &self.cache.blocks[id];
        let (shape, after) = (block.shape, code::target(block.shape.end, block.place.isa));
        let taken = taken && shape.exit != Exit::FallThrough;
        self.last = Pending::Block { id, taken };
        self.next = match shape.exit {
            _ if !taken => Some(after),
            Exit::Indirect => None,
            _ => Some(code::target(shape.target, shape.target_isa)),
        };
        if taken && self.unit.return_stack {
            self.returns.branch(
                shape.exit == Exit::Indirect,
                (shape.flags & branch::CALL != 0).then_some(after),
            );
        }
        // ETE has no packet for it.
        if taken && shape.tag == ENDS_EXCEPTION && self.unit.protocol == Protocol::Ete {
            self.exception_return();
        }
    }

    /// The step from a block to the place where the trace goes on.
    #[inline]
    pub(super) fn link(&mut self, id: BlockId, taken: bool, place: Place) -> Link {
        let (blocks, host) = (&mut self.cache.blocks, &*self.out.host);
        if taken && blocks[id].shape.exit == Exit::Indirect {
            return blocks.jump(id, place, host);
        }
        match blocks.follow(id, taken, host) {
            link if blocks[link.to].place == place => link,
            _ if taken => blocks.jump(id, place, host),
            link => Link {
                to: blocks.at(place),
                ..link
            },
        }
    }

    #[inline]
    pub(super) fn read_block(&mut self, id: BlockId) {
        let block = &self.cache.blocks[id];
        if block.shape.exit == Exit::Unread {
            self.cache
                .blocks
                .fill(id, Run::block(self.out.host, block.place).shape());
        }
    }

    pub(super) fn block_at(&mut self, place: Place) -> BlockId {
        let id = self.cache.blocks.at(place);
        self.read_block(id);
        id
    }

    /// The run that is held back, with `end` for its target.
    pub(super) fn last_edge(&self) -> Option<Edge> {
        match self.last {
            Pending::Break | Pending::Reported | Pending::Step(_) => None,
            Pending::Block { id, taken } => {
                let edge = self.cache.blocks[id].edge_not_taken();
                Some(Edge {
                    flags: edge.flags | if taken { branch::TAKEN } else { 0 },
                    ..edge
                })
            }
            Pending::Run(edge) => Some(edge),
        }
    }

    /// Reports how execution came to `place`.
    pub(super) fn report_last(&mut self, place: Place) {
        match std::mem::replace(&mut self.last, Pending::Reported) {
            Pending::Reported => {}
            Pending::Step(step) => self.out.step(step),
            Pending::Break => {
                // It has no source, so it belongs to the thread that starts.
                self.out.enter(&self.core.scope);
                self.out
                    .edge(&Edge::trace_begin(place.address, place.space, place.level));
            }
            Pending::Block { id, taken } => {
                let link = self.link(id, taken, place);
                self.out.step(link.step);
            }
            Pending::Run(edge) if edge.is_taken() => {
                let flags = self.flags_on_arrival(edge.flags, place);
                self.out
                    .edge(&code::taken_to(Edge { flags, ..edge }, place));
            }
            Pending::Run(edge) if edge.flags & branch::BRANCH != 0 => self.out.edge(&edge),
            Pending::Run(edge) => self.out.edge(&code::cut_short(edge)),
        }
    }

    /// The edge to a new thread or level belongs to the old one, so the host hears of the change after it.
    #[inline]
    pub(super) fn arrive(&mut self, place: Place) {
        if !matches!(self.last, Pending::Reported) {
            self.report_last(place);
        }
        self.out.enter(&self.core.scope);
        self.report_deferred();
        self.idle_since = None;
    }

    /// Takes a run that is no whole block. Returns false if its code is missing.
    pub(super) fn take_run(&mut self, run: &Run) -> bool {
        if !run.is_complete {
            self.run_out_of_code(run.place, run.edge());
            return false;
        }
        self.out.ran(run.instructions);
        self.arrive(run.place);
        (self.last, self.next) = (
            Pending::Run(run.edge()),
            Some(code::target(run.end, run.place.isa)),
        );
        true
    }

    /// Runs up to and including the instruction at `last`.
    pub(super) fn run_through(&mut self, last: CodeAddress) {
        if let Some(place) = self.place().filter(|place| place.address <= last.address()) {
            self.take_run(&Run::read(self.out.host, place, |run| {
                run.end > last.address()
            }));
        }
    }

    /// Passes every branch before `source`, and takes that one.
    pub(super) fn run_to_branch(&mut self, source: CodeAddress) {
        let Some(goal) = self.place_of(source).map(|place| place.address) else {
            return;
        };
        while let Some(place) = self.place().filter(|place| place.address <= goal) {
            let id = self.block_at(place);
            let shape = self.cache.blocks[id].shape;
            if shape.end > goal {
                return self.atom(true);
            }
            if matches!(shape.exit, Exit::Direct | Exit::Indirect)
                && IsaMode(place.isa).isa() == Isa::A64
            {
                // An unconditional branch lies in the way, so execution did not come from here.
                self.fail(error::MISMATCH, "");
                break;
            }
            self.atom(false);
        }
        // Only the branch itself is known to have run.
        self.end_trace();
        self.apply(Element::Address(source));
        self.atom(true);
    }

    /// A Q element tells the path only if no branch comes before its last instruction.
    pub(super) fn run_unexplained(&mut self, instructions: Option<u32>, next: CodeAddress) {
        if let (Some(place), Some(goal)) = (self.place(), self.place_of(next))
            && instructions != Some(0)
        {
            let count = instructions.unwrap_or(0);
            let run = Run::read(self.out.host, place, |run| {
                run.instructions >= count || run.is_at_branch()
            });
            if run.is_complete
                && (run.instructions != count || (run.end != goal.address && !run.is_at_branch()))
            {
                self.arrive(place);
                self.fail(
                    error::UNKNOWN,
                    "Some instructions ran without trace of their branches (a Q element)",
                );
            } else if self.take_run(&run) && run.end != goal.address {
                self.last = Pending::Run(code::taken_to(run.edge(), goal));
            }
        }
        self.apply(Element::Address(next));
    }

    pub(super) fn instruction(&mut self, executed: bool) {
        if let Some(older) = self.stride.newest.replace(executed) {
            self.count_instruction(older);
        }
    }

    fn count_instruction(&mut self, executed: bool) {
        if self.stride.done == 0 {
            let Some(place) = self.place() else {
                return self.miss_target();
            };
            let id = self.block_at(place);
            let shape = &self.cache.blocks[id].shape;
            self.stride.needed = shape.instructions + u32::from(shape.exit == Exit::NoCode);
        }
        self.stride.done += 1;
        if self.stride.done == self.stride.needed {
            self.stride.done = 0;
            self.atom(executed);
        }
    }

    /// Ends the run where ETMv3's atoms have got to.
    pub(super) fn end_stride(&mut self) {
        if let Some(newest) = self.stride.newest.take() {
            self.count_instruction(newest);
        }
        let done = std::mem::take(&mut self.stride.done);
        if done != 0
            && let Some(place) = self.place()
        {
            self.take_run(&Run::read(self.out.host, place, |run| {
                run.instructions == done
            }));
        }
    }
}
