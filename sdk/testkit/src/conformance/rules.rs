//! The contract's rules for single edges and events. ptframe itself checks only those whose breach
//! could harm it.

use ptframe_sdk::{Description, Edge, Event, NO_LEVEL, event};

const MAX_INSTRUCTIONS: u32 = 1 << 24;
const MAX_LEVEL: u8 = 3;

/// Checks one edge, and describes the first rule that it breaks.
pub fn edge(edge: &Edge) -> Result<(), String> {
    let length = edge.end.wrapping_sub(edge.start);
    let is_level = |level| level <= MAX_LEVEL || level == NO_LEVEL;
    let faults = [
        (
            length > u32::MAX.into(),
            "ends before it starts, or 4 GiB after",
        ),
        (
            edge.instructions > MAX_INSTRUCTIONS,
            "has more than 2^24 instructions",
        ),
        (
            u64::from(edge.instructions) > length,
            "has more instructions than bytes",
        ),
        (
            length > 0 && u64::from(edge.last_length) > length,
            "has a last instruction that is longer than its run",
        ),
        (
            !is_level(edge.level) || !is_level(edge.target_level),
            "has a level that is not 0 to 3 or NO_LEVEL",
        ),
        (edge.reserved != 0, "has a reserved field that is not zero"),
    ];
    for (applies, fault) in faults {
        if applies {
            return Err(format!("an edge {fault}: {edge:x?}"));
        }
    }
    Ok(())
}

/// Checks one event, and describes the first rule that it breaks.
pub fn event(event: &Event, description: &Description) -> Result<(), String> {
    let kind = event.kind;
    if event.reserved != 0 {
        return Err(format!(
            "an event of kind {kind} has a reserved field that is not zero"
        ));
    }
    let gives_sample = (event::SYNC..=event::INTERRUPT_FLAG).contains(&kind);
    if gives_sample && description.events & (1 << kind) == 0 {
        return Err(format!(
            "an event of kind {kind} is not announced in the description's `events`"
        ));
    }
    Ok(())
}
