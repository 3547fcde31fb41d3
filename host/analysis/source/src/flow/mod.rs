//! The blocks of a function that have run, and the ways between them.

mod exceptions;
mod loops;
mod passes;

pub use loops::Loop;

use crate::executed::Instruction;
use std::ops::Range;

/// A function's control-flow graph, as far as it has run. A call ends a block only if it has
/// not always returned.
pub struct Flow {
    /// Each comes before those that it leads to, unless the way there closes a loop.
    pub blocks: Vec<Block>,
}

/// Instructions that always ran together.
#[derive(Clone)]
pub struct Block {
    /// Their indexes among the function's instructions.
    pub instructions: Range<usize>,
    pub count: u64,
    pub exits: Vec<Exit>,
}

/// A way from one block to another.
#[derive(Clone, Copy)]
pub struct Exit {
    pub to: usize,
    pub count: u64,
}

impl Flow {
    /// `instructions` are sorted by their offsets, and `start` is that of the function.
    pub fn of(instructions: &[Instruction], start: Option<u64>) -> Flow {
        let mut blocks = split_into_blocks(instructions);
        let starts: Vec<u64> = blocks
            .iter()
            .map(|block| instructions[block.instructions.start].offset)
            .collect();
        let block_at = |offset: u64| starts.binary_search(&offset).ok();
        for block in &mut blocks {
            let last = &instructions[block.instructions.end - 1];
            for (offset, count) in ways_on(last) {
                let exit = block_at(offset).map(|to| Exit { to, count });
                block.exits.extend(exit);
            }
        }
        let entry = start.and_then(block_at);
        if let Some(entry) = entry {
            exceptions::join_landing_pads(&mut blocks, instructions, entry);
        }
        Flow {
            blocks: in_order_of_flow(&blocks, entry),
        }
    }
}

/// The offsets in its function at which execution went on after an instruction, and how often.
fn ways_on(instruction: &Instruction) -> impl Iterator<Item = (u64, u64)> {
    let mut falls = instruction.count();
    if !instruction.is_call() {
        falls = falls.saturating_sub(instruction.times_taken());
    }
    let next = instruction.offset.wrapping_add(instruction.length.into());
    jumps(instruction).chain((falls != 0).then_some((next, falls)))
}

fn jumps(instruction: &Instruction) -> impl Iterator<Item = (u64, u64)> {
    let is_jump = !instruction.is_call() && !instruction.is_return();
    let local = instruction.taken.iter();
    local
        .filter(move |taken| is_jump && taken.is_local)
        .map(|taken| (taken.offset, taken.count))
}

fn split_into_blocks(instructions: &[Instruction]) -> Vec<Block> {
    let mut targets: Vec<u64> = instructions.iter().flat_map(jumps).map(|it| it.0).collect();
    targets.sort_unstable();
    let mut blocks: Vec<Block> = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        if instruction.count() == 0 {
            continue;
        }
        let goes_on = |block: &Block| {
            let last = &instructions[block.instructions.end - 1];
            block.instructions.end == index
                && block.count == instruction.count()
                && (last.taken.is_empty() || last.is_call())
                && last.offset.wrapping_add(last.length.into()) == instruction.offset
                && targets.binary_search(&instruction.offset).is_err()
        };
        match blocks.last_mut() {
            Some(block) if goes_on(block) => block.instructions.end += 1,
            _ => blocks.push(Block {
                instructions: index..index + 1,
                count: instruction.count(),
                exits: Vec::new(),
            }),
        }
    }
    blocks
}

/// Sorts blocks into reverse postorder. The search starts at the entry, and then at whatever that
/// does not reach, such as the code in which a trace begins.
fn in_order_of_flow(blocks: &[Block], entry: Option<usize>) -> Vec<Block> {
    let mut is_seen = vec![false; blocks.len()];
    let mut order = Vec::with_capacity(blocks.len());
    for root in entry.into_iter().chain(0..blocks.len()) {
        if std::mem::replace(&mut is_seen[root], true) {
            continue;
        }
        let mut path = vec![(root, blocks[root].exits.iter())];
        while let Some((block, exits)) = path.last_mut() {
            match exits.find(|exit| !is_seen[exit.to]) {
                Some(exit) => {
                    is_seen[exit.to] = true;
                    path.push((exit.to, blocks[exit.to].exits.iter()));
                }
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
    }
    order.reverse();
    let mut ranks = vec![0; blocks.len()];
    for (rank, &block) in order.iter().enumerate() {
        ranks[block] = rank;
    }
    let renumbered = |&index: &usize| {
        let mut block = blocks[index].clone();
        for exit in &mut block.exits {
            exit.to = ranks[exit.to];
        }
        block
    };
    order.iter().map(renumbered).collect()
}
