//! What the contract says of single edges and events. The host itself checks only what could harm it.

use ptframe_sdk::{Description, Edge, Event, NO_LEVEL, event};

const MOST_INSTRUCTIONS: u32 = 1 << 24;

pub fn edge(edge: &Edge) -> Result<(), String> {
    let length = edge.end.wrapping_sub(edge.start);
    let is_level = |level| level <= 3 || level == NO_LEVEL;
    let faults = [
        (
            length > u32::MAX.into(),
            "ends before it starts, or 4 GiB after",
        ),
        (
            edge.instructions > MOST_INSTRUCTIONS,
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
    match faults.iter().find(|fault| fault.0) {
        Some((_, fault)) => Err(format!("an edge {fault}: {edge:x?}")),
        None => Ok(()),
    }
}

pub fn event(event: &Event, description: &Description) -> Result<(), String> {
    let gives_sample = (event::SYNC..=event::INTERRUPT_FLAG).contains(&event.kind);
    if event.reserved != 0 {
        Err(format!(
            "an event of kind {} has a reserved field that is not zero",
            event.kind
        ))
    } else if gives_sample && description.events >> event.kind & 1 == 0 {
        Err(format!(
            "an event of kind {} is not announced in the description's `events`",
            event.kind
        ))
    } else {
        Ok(())
    }
}
