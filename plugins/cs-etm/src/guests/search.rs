//! Decides whether a recording is searched for guests, and by which rules.
//!
//! The search reads all packets on one thread, and most recordings have no guest. So unless the
//! host or the user expects one, only the start of each stream is read at first.

use ptframe_sdk::{Error, Input, NO_LEVEL, Property};

use super::arrivals::{self, Arrival};
use super::{EL1, EL2, Guests, Stay, nvhe, vhe};
use crate::config::{TraceConfig, parse_number};

pub const OPTION: Property = Property::new(
    "guests",
    "of a perf recording: yes searches all trace for KVM guests, no none (default: auto)",
);

/// How many bytes are read, of all streams together, if no guest is expected.
const PROBE_BYTES: u64 = 128 << 10;

/// Fills in the guests of a perf recording, and the host's level if they show it.
pub fn find(config: &mut TraceConfig, input: &Input, traces_kernel: bool) -> Result<(), Error> {
    let number = |key| parse_number(input.property(key)?);
    let entry = number("guest-entry-start").zip(number("guest-entry-end"));
    config.guests = Guests {
        entry: entry.map(|(start, end)| start..end),
        ..Guests::default()
    };
    let expects_guests = match input.option("guests").unwrap_or("auto") {
        "no" => return Ok(()),
        "yes" => true,
        "auto" => input.property("guests") == Some("yes"),
        other => {
            return Err(format!("the option `guests` is yes, no or auto, not `{other}`").into());
        }
    };
    let mut search = Search {
        config,
        input,
        traces_kernel,
        expects_guests,
        limit: u64::MAX,
    };
    if !expects_guests {
        search.limit = PROBE_BYTES / config.streams.len().max(1) as u64;
    }
    let (mut host_level, mut stays) = search.run();
    let has_guests = stays.iter().any(|stays| !stays.is_empty());
    let is_partial = config.streams.iter().any(|it| it.length > search.limit);
    if has_guests && is_partial {
        search.limit = u64::MAX;
        (host_level, stays) = search.run();
    }
    config.guests.are_assumed_absent = is_partial && !has_guests;
    if stays.iter().flatten().any(|stay| !stay.names_threads) {
        config.guests.switch_address = number("guest-switch-address");
    }
    if has_guests {
        config.guests.stays = stays;
        config.host_level = host_level;
    }
    Ok(())
}

struct Search<'a> {
    config: &'a TraceConfig,
    input: &'a Input<'a>,
    traces_kernel: bool,
    expects_guests: bool,
    /// How many bytes of each stream are read.
    limit: u64,
}

impl Search<'_> {
    /// Returns the host's level, and the stays of each stream.
    fn run(&self) -> (u8, Vec<Vec<Stay>>) {
        match self.config.host_level {
            EL1 => (EL1, self.under_nvhe()),
            EL2 => (EL2, self.under_vhe()),
            // The host's kernel is left out, so any other at EL1 is a guest's.
            _ if !self.traces_kernel => (EL2, self.under_vhe()),
            // Without thread IDs, EL2 may also be a hypervisor under the host. The host judges.
            _ if self.reaches_el2() => (NO_LEVEL, self.under_vhe()),
            _ => (EL1, self.under_nvhe()),
        }
    }

    fn scan(&self, stream: usize, mut visit: impl FnMut(&Arrival)) -> Arrival {
        arrivals::scan(self.config, self.input, stream, self.limit, &mut visit)
    }

    fn scan_below_hypervisor(&self, stream: usize, mut visit: impl FnMut(&Arrival)) -> Arrival {
        let mut below = nvhe::BelowHypervisor::default();
        self.scan(stream, |arrival| {
            if let Some(arrival) = below.filter(arrival) {
                visit(&arrival);
            }
        })
    }

    fn reaches_el2(&self) -> bool {
        let mut is_reached = false;
        for stream in 0..self.config.streams.len() {
            self.scan(stream, |arrival| is_reached |= arrival.level == EL2);
        }
        is_reached
    }

    fn under_vhe(&self) -> Vec<Vec<Stay>> {
        let mut visits = vhe::Visits::default();
        for (index, stream) in self.config.streams.iter().enumerate() {
            let end = self.scan(index, |arrival| visits.add(index, stream.tid, arrival));
            visits.end_visit(&end);
        }
        visits.into_stays(self.config.streams.len())
    }

    fn under_nvhe(&self) -> Vec<Vec<Stay>> {
        let streams = 0..self.config.streams.len();
        let mut sites = nvhe::ReturnSites::new(self.expects_guests);
        for stream in streams.clone() {
            self.scan_below_hypervisor(stream, |arrival| sites.add(arrival));
        }
        let sites = sites.finish();
        if sites.is_empty() {
            return Vec::new();
        }
        let stays_of = |stream| {
            let mut stays = nvhe::Stays::new(&sites);
            let end = self.scan_below_hypervisor(stream, |arrival| stays.add(arrival));
            stays.finish(&end)
        };
        let mut stays: Vec<_> = streams.map(stays_of).collect();
        nvhe::share_naming(&mut stays);
        stays
    }
}
