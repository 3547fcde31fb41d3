//! Finds a guest's TSC offset in the host's trace, which `--guest-data` needs before the session can be built.

use super::Opened;
use ptframe_engine::{At, Decoding, EdgeTable, Event, Order, Settings, Visitor};
use ptframe_sdk::{event, wants};

struct Search<'a> {
    edge_table: &'a EdgeTable,
    pid: Option<i32>,
    offset: &'a mut Option<u64>,
}

impl Visitor for Search<'_> {
    fn step(&mut self, _at: &At, _step: u32) {}

    fn event(&mut self, at: &At, event: &Event) {
        if event.kind == event::GUEST_CLOCK
            && self
                .pid
                .is_none_or(|pid| self.edge_table.actor(at.actor).pid == pid)
        {
            self.offset.get_or_insert(event.values[0]);
        }
    }
}

/// Reads sync points until one lies in the guest that `pid` runs. `host` has no guest sideband yet.
pub(super) fn tsc_offset(host: &Opened, pid: Option<i32>) -> Option<u64> {
    let (input, plugin) = (host.plugin_input(), host.choose_plugin(None).ok()?);
    let settings = Settings {
        wants: wants::TIME | wants::QUICK | wants::QUICKER,
        ..Settings::default()
    };
    let decoding = Decoding::open(&host.recording, &input, plugin, settings).ok()?;
    let mut offset = None;
    // The error only stops the decode.
    let _stopped = decoding.in_order(|window, edge_table| {
        window.visit(
            Order::Thread,
            &mut Search {
                edge_table,
                pid,
                offset: &mut offset,
            },
        );
        offset.map_or(Ok(()), |_| Err(std::io::ErrorKind::Interrupted.into()))
    });
    offset
}
