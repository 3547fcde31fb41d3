//! Finds the offset of a guest's clock in the host's trace. The guest's sideband cannot be placed in
//! time without it.
//!
//! Intel PT has the guest's TSC in its sync points. An Arm trace has nothing of the kind, so there
//! the guest's context switches in the trace are matched with those in its records.

use ptframe_engine::{
    At, Consumer, Decoding, EdgeTable, Event, Order, PluginInput, Recording, Settings, Source,
};
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{event, wants};
use ptframe_session::{GuestData, GuestSighting, SpaceId};
use std::collections::HashMap;
use std::io;

/// The search for context switches ends when it has this many sightings.
const MAX_SIGHTINGS: usize = 256;

enum SearchEnd {
    Found(u64),
    HasEnough,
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
        Ok(()) | Err(SearchEnd::HasEnough | SearchEnd::Failed) => None,
    }
}

/// Whether a recording was made on a 64-bit Arm machine.
pub fn is_arm(source: &Source) -> bool {
    let Source::Perf(data) = source else {
        return false;
    };
    matches!(data.features().arch.as_deref(), Some("aarch64" | "arm64"))
}

/// What the trace has shown of a guest's context switches so far.
#[derive(Default)]
struct Sightings {
    list: Vec<GuestSighting>,
    /// The newest sighting on each virtual CPU, where the trace names the guest's threads.
    newest: HashMap<u32, GuestSighting>,
}

struct SwitchSearch<'a> {
    decoding: &'a Decoding<'a>,
    table: &'a EdgeTable,
    switch_address: Option<u64>,
    sightings: &'a mut Sightings,
}

impl SwitchSearch<'_> {
    /// Whether a step leads to the place where the guest's kernel switches threads.
    fn reaches_switch(&self, step: u32) -> bool {
        let edges = self.table.edges_of(self.table.step(step));
        edges.iter().map(|&id| self.table.edge(id)).any(|edge| {
            let space = || self.decoding.session().space(SpaceId(edge.target_space));
            Some(edge.target) == self.switch_address && space().machine.is_guest()
        })
    }
}

impl Consumer for SwitchSearch<'_> {
    type Stop = SearchEnd;

    fn step(&mut self, at: &At, step: u32) -> Result<(), SearchEnd> {
        let thread = self.table.thread(at.thread);
        let nanoseconds = self.decoding.timing().recording_time(at.time);
        if nanoseconds == 0 {
            return Ok(());
        }
        if let Some((_, vcpu)) = thread.guest {
            let sighting = GuestSighting {
                nanoseconds,
                vcpu,
                tid: Some(thread.tid),
            };
            if let Some(previous) = self.sightings.newest.insert(vcpu, sighting)
                && previous.tid != sighting.tid
            {
                self.sightings.list.extend([previous, sighting]);
            }
        } else if self.reaches_switch(step)
            && let Some((_, vcpu)) = self.decoding.session().vcpu_of(thread.tid)
        {
            self.sightings.list.push(GuestSighting {
                nanoseconds,
                vcpu,
                tid: None,
            });
        }
        if self.sightings.list.len() >= MAX_SIGHTINGS {
            return Err(SearchEnd::HasEnough);
        }
        Ok(())
    }
}

/// Decodes until it has seen enough of `guest`'s context switches. `host` has the guest's sideband
/// without its times.
pub fn by_switches(
    host: &Recording,
    plugin: Plugin,
    options: &[(String, String)],
    guest: &GuestData,
) -> Option<u64> {
    let input = PluginInput::new(host, options);
    let settings = Settings {
        // The offset is not used unless the real decode trusts the timestamps too.
        wants: wants::TIME | wants::TRUST_TIMESTAMPS,
        ..Settings::default()
    };
    let decoding = Decoding::open(host, &input, Some(plugin), settings).ok()?;
    if !decoding.timing().matches_records {
        return None;
    }
    let switch_address = host.session.guest_switch_address();
    let mut sightings = Sightings::default();
    let searched = decoding.in_order(|window| {
        let mut search = SwitchSearch {
            decoding: &decoding,
            table: window.table(),
            switch_address,
            sightings: &mut sightings,
        };
        window.walk(Order::Time, &mut search)
    });
    if matches!(searched, Err(SearchEnd::Failed)) {
        return None;
    }
    guest.find_offset(host.perf_data()?, &sightings.list)
}
