//! The ways that exceptions took inside a function. No branch of the function shows them.
//!
//! A call that returned less often than it ran has *thrown*. A block that nothing leads to is a
//! *landing pad*. With one pad, all exceptions went there. With several, a call is joined only to
//! the one pad that ran as often as the call threw.

use super::{Block, Exit};
use crate::executed::Instruction;

/// Adds an exit from each call that has thrown to its landing pad.
pub(super) fn join_landing_pads(blocks: &mut [Block], instructions: &[Instruction], entry: usize) {
    let mut arrivals = vec![0; blocks.len()];
    for exit in blocks.iter().flat_map(|block| &block.exits) {
        arrivals[exit.to] += exit.count;
    }
    let is_pad = |&index: &usize| index != entry && arrivals[index] == 0;
    let pads: Vec<usize> = (0..blocks.len()).filter(is_pad).collect();
    if pads.is_empty() {
        return;
    }
    // A call after a pad, such as `_Unwind_Resume`, would close a loop that is not there.
    for index in reached_from(entry, blocks) {
        let block = &blocks[index];
        if !instructions[block.instructions.end - 1].is_call() {
            continue;
        }
        let count = match block.exits.first() {
            Some(next) => arrivals[next.to].saturating_sub(blocks[next.to].count),
            None => block.count,
        };
        let fits = |&&pad: &&usize| pads.len() == 1 || blocks[pad].count == count;
        let fitting: Vec<&usize> = pads.iter().filter(fits).collect();
        if let [&to] = fitting[..]
            && count != 0
        {
            blocks[index].exits.push(Exit { to, count });
        }
    }
}

fn reached_from(entry: usize, blocks: &[Block]) -> Vec<usize> {
    let mut is_seen = vec![false; blocks.len()];
    let mut reached = Vec::new();
    let mut pending = vec![entry];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_seen[index], true) {
            reached.push(index);
            pending.extend(blocks[index].exits.iter().map(|exit| exit.to));
        }
    }
    reached
}
