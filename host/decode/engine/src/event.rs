//! Something rare that a plugin reports between steps.

/// A [`ptframe_sdk::Event`] that owns its data. `spec/events.md` defines the fields of each kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub kind: u32,
    pub flags: u32,
    pub address: u64,
    pub target: u64,
    pub space: u32,
    pub values: [u64; 3],
    pub data: Box<[u8]>,
}

impl From<&ptframe_sdk::Event<'_>> for Event {
    fn from(event: &ptframe_sdk::Event) -> Event {
        Event {
            kind: event.kind,
            flags: event.flags,
            address: event.address,
            target: event.target,
            space: event.space,
            values: event.values,
            data: event.data.get_all().into(),
        }
    }
}
