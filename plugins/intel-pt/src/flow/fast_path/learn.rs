//! Works out a [`Path`] by walking the code, without reporting anything.

use super::path::{KIND_FLAGS, Path, PathEnd, PathKey};
use crate::flow::walk::shape_of;
use ptframe_sdk::{BlockCache, BlockId, Exit, Host, Place};
use ptframe_x86::tag;

const MAX_EDGES: usize = 48;

/// What decides whether a branch needs more care than a path can give.
#[derive(Clone, Copy)]
pub struct PathRules {
    pub split: u64,
    pub switch_address: Option<u64>,
    pub compresses_returns: bool,
}

impl PathRules {
    /// Whether a branch keeps the address space and the thread.
    #[inline]
    pub fn is_near(&self, source: u64, target: u64) -> bool {
        (source < self.split) == (target < self.split) && Some(target) != self.switch_address
    }
}

/// Walks from `start` as far as `key` decides and a path can tell. With an empty key, that is up to the first decision.
pub fn learn(
    start: BlockId,
    key: PathKey,
    blocks: &mut BlockCache,
    host: &Host,
    rules: PathRules,
) -> Option<(Path, PathEnd)> {
    let (mut outcomes, mut target, mut site) = (key.outcomes(), key.target(), key.site());
    let only_direct = outcomes.is_empty() && target.is_none();
    let (mut path, mut next) = (Path::empty(key), start);
    let (mut steps, mut open_calls, mut returns, mut last_flags) = ([0; MAX_EDGES], 0, false, 0);
    let mut count = 0;
    while count < MAX_EDGES && (only_direct || !outcomes.is_empty() || target.is_some()) {
        let (block, shape) = (next, shape_of(blocks, next, host));
        let place = blocks[block].place;
        let (is_call, is_return) = (
            shape.tag & tag::PUSHES_RETURN != 0,
            shape.tag & tag::NEAR_RETURN != 0,
        );
        let Ok(instructions) = u16::try_from(u32::from(path.instructions) + shape.instructions)
        else {
            break;
        };
        if is_call && open_calls == path.calls.len() {
            break;
        }
        let (mut rest, mut later_target) = (outcomes, target);
        let link = match shape.exit {
            Exit::Direct if leads_to_decision(block, blocks, host, rules) => {
                blocks.follow(block, true, host)
            }
            Exit::Conditional if !rest.is_empty() => {
                blocks.follow(block, rest.next() == Some(true), host)
            }
            Exit::Indirect => {
                let innermost = path.calls[..open_calls].last().copied().or(site);
                let address = match rest.next() {
                    None => later_target.take(),
                    Some(true) if is_return && rules.compresses_returns => {
                        innermost.map(|it| blocks[it].place.address)
                    }
                    Some(_) => None,
                };
                let Some(address) =
                    address.filter(|&address| rules.is_near(place.address, address))
                else {
                    break;
                };
                blocks.jump(block, Place { address, ..place }, host)
            }
            _ => break,
        };
        if is_call {
            path.calls[open_calls] = blocks.after(block);
            open_calls += 1;
        } else if is_return && open_calls > 0 {
            open_calls -= 1;
        } else if is_return {
            (returns, site) = (true, None);
        }
        (next, path.instructions, last_flags) = (link.to, instructions, shape.flags);
        (steps[count], outcomes, target) = (link.step, rest, later_target);
        count += 1;
    }
    path.step = match steps[..count] {
        [] => return None,
        [step] => step,
        _ => host.define_path(&steps[..count]),
    };
    path.left = outcomes.len() as u8 + u8::from(target.is_some());
    path.set_stack_effect(returns, open_calls);
    path.set_next_shape(&shape_of(blocks, next, host));
    Some((
        path,
        PathEnd {
            block: next,
            flags: last_flags & KIND_FLAGS,
        },
    ))
}

/// Whether the direct branches from `block` are ordinary ones, and soon reach a branch that a packet decides.
fn leads_to_decision(
    mut block: BlockId,
    blocks: &mut BlockCache,
    host: &Host,
    rules: PathRules,
) -> bool {
    for _ in 0..MAX_EDGES {
        let shape = shape_of(blocks, block, host);
        match shape.exit {
            Exit::Direct
                if shape.tag & tag::EMULATED_PTWRITE == 0
                    && Some(shape.target) != rules.switch_address =>
            {
                block = blocks.follow(block, true, host).to;
            }
            exit => return matches!(exit, Exit::Conditional | Exit::Indirect),
        }
    }
    false
}
