//! Works out a [`Path`] by walking the code, without reporting that anything ran.

use super::key::PathKey;
use super::path::{Path, PathEnd};
use crate::flow::blocks::{KIND_FLAGS, leaves_its_space, shape_of};
use crate::flow::position::Position;
use ptframe_sdk::abi::RELOCATED_START;
use ptframe_sdk::{BlockCache, BlockId, Exit, Host, Place, SharedCode};
use ptframe_x86::tag;

/// The limit on the edges of one path.
const MAX_EDGES: usize = 48;

/// The settings that decide whether a branch can be part of a path, or needs the slow path.
#[derive(Clone, Copy)]
pub struct PathRules {
    /// The first address of the kernel's address space.
    pub kernel_start: u64,
    /// The instruction at which the kernel changes thread.
    pub switch_address: Option<u64>,
    pub compresses_returns: bool,
}

impl PathRules {
    /// Whether a branch stays in the same address space and the same thread.
    #[inline]
    pub fn keeps_context(&self, source: u64, target: u64) -> bool {
        let keeps_space = (source < self.kernel_start) == (target < self.kernel_start);
        keeps_space && Some(target) != self.switch_address
    }
}

/// Walks from `start` until `key` is used up, or until the next branch cannot be part of the path.
///
/// A key with no bits and no target gives the direct branches up to the first branch that needs a
/// packet. The result is `None` if the path would have no edge. A path stays in the space of its
/// first block, so one in a shared space is right for all that share it.
pub fn learn(
    start: Position,
    key: PathKey,
    blocks: &mut BlockCache,
    shared: &mut SharedCode,
    host: &Host,
    rules: PathRules,
) -> Option<(Path, PathEnd)> {
    // The parts of the key that are still unused.
    let mut bits = key.bits();
    let mut target = key.target();
    let mut outer_return = key.return_block();
    let is_relocated = start.bias != 0;
    if is_relocated {
        target = target.map(|distance| RELOCATED_START.wrapping_add(distance));
    }
    outer_return.take_if(|block| blocks[*block].place.is_relocated() != is_relocated);
    let only_direct = bits.is_empty() && target.is_none();

    let mut path = Path::empty(key);
    let mut block = start.block;
    let mut edges = [0; MAX_EDGES];
    let mut edge_count = 0;
    let mut open_calls = 0;
    let mut pops_return = false;
    let mut last_flags = 0;
    while edge_count < MAX_EDGES && (only_direct || !bits.is_empty() || target.is_some()) {
        let shape = shape_of(blocks, block, host);
        let place = blocks[block].place;
        let is_call = shape.tag & tag::PUSHES_RETURN != 0;
        let is_return = shape.tag & tag::NEAR_RETURN != 0;
        let Ok(instructions) = u16::try_from(u32::from(path.instructions) + shape.instructions)
        else {
            break;
        };
        if is_call && open_calls == path.calls.len() {
            break;
        }

        // The branch takes from copies, so that the key stays unused if the path ends before it.
        let mut bits_after = bits;
        let mut target_after = target;
        let link = match shape.exit {
            Exit::Direct if soon_needs_packet(block, blocks, host, rules) => {
                blocks.follow(block, true, host)
            }
            Exit::Conditional if !bits.is_empty() => {
                let taken = bits_after.next() == Some(true);
                if taken && leaves_its_space(&shape) {
                    break;
                }
                blocks.follow(block, taken, host)
            }
            Exit::Indirect => {
                let return_block = path.calls[..open_calls].last().copied().or(outer_return);
                let address = match bits_after.next() {
                    None => target_after.take(),
                    Some(true) if is_return && rules.compresses_returns => {
                        return_block.map(|block| blocks[block].place.address)
                    }
                    // This is a deferred TIP or a mismatch, and the slow path handles both.
                    Some(_) => None,
                };
                let Some(address) = address else {
                    break;
                };
                let to = Place { address, ..place };
                let real = Place {
                    space: start.space,
                    ..to
                };
                let keeps_space = is_relocated
                    || rules.keeps_context(place.address, address)
                        && shared.place(host, real) == to;
                if !keeps_space {
                    break;
                }
                blocks.jump(block, to, host)
            }
            _ => break,
        };

        if is_call {
            path.calls[open_calls] = blocks.after(block);
            open_calls += 1;
        } else if is_return && open_calls > 0 {
            open_calls -= 1;
        } else if is_return {
            pops_return = true;
            outer_return = None;
        }
        edges[edge_count] = link.step;
        edge_count += 1;
        block = link.to;
        bits = bits_after;
        target = target_after;
        path.instructions = instructions;
        last_flags = shape.flags;
    }

    path.step = match edges[..edge_count] {
        [] => return None,
        [edge] => edge,
        _ => host.define_path(&edges[..edge_count]),
    };
    path.unused = bits.len() as u8 + u8::from(target.is_some());
    path.set_stack_effect(pops_return, open_calls);
    path.set_next_shape(&shape_of(blocks, block, host));
    let end = PathEnd {
        block,
        flags: last_flags & KIND_FLAGS,
    };
    Some((path, end))
}

/// Whether the direct branches from `block` on soon reach a branch that a packet decides, without
/// an emulated `ptwrite` or a change of thread or space on the way.
fn soon_needs_packet(
    mut block: BlockId,
    blocks: &mut BlockCache,
    host: &Host,
    rules: PathRules,
) -> bool {
    for _ in 0..MAX_EDGES {
        let shape = shape_of(blocks, block, host);
        if shape.exit != Exit::Direct {
            return matches!(shape.exit, Exit::Conditional | Exit::Indirect);
        }
        let needs_slow_path = shape.tag & tag::EMULATED_PTWRITE != 0 || leaves_its_space(&shape);
        if needs_slow_path || Some(shape.target) == rules.switch_address {
            return false;
        }
        block = blocks.follow(block, true, host).to;
    }
    false
}
