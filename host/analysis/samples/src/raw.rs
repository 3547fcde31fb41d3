//! The raw data of perf's synthetic events, which `inject` writes and filters and later runs read.

use crate::pairs;
use ptframe_engine::Event;
use ptframe_sdk::event;

/// Event kinds, indexed by the `config` of perf's attribute for each.
const KINDS: [u32; 9] = [
    event::PAYLOAD,
    event::SLEEP_REQUEST,
    event::SLEEP_ENTRY,
    event::EXECUTION_STOP,
    event::SLEEP_EXIT,
    event::FREQUENCY,
    event::SYNC,
    event::CONTROL_FLOW,
    event::INTERRUPT_FLAG,
];

pub(crate) fn config_of(kind: u32) -> Option<u64> {
    KINDS
        .iter()
        .position(|&listed| listed == kind)
        .map(|config| config as u64)
}

/// A 32-bit word of flags, and then 64-bit words.
pub fn raw_of_event(cause: &Event) -> Vec<u8> {
    let [first, second, third] = cause.values;
    let (flags, words) = match cause.kind {
        event::PAYLOAD => (second & 1, vec![first]),
        event::EXECUTION_STOP => (first & 1, vec![]),
        event::FREQUENCY => (
            first & 0xff | (third & 0xff) << 16,
            vec![second & 0xffff_ffff],
        ),
        event::CONTROL_FLOW => {
            let words: Vec<u64> = pairs(&cause.data)
                .flat_map(|(kind, payload)| [kind, payload])
                .collect();
            (
                first & 0x1f
                    | (third & 1) << 7
                    | (second & 0xff) << 8
                    | (words.len() as u64 / 2) << 16,
                words,
            )
        }
        event::INTERRUPT_FLAG => (
            first & 1 | (second & 1) << 1,
            vec![if second != 0 { cause.target } else { 0 }],
        ),
        _ => (0, vec![first]),
    };
    (flags as u32)
        .to_le_bytes()
        .into_iter()
        .chain(words.into_iter().flat_map(u64::to_le_bytes))
        .collect()
}

/// The inverse of [`raw_of_event`], for an event with this `config`.
pub fn event_from_raw(config: u64, raw: &[u8]) -> Option<Event> {
    let (kind, (flags, rest)) = (*KINDS.get(config as usize)?, raw.split_first_chunk()?);
    let flags = u64::from(u32::from_le_bytes(*flags));
    let word = || rest.first_chunk().map(|word| u64::from_le_bytes(*word));
    let (values, data) = match kind {
        event::PAYLOAD => ([word()?, flags & 1, 0], &[][..]),
        event::EXECUTION_STOP => ([flags & 1, 0, 0], &[][..]),
        event::FREQUENCY => (
            [flags & 0xff, word()? & 0xffff_ffff, flags >> 16 & 0xff],
            &[][..],
        ),
        event::CONTROL_FLOW => (
            [flags & 0x1f, flags >> 8 & 0xff, flags >> 7 & 1],
            rest.get(..16 * (flags >> 16) as usize)?,
        ),
        event::INTERRUPT_FLAG => ([flags & 1, flags >> 1 & 1, 0], &[][..]),
        _ => ([word()?, 0, 0], &[][..]),
    };
    Some(Event {
        kind,
        values,
        data: data.into(),
        ..Event::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequency_has_the_layout_of_perfs_header() {
        let cause = Event {
            kind: event::FREQUENCY,
            values: [24, 2_400_000, 20],
            ..Event::default()
        };
        let raw = raw_of_event(&cause);
        assert_eq!(raw, [24, 0, 20, 0, 0x00, 0x9f, 0x24, 0x00, 0, 0, 0, 0]);
        assert_eq!(event_from_raw(5, &raw), Some(cause));
    }
}
