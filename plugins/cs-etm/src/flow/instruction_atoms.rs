//! Follows ETMv3's atoms. There is one for every instruction, so they are counted until they reach
//! the end of a block, and the last one is then handled like the atom of any other protocol.

use ptframe_sdk::Exit;

use super::Flow;
use super::code::Run;
use crate::packets::Element;

/// How far ETMv3's atoms have got in the current block.
#[derive(Default)]
pub struct BlockProgress {
    /// How many of the block's instructions have been counted.
    counted: u32,
    /// How many it takes to reach the block's end.
    needed: u32,
    /// The newest atom. It is not counted yet, because an exception may cancel its instruction.
    newest_atom: Option<bool>,
}

impl BlockProgress {
    /// Returns whether there are atoms that have not completed a block yet.
    pub fn is_started(&self) -> bool {
        self.counted != 0 || self.newest_atom.is_some()
    }

    /// Returns whether `element` can come in the middle of a block.
    pub fn continues_after(element: &Element) -> bool {
        matches!(
            element,
            Element::InstructionAtoms(_)
                | Element::Retract
                | Element::CycleCount(_)
                | Element::Timestamp(_)
        )
    }

    /// Cancels the newest instruction.
    pub fn retract(&mut self) {
        self.newest_atom = None;
    }
}

impl Flow<'_, '_> {
    /// Takes one atom, and counts the one before it.
    pub(super) fn instruction_atom(&mut self, executed: bool) {
        if let Some(previous) = self.block_progress.newest_atom.replace(executed) {
            self.count_instruction_atom(previous);
        }
    }

    fn count_instruction_atom(&mut self, executed: bool) {
        if self.block_progress.counted == 0 {
            let Some(place) = self.next_place() else {
                self.missing_address();
                return;
            };
            let id = self.block_at(place);
            let shape = &self.cache.blocks[id].shape;
            // Missing code is only an error once an atom goes past the last known instruction.
            self.block_progress.needed = shape.instructions + u32::from(shape.exit == Exit::NoCode);
        }
        self.block_progress.counted += 1;
        if self.block_progress.counted == self.block_progress.needed {
            self.block_progress.counted = 0;
            self.atom(executed);
        }
    }

    /// Ends the run at the instruction that the atoms have got to, even inside a block.
    pub(super) fn finish_partial_block(&mut self) {
        if let Some(newest) = self.block_progress.newest_atom.take() {
            self.count_instruction_atom(newest);
        }
        let counted = std::mem::take(&mut self.block_progress.counted);
        if counted != 0
            && let Some(place) = self.next_place()
        {
            let run = Run::read_until(self.out.host, place, |run| run.instructions == counted);
            self.execute_run(&run);
        }
    }
}
