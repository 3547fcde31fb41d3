//! Finds the harts in a queue, and their sync points. That takes a pass over all packets, because
//! the start of one cannot be recognised.

use crate::packet::{Format, State, is_sync_point};
use crate::settings::Settings;
use ptframe_sdk::{Error, Reader};
use std::collections::BTreeMap;

/// Sync points that follow another within this many bytes are not kept.
const MIN_DISTANCE: u64 = 256;

/// A sync point, and the state after its packet.
#[derive(Clone, Copy)]
pub struct Entry {
    pub offset: u64,
    pub state: State,
}

/// The sync points of each source id that has any. It fails if decoding can start at none of them.
pub fn sync_points(
    mut reader: Reader,
    settings: &Settings,
) -> Result<BTreeMap<u32, Vec<Entry>>, Error> {
    let format = Format::new(settings);
    let mut harts = BTreeMap::<u32, (State, Vec<Entry>)>::new();
    while let Some(packet) = format.read(&mut reader) {
        if packet.is_gap() {
            continue;
        }
        let sync = format.sync_payload(&packet);
        let (state, entries) = harts
            .entry(format.source(&packet))
            .or_insert_with(|| (State::initial(settings), Vec::new()));
        format.update(state, &packet, sync.as_ref());
        let is_far_enough = entries
            .last()
            .is_none_or(|last| packet.offset - last.offset >= MIN_DISTANCE);
        if sync.as_ref().is_some_and(is_sync_point) && is_far_enough {
            entries.push(Entry {
                offset: packet.offset,
                state: *state,
            });
        }
    }
    let entries = harts.values().flat_map(|(_, entries)| entries);
    let mut checks = entries.map(|entry| settings.check_modes(entry.state.modes));
    if let Some(Err(reason)) = checks.next()
        && checks.all(|check| check.is_err())
    {
        return Err(reason.into());
    }
    let with_entries = harts
        .into_iter()
        .filter(|(_, (_, entries))| !entries.is_empty());
    Ok(with_entries
        .map(|(source, (_, entries))| (source, entries))
        .collect())
}
