//! Exact counts, from the edges of a trace.

use crate::Taken;
use crate::places::Places;
use crate::runs::Ending;
use ptframe_engine::Decoding;
use ptframe_sdk::{Edge, branch};
use ptframe_session::SpaceId;
use std::io;

/// Transfers of control that are no part of a program's flow graph.
const NOT_THE_PROGRAMS: u32 = branch::SYSCALL
    | branch::ASYNC
    | branch::INTERRUPT
    | branch::TRANSACTION_ABORT
    | branch::VM_ENTRY
    | branch::VM_EXIT
    | branch::TRACE_BEGIN;

pub(crate) fn count(decoding: &Decoding, places: &mut Places) -> io::Result<()> {
    for (edge, count) in decoding.count_edges()? {
        let (space, ending) = (SpaceId(edge.space), ending(&edge));
        if edge.instructions != 0
            && let Some(start) = places.find(space, edge.start)
        {
            let length = edge.end.wrapping_sub(edge.start);
            let last = if edge.last_length == 0 {
                last_instruction(decoding, &edge)
            } else {
                edge.source()
            };
            places.add_run(start, last.wrapping_sub(edge.start), length, ending, count);
        }
        let is_kernel = |space: u32| decoding.session().space(SpaceId(space)).is_kernel;
        let changes_side =
            edge.target != 0 && is_kernel(edge.space) != is_kernel(edge.target_space);
        if ending == Ending::Taken && edge.flags & NOT_THE_PROGRAMS == 0 && !changes_side {
            let from = places.find(space, edge.source());
            let to = if edge.target == 0 {
                None
            } else {
                places.find(SpaceId(edge.target_space), edge.target)
            };
            let mispredicted = if edge.flags & branch::MISPREDICTED != 0 {
                count
            } else {
                0
            };
            places.add_branch(
                from,
                to,
                Taken {
                    count,
                    mispredicted,
                },
            );
        }
    }
    Ok(())
}

fn ending(edge: &Edge) -> Ending {
    let has = |flags: u32| edge.flags & flags != 0;
    // After a system call or an interrupt the code goes on where it was. A return from one does not.
    let is_tail_chain = has(branch::ASYNC) && has(branch::INDIRECT_JUMP);
    let comes_back =
        has(NOT_THE_PROGRAMS) && !has(branch::RETURN | branch::TRANSACTION_ABORT) && !is_tail_chain;
    if has(branch::FALLS_THROUGH) {
        // Every end of a trace has the flag `BRANCH`, so only this one tells of a branch.
        return if has(branch::CONDITIONAL) {
            Ending::NotTaken
        } else {
            Ending::Cut
        };
    }
    match edge.is_taken() {
        true if comes_back || has(branch::TRACE_END) && edge.last_length == 0 => Ending::Cut,
        true => Ending::Taken,
        false if edge.last_length != 0 && has(branch::BRANCH) => Ending::NotTaken,
        false => Ending::Cut,
    }
}

/// An edge that does not end in a branch does not say where its last instruction starts.
fn last_instruction(decoding: &Decoding, edge: &Edge) -> u64 {
    let last = decoding.instructions(edge).last();
    last.map_or(edge.start, |instruction| instruction.address)
}
