//! Estimates a timeline's size before any of it is written.

use ptframe_engine::Decoding;
use ptframe_sdk::{Edge, branch};
use ptframe_session::SpaceId;
use std::io;

/// The start and the end of a slice, with a timestamp each.
const BYTES_PER_SLICE: u64 = 50;

/// Counts the trace, and gives about the size of a timeline from which nothing is trimmed.
pub fn estimate_bytes(decoding: &Decoding, inline: bool) -> io::Result<u64> {
    let slices = decoding.count(|part| {
        let slices_of = |edge: &Edge| {
            let is_call = edge.is_taken() && edge.flags & branch::CALL != 0;
            let inlined = if inline {
                inlined_calls(decoding, edge)
            } else {
                0
            };
            u64::from(is_call) + inlined
        };
        let edges = part.edges();
        edges.map(|it| it.runs * slices_of(it.edge)).sum::<u64>()
    })?;
    Ok(slices.iter().sum::<u64>().saturating_mul(BYTES_PER_SLICE))
}

/// The inlined calls that an edge enters after its first instruction.
fn inlined_calls(decoding: &Decoding, edge: &Edge) -> u64 {
    let location = decoding.session().locate(SpaceId(edge.space), edge.start);
    let Some((_, image)) = location.image.filter(|(_, image)| image.has_lines()) else {
        return 0;
    };
    let mut seen = Vec::new();
    let mut open_at_start = None;
    for instruction in decoding.instructions(edge) {
        let distance = instruction.address.wrapping_sub(edge.start);
        let position = image.position(location.offset.wrapping_add(distance));
        for scope in position.inlined_calls() {
            if !seen.contains(&scope.id) {
                seen.push(scope.id);
            }
        }
        open_at_start.get_or_insert(seen.len());
    }
    (seen.len() - open_at_start.unwrap_or(0)) as u64
}
