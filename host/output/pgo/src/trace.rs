//! Exact counts, from the edges of a trace.

use crate::collector::Collector;
use crate::profile::BranchCount;
use crate::runs::Ending;
use ptframe_engine::Decoding;
use ptframe_sdk::{Edge, branch};
use ptframe_session::SpaceId;
use std::io;

/// The transfers of control that are no part of a program's flow graph.
const OUTSIDE_FLOW_GRAPH: u32 = branch::SYSCALL
    | branch::ASYNC
    | branch::INTERRUPT
    | branch::TRANSACTION_ABORT
    | branch::VM_ENTRY
    | branch::VM_EXIT
    | branch::TRACE_BEGIN;

/// Decodes the trace, and gives the collector each edge's run and branch.
pub(crate) fn count(decoding: &Decoding, collector: &mut Collector) -> io::Result<()> {
    for (edge, count) in decoding.count_edges()? {
        let space = SpaceId(edge.space);
        let ending = ending(&edge);
        if edge.instructions != 0
            && let Some(start) = collector.find(space, edge.start)
        {
            let last = last_instruction(decoding, &edge).wrapping_sub(edge.start);
            let length = edge.end.wrapping_sub(edge.start);
            collector.add_run(start, last, length, ending, count);
        }
        if ending == Ending::Taken && is_in_flow_graph(decoding, &edge) {
            let from = collector.find(space, edge.source());
            let to = match edge.target {
                0 => None,
                target => collector.find(SpaceId(edge.target_space), target),
            };
            let is_mispredicted = edge.flags & branch::MISPREDICTED != 0;
            let taken = BranchCount {
                count,
                mispredicted: if is_mispredicted { count } else { 0 },
            };
            collector.add_branch(from, to, taken);
        }
    }
    Ok(())
}

/// Whether a taken branch is one that a compiler knows of.
fn is_in_flow_graph(decoding: &Decoding, edge: &Edge) -> bool {
    let is_kernel = |space: u32| decoding.session().space(SpaceId(space)).is_kernel;
    let changes_privilege =
        edge.target != 0 && is_kernel(edge.space) != is_kernel(edge.target_space);
    edge.flags & OUTSIDE_FLOW_GRAPH == 0 && !changes_privilege
}

fn ending(edge: &Edge) -> Ending {
    let has = |flags: u32| edge.flags & flags != 0;
    if has(branch::FALLS_THROUGH) {
        // Every end of a trace has the flag `BRANCH`, so only this one tells of a branch.
        return if has(branch::CONDITIONAL) {
            Ending::NotTaken
        } else {
            Ending::Cut
        };
    }
    if !edge.is_taken() {
        let ends_in_branch = edge.last_length != 0 && has(branch::BRANCH);
        return if ends_in_branch {
            Ending::NotTaken
        } else {
            Ending::Cut
        };
    }
    // After a system call or an interrupt the code goes on where it was. After a return from one,
    // it does not.
    let is_tail_chain = has(branch::ASYNC) && has(branch::INDIRECT_JUMP);
    let resumes = has(OUTSIDE_FLOW_GRAPH)
        && !has(branch::RETURN | branch::TRANSACTION_ABORT)
        && !is_tail_chain;
    let trace_just_stops = has(branch::TRACE_END) && edge.last_length == 0;
    if resumes || trace_just_stops {
        Ending::Cut
    } else {
        Ending::Taken
    }
}

/// Returns the address of an edge's last instruction. Only an edge that ends in a branch says it.
fn last_instruction(decoding: &Decoding, edge: &Edge) -> u64 {
    if edge.last_length != 0 {
        return edge.source();
    }
    let last = decoding.instructions(edge).last();
    last.map_or(edge.start, |instruction| instruction.address)
}
