//! Works out a [`Path`] by walking the code, without reporting anything.

use super::paths::{Key, Path, Question};
use super::walk::shape_of;
use crate::packet::Outcomes;
use crate::state::ReturnStack;
use ptframe_sdk::{BlockCache, BlockId, Exit, Host, Place};
use ptframe_x86::tag;

const MOST_EDGES: usize = 48;

/// What decides whether a branch needs more care than a path can give.
#[derive(Clone, Copy)]
pub struct Rules {
    pub split: u64,
    pub switch_address: Option<u64>,
    pub compresses_returns: bool,
}

impl Rules {
    /// Whether a branch keeps the address space and the thread.
    #[inline]
    pub fn is_near(&self, source: u64, target: u64) -> bool {
        (source < self.split) == (target < self.split) && Some(target) != self.switch_address
    }
}

/// Walks from `start` as far as `key` decides and a path can tell. Without outcomes, that is up to the first decision.
pub fn learn(start: BlockId, key: Key, blocks: &mut BlockCache, host: &Host, rules: Rules) -> Option<Path> {
    let (target, mut outcomes, mut site) = match key.question() {
        Question::Target(target) => (Some(target), Outcomes(0b11), None),
        Question::Outcomes(outcomes, site) => (None, Outcomes(outcomes.into()), site),
    };
    let only_direct = outcomes.is_empty();
    let mut path = Path::empty(key, start);
    let (mut steps, mut open_calls, mut returns, mut last_flags) = ([0; MOST_EDGES], 0, false, 0);
    let mut count = 0;
    while count < MOST_EDGES && (only_direct || !outcomes.is_empty()) {
        let (block, shape) = (path.next, shape_of(blocks, path.next, host));
        let place = blocks[block].place;
        let (is_call, is_return) = (shape.tag & tag::PUSHES_RETURN != 0, shape.tag & tag::NEAR_RETURN != 0);
        let Ok(instructions) = u16::try_from(u32::from(path.instructions) + shape.instructions) else { break };
        if is_call && open_calls == path.calls.len() {
            break;
        }
        let mut rest = outcomes;
        let link = match (shape.exit, target) {
            (Exit::Direct, _) if leads_to_decision(block, blocks, host, rules) => blocks.follow(block, true, host),
            _ if only_direct => break,
            (Exit::Conditional, None) => blocks.follow(block, rest.next() == Some(true), host),
            (Exit::Indirect, _) => {
                let compressed = is_return && rules.compresses_returns && rest.next() == Some(true);
                let innermost = path.calls[..open_calls].last().copied().or(site).filter(|_| compressed);
                let address = target.or(innermost.map(|site| blocks[site].place.address));
                let Some(address) = address.filter(|&address| rules.is_near(place.address, address)) else { break };
                if target.is_some() {
                    rest = Outcomes::EMPTY;
                }
                blocks.jump(block, Place { address, ..place }, host)
            }
            _ => break,
        };
        if is_call {
            path.calls[open_calls] = blocks.follow(block, false, host).to;
            open_calls += 1;
        } else if is_return && open_calls > 0 {
            open_calls -= 1;
            path.calls[open_calls] = ReturnStack::NOTHING;
        } else if is_return {
            (returns, site) = (true, None);
        }
        (path.next, path.instructions, last_flags) = (link.to, instructions, shape.flags);
        (steps[count], outcomes) = (link.step, rest);
        count += 1;
    }
    path.step = match steps[..count] {
        [] => return None,
        [step] => step,
        _ => host.define_path(&steps[..count]),
    };
    let next_returns = shape_of(blocks, path.next, host).tag & tag::NEAR_RETURN != 0;
    path.set_end(outcomes.0 as u8, next_returns, last_flags, returns);
    Some(path)
}

/// Whether the direct branches from `block` are ordinary ones, and soon reach a branch that a packet decides.
fn leads_to_decision(mut block: BlockId, blocks: &mut BlockCache, host: &Host, rules: Rules) -> bool {
    for _ in 0..MOST_EDGES {
        let shape = shape_of(blocks, block, host);
        match shape.exit {
            Exit::Direct if shape.tag & tag::EMULATED_PTWRITE == 0 && Some(shape.target) != rules.switch_address => {
                block = blocks.follow(block, true, host).to;
            }
            exit => return matches!(exit, Exit::Conditional | Exit::Indirect),
        }
    }
    false
}
