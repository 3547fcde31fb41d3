//! Tells a guest from its host, where both kernels run at EL1.
//!
//! Linux traces neither the VMID nor its hypervisor at EL2. But it enters a guest by one HVC
//! (`kvm_call_hyp_ret(__kvm_vcpu_run)` in arch/arm64/kvm/arm.c), after which the trace goes on
//! somewhere else, with the guest's context ID. When the guest exits, a Trace On leads to the
//! instruction after that HVC, with the ID of the host's thread. The host's other calls of EL2 and
//! of firmware come straight back.

use std::collections::{HashMap, HashSet};

use super::arrivals::{Arrival, Way};
use super::{EL1, Stay};
use crate::packets::ExceptionKind;

/// Makes a trace that has the hypervisor or firmware in it look like one that has not.
#[derive(Default)]
pub struct BelowHypervisor {
    /// The first of the arrivals that are being left out.
    skipped: Option<Arrival>,
}

impl BelowHypervisor {
    /// Returns what stands for a stream's next arrival, if anything does.
    pub fn filter(&mut self, arrival: &Arrival) -> Option<Arrival> {
        if arrival.level > EL1 || !arrival.is_non_secure {
            let first = self.skipped.get_or_insert(*arrival);
            first.way = first.way.max(arrival.way);
            return None;
        }
        let Some(first) = self.skipped.take() else {
            return Some(*arrival);
        };
        Some(Arrival {
            way: first.way.max(arrival.way).max(Way::Untraced),
            exception: first.exception,
            ..*arrival
        })
    }
}

/// Returns the return address of the HVC or SMC that `last`'s code ended in, before `arrival`.
fn call_before(last: &Arrival, arrival: &Arrival) -> Option<u64> {
    let exception = arrival.exception?;
    if last.level != EL1 || exception.kind != ExceptionKind::Call {
        return None;
    }
    Some(exception.return_address?.address())
}

/// Finds the addresses at which the host comes back from a guest.
#[derive(Default)]
pub struct ReturnSites {
    found: HashSet<u64>,
    /// The return addresses of calls after which another thread ran.
    suspected: HashSet<u64>,
    /// Whether the recording is known to have guests. Otherwise nothing is suspected.
    expects_guests: bool,
    /// The caller's context ID for each call that has not come straight back, by return address.
    open_calls: HashMap<u64, Option<u32>>,
    last: Arrival,
}

impl ReturnSites {
    pub fn new(expects_guests: bool) -> ReturnSites {
        ReturnSites {
            expects_guests,
            ..ReturnSites::default()
        }
    }

    /// Takes the next arrival. Streams may follow one another.
    pub fn add(&mut self, arrival: &Arrival) {
        let last = std::mem::replace(&mut self.last, *arrival);
        match arrival.way {
            Way::Direct => return,
            Way::Unknown => return self.open_calls.clear(),
            Way::Untraced => {}
        }
        if let Some(site) = call_before(&last, arrival) {
            if arrival.address == Some(site) {
                self.open_calls.remove(&site);
                return;
            }
            self.open_calls.insert(site, last.context_id);
            // The idle thread, 0, calls firmware that comes back elsewhere, to power down.
            let changes_id = arrival.context_id != last.context_id;
            if self.expects_guests && changes_id && last.context_id != Some(0) {
                self.suspected.insert(site);
            }
        }
        if let Some(address) = arrival.address
            && self.open_calls.get(&address) == Some(&arrival.context_id)
        {
            // The other open calls were the guest's own.
            self.open_calls.clear();
            self.found.insert(address);
        }
    }

    /// Returns the addresses. Those that are only suspected count if no guest was seen to exit,
    /// because a guest's own HVC looks the same.
    pub fn finish(self) -> HashSet<u64> {
        if self.found.is_empty() {
            self.suspected
        } else {
            self.found
        }
    }
}

/// Finds the stays of one stream.
pub struct Stays<'a> {
    sites: &'a HashSet<u64>,
    finished: Vec<Stay>,
    /// The trace since the guest was entered, or since a loss.
    current: Option<Stay>,
    /// Whether `current` is known to be a guest's. After a loss, only the way out shows that.
    is_guest: bool,
    last: Arrival,
}

impl<'a> Stays<'a> {
    pub fn new(sites: &'a HashSet<u64>) -> Self {
        Stays {
            sites,
            finished: Vec::new(),
            current: None,
            is_guest: false,
            last: Arrival::default(),
        }
    }

    /// Takes the stream's next arrival.
    pub fn add(&mut self, arrival: &Arrival) {
        let last = std::mem::replace(&mut self.last, *arrival);
        let is_site = |address: Option<u64>| address.is_some_and(|it| self.sites.contains(&it));
        let leaves_host = is_site(call_before(&last, arrival));
        match (arrival.way, &mut self.current) {
            (Way::Direct, _) => {}
            (Way::Unknown, _) => self.start(arrival, -1),
            (Way::Untraced, Some(stay)) if is_site(arrival.address) => {
                // A guest's kernel may have code at that address too.
                if !self.is_guest || stay.host_tid == tid_of(arrival) {
                    stay.host_tid = tid_of(arrival);
                    self.is_guest |= !leaves_host;
                    self.end(arrival);
                }
            }
            (Way::Untraced, _) => {
                if leaves_host && !is_site(arrival.address) && !self.is_guest {
                    self.start(arrival, tid_of(&last));
                    self.is_guest = true;
                }
            }
        }
        if let Some(stay) = &mut self.current {
            stay.names_threads |= arrival.context_id.is_some_and(|id| id != 0);
        }
    }

    fn start(&mut self, arrival: &Arrival, host_tid: i32) {
        self.end(arrival);
        self.current = Some(Stay {
            range: arrival.offset..arrival.offset,
            host_tid,
            names_threads: false,
        });
    }

    /// Ends the current stay just before `arrival`, or drops it if it is no guest's.
    fn end(&mut self, arrival: &Arrival) {
        if let Some(mut stay) = self.current.take()
            && self.is_guest
        {
            stay.range.end = arrival.offset;
            self.finished.push(stay);
        }
        self.is_guest = false;
    }

    pub fn finish(mut self, end: &Arrival) -> Vec<Stay> {
        self.end(end);
        self.finished
    }
}

/// Spreads what is known of context IDs over all stays of a virtual CPU. In some only the guest's
/// idle thread runs, whose ID is 0.
pub fn share_naming(stays: &mut [Vec<Stay>]) {
    let with_ids = stays.iter().flatten().filter(|stay| stay.names_threads);
    let naming_threads: HashSet<i32> = with_ids.map(|stay| stay.host_tid).collect();
    for stay in stays.iter_mut().flatten() {
        stay.names_threads = naming_threads.contains(&stay.host_tid);
    }
}

fn tid_of(arrival: &Arrival) -> i32 {
    arrival.context_id.map_or(-1, |id| id as i32)
}
