//! The contract's rules for single edges, samples and events. ptframe itself checks only those
//! whose breach could harm it.

use ptframe_sdk::driver::{ARM_LEVELS, Instance};
use ptframe_sdk::{Description, Edge, Event, NO_LEVEL, Sample, event};

const MAX_INSTRUCTIONS: u32 = 1 << 24;

/// Whether a level is one that the plugin has named, or else one of Arm's, or `NO_LEVEL`.
fn is_level(level: u8, instance: &Instance) -> bool {
    let is_named = match instance.plugin().declared_levels() {
        [] => usize::from(level) < ARM_LEVELS.len(),
        names => names
            .get(usize::from(level))
            .is_some_and(|name| !name.is_empty()),
    };
    is_named || level == NO_LEVEL
}

/// Checks one edge, and describes the first rule that it breaks.
pub fn edge(edge: &Edge, instance: &Instance) -> Result<(), String> {
    let length = edge.end.wrapping_sub(edge.start);
    let faults = [
        (
            instance.description().flags & Description::NO_FLOW != 0,
            "comes from a plugin that has set NO_FLOW",
        ),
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
            !is_level(edge.level, instance) || !is_level(edge.target_level, instance),
            "has a level that is not one of the machine's, or NO_LEVEL",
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

/// Checks one sample, and describes the first rule that it breaks.
pub fn sample(sample: &Sample, instance: &Instance) -> Result<(), String> {
    let fault =
        if sample.kinds == 0 || u64::from(sample.kinds) >> instance.sample_kinds().len() != 0 {
            "is of no kind, or of one that is not declared"
        } else if !is_level(sample.level, instance) {
            "has a level that is not one of the machine's, or NO_LEVEL"
        } else if sample.reserved != [0; 2] {
            "has a reserved field that is not zero"
        } else {
            return Ok(());
        };
    Err(format!("a sample {fault}: {sample:x?}"))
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
