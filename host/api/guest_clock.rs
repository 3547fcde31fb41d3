//! Finds a guest's TSC offset in the host's trace. The guest's sideband cannot be placed in time
//! without it.

use ptframe_engine::{
    At, Consumer, Decoding, EdgeTable, Event, Order, PluginInput, Recording, Settings,
};
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{event, wants};
use std::io;

enum SearchEnd {
    Found(u64),
    Failed,
}

impl From<io::Error> for SearchEnd {
    fn from(_: io::Error) -> SearchEnd {
        SearchEnd::Failed
    }
}

struct Search<'a> {
    table: &'a EdgeTable,
    pid: Option<i32>,
}

impl Consumer for Search<'_> {
    type Stop = SearchEnd;

    fn step(&mut self, _at: &At, _step: u32) -> Result<(), SearchEnd> {
        Ok(())
    }

    fn event(&mut self, at: &At, event: &Event) -> Result<(), SearchEnd> {
        let is_the_guest = self
            .pid
            .is_none_or(|pid| self.table.thread(at.thread).pid == pid);
        if event.kind == event::GUEST_CLOCK && is_the_guest {
            return Err(SearchEnd::Found(event.values[0]));
        }
        Ok(())
    }
}

/// Reads sync points until one lies in the guest that `pid` runs. `host` has no guest sideband yet.
pub fn tsc_offset(
    host: &Recording,
    plugin: Plugin,
    options: &[(String, String)],
    pid: Option<i32>,
) -> Option<u64> {
    let input = PluginInput::new(host, options);
    let settings = Settings {
        wants: wants::TIME | wants::QUICK | wants::QUICKER,
        ..Settings::default()
    };
    let decoding = Decoding::open(host, &input, Some(plugin), settings).ok()?;
    let searched = decoding.in_order(|window| {
        window.walk(
            Order::Time,
            &mut Search {
                table: window.table(),
                pid,
            },
        )
    });
    match searched {
        Err(SearchEnd::Found(offset)) => Some(offset),
        Ok(()) | Err(SearchEnd::Failed) => None,
    }
}
